"""Simulated input for one partition: four blobs that shift now and then, for a while or for good."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import orjson

FEATURES = 8
_NAMES = [f"sensor{number}" for number in range(FEATURES)]
_EPOCH = 1_420_070_400
_BAD_VALUES = (None, b"", b"\xff\xfe", b'{"features": [1, 2', b'{"features": ["x"]}', b"[]")

Chunk = tuple[Sequence[bytes | None], Sequence[bytes | None]]  # keys and values


class Points:
    """`calm` is the mean number of points between shifts, and `bad` the share of malformed records.

    Of `keys` keys, `active` take turns at any time, and that window moves on with each shift.
    `named` points have an id, a time and named features; others are a bare array.
    """

    def __init__(
        self, seed: int, keys: int = 0, active: int = 0, named: bool = False, calm: int = 0, bad: float = 0
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._keys, self._active, self._named, self._calm, self._bad = keys, active or keys, named, calm, bad
        self._centres = self._random.uniform(0, 40, (4, FEATURES))
        self._count = self._shifts = 0

    def take(self, count: int) -> Chunk:
        random, rows = self._random, range(self._count, self._count + count)
        self._count += count
        if self._calm and random.random() < count / self._calm:
            self._centres[:, random.integers(FEATURES)] += random.choice([-12, 12])
            self._shifts += 1
        points = self._centres[random.integers(4, size=count)] + random.normal(size=(count, FEATURES))
        # Each is copied, as orjson's results hold on to kilobytes of spare room.
        encoded = map(self._encode, rows, map(np.ndarray.tolist, points.round(3)))
        values: list[bytes | None] = [bytes(memoryview(each)) for each in encoded]
        for at in np.flatnonzero(random.random(count) < self._bad).tolist():
            values[at] = _BAD_VALUES[at % len(_BAD_VALUES)]
        if not self._keys:
            return [None] * count, values
        return [b"device-%d" % ((row % self._active + self._shifts) % self._keys) for row in rows], values

    def _encode(self, row: int, point: list[float]) -> bytes:
        if not self._named:
            return orjson.dumps({"features": point})
        features, time = dict(zip(_NAMES, point, strict=True)), datetime.fromtimestamp(_EPOCH + row, UTC)
        return orjson.dumps({"id": f"p{row}", "time": time, "features": features}, option=orjson.OPT_UTC_Z)
