"""A model's clusters and past, as people read them: the catalog, descriptions, history and event log."""
