"""Turns Kineto trace files into columns."""
