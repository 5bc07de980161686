"""Tells passing disturbances from lasting changes, and says what changed. See docs/drift.md.

`Signals` turns each point into what simple models of the stream fail to predict. `Windows` averages
those over 1 to 1,024 points, and the `Reference` holds how far such averages have strayed before. If one goes
well beyond that and is no `Routine`, `WindowTests` opens one of the `Episodes`. `Groups` does the same for
parts of a mixture.
All of that is compiled. Python comes in when an episode opens or ends, to `explain` its `findings`.
"""

from driftnest.core.drift.detector import DriftDetector, Readiness

__all__ = ["DriftDetector", "Readiness"]
