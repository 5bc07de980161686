"""How a partition's input has fared since this worker took it, for the live view's status."""

import time
from collections.abc import Collection
from typing import Any

from driftnest.core.compiled import I64
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.worker.report.text import SENTENCE_LETTERS, clipped


class Progress:
    """Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.points = self.rejected = self.passed_over = self.lag = 0
        self.in_a_row = 0  # rejected since the last batch that had a point
        self.example, self.rejected_at = "", 0.0  # of the latest rejection
        self.read_at: float | None = None
        self.waiting_since: float | None = None  # while there is lag, and no record is read

    def count_batch(self, offsets: I64, passed_over: int) -> None:
        self.read_at, self.waiting_since = time.monotonic(), None
        self.points += len(offsets)
        self.passed_over += passed_over
        if len(offsets):
            self.in_a_row = 0

    def count_rejections(self, letters: list[DeadLetter], last_point: int = -1) -> None:
        if letters:
            self.rejected += len(letters)
            self.in_a_row += sum(letter.offset > last_point for letter in letters)
            self.example, self.rejected_at = letters[-1].message, time.monotonic()

    def note_lag(self, records: int) -> None:
        self.lag, self.waiting_since = records, (self.waiting_since or time.monotonic()) if records else None


def summed(partitions: Collection[Progress]) -> dict[str, Any]:
    now = time.monotonic()
    latest = max(partitions, key=lambda each: each.rejected_at, default=Progress())
    return {
        "points": sum(each.points for each in partitions),
        "rejected": sum(each.rejected for each in partitions),
        "passedOver": sum(each.passed_over for each in partitions),
        "lag": sum(each.lag for each in partitions),
        "inARow": max((each.in_a_row for each in partitions), default=0),
        "example": clipped(latest.example, SENTENCE_LETTERS),
        "exampleSeconds": now - latest.rejected_at,
        "quietSeconds": min((now - at for each in partitions if (at := each.read_at)), default=None),
        "stalledSeconds": max((now - at for each in partitions if (at := each.waiting_since)), default=0),
    }
