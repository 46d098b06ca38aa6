"""Accounts for a script's whole run, from its step logs and sampled stacks."""
