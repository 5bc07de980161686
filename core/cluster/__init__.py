"""The engine interface, the registry of cluster ids, and one folder for each engine."""
