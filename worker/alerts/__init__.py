"""Follows an app's events, and gets them to people: on a terminal, by webhook or through Alertmanager."""
