"""Tells passing disturbances from lasting changes, and says what changed. See docs/drift.md.

`Signals` turns each point into what simple models of the stream fail to predict. `Windows` averages
those over 1 to 1,024 points, and `References` holds how far such averages have strayed before. One that
goes well beyond that opens one of the `Episodes`. `Groups` does the same for parts of a mixed stream.
All of that is compiled. Python comes in when an episode opens or ends, to `explain` its `findings`.
"""

from driftnest.core.drift.detector import DriftDetector, Readiness

__all__ = ["DriftDetector", "Readiness"]
