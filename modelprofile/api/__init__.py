"""The resource, its status and the stored report, as pydantic models."""
