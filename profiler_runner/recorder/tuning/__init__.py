"""Tries changes to a model, each in a process of its own, timed in turns with the original."""
