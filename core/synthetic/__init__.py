"""Seeded, simulated streams whose truth is known."""
