"""Tells passing disturbances from lasting changes, and says what changed."""

from driftnest.core.drift.explain import explain
from driftnest.core.drift.judge import Judge

__all__ = ["Judge", "explain"]
