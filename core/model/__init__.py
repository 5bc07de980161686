"""Stages put together: the chain, a model around it, its snapshots and the Python library."""
