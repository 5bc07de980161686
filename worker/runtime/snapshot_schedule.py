"""When a partition's next snapshot is worth its cost."""

import time

WORK_PER_COST = 10  # so snapshots take under a tenth of a busy worker's time
LONGEST_WAIT = 12  # in snapshot intervals


class SnapshotSchedule:
    """A snapshot is due after enough work, when the input pauses, or before that input could expire."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._snapshot_at = self._worked_at = time.monotonic()
        self._work = self._cost = 0.0

    def worked(self, seconds: float) -> None:
        self._work += seconds
        self._worked_at = time.monotonic()

    def snapshotted(self, seconds: float) -> None:
        self._snapshot_at, self._work, self._cost = time.monotonic(), 0.0, seconds

    def due(self) -> bool:
        now = time.monotonic()
        age, quiet = now - self._snapshot_at, now - self._worked_at
        return age >= self._interval and (
            self._work >= WORK_PER_COST * self._cost
            or quiet >= self._interval
            or age >= LONGEST_WAIT * self._interval
        )
