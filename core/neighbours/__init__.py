"""`compare-keys`: judges each key against the others at the same event time."""

from driftnest.core.neighbours.comparison import KeyComparison, Member, Series

__all__ = ["KeyComparison", "Member", "Series"]
