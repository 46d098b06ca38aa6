"""Tries faster ways to run a model, each as a Python file in a process of its own, timed in turns with the original."""
