"""Presents a report: the results folder, the page, the terminal and TensorBoard."""
