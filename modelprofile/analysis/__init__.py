"""Trace files become columns, columns become tables, and tables become findings."""
