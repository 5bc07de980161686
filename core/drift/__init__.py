"""Tells passing disturbances from lasting changes, and says what changed.

A `Survey` turns each period into `Signals`: numbers for whole `features`, and a `census` of the
judge's own `cells`. `Evidence` scores them against their reference, and the `Judge` sees each episode
through. All of that is compiled. Python comes in only when there is news, to `explain` it.
"""

from driftnest.core.drift.detector import DriftDetector

__all__ = ["DriftDetector"]
