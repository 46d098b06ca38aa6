"""Runs beside a traceable pod's containers, with only the standard library, so that it stays small."""
