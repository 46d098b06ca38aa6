"""Loads, times and traces the workload.

This package is copied into users' images, so it needs only Python 3.10 and torch, and imports itself relatively.
"""
