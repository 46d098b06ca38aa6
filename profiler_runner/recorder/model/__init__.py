"""Profiles a model that the recorder loads and calls itself."""
