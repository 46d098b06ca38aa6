"""Tooling for contributors: generated files and the throwaway cluster."""
