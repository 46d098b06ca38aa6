"""Holds the FLOPs and bytes of operators against the device's peaks."""
