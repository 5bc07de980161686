"""The wire: points, assignments, events and dead letters, and their codecs."""
