"""Profiles an unmodified program from inside its Python processes."""
