"""Pods that are already running: the collector, which their sidecars call and send their traces to."""
