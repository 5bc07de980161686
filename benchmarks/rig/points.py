"""Simulated input: four blobs that shift now and then, for a while or for good."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import orjson

FEATURES = 8
MEASURES = ("no2", "o3", "so2", "co", "pm25")
_NAMES = [f"sensor{number}" for number in range(FEATURES)]
EPOCH = 1_420_070_400
_BAD_VALUES = (None, b"", b"\xff\xfe", b'{"features": [1, 2', b'{"features": ["x"]}', b"[]")

Chunk = tuple[Sequence[bytes | None], Sequence[bytes | None]]  # keys and values


def readings(count: int, stations: int = 20) -> Chunk:
    """One to a record, each station's MEASURES in turn, hour after hour."""
    values = np.random.default_rng(0).gamma(4, 5, count).round(1).tolist()
    keys, records = [], []
    for row, value in enumerate(values):
        hour, station = divmod(row // len(MEASURES), stations)
        time, parameter = datetime.fromtimestamp(EPOCH + 3600 * hour, UTC), MEASURES[row % len(MEASURES)]
        record = {"date": {"utc": time}, "parameter": parameter, "value": value, "unit": "µg/m³"}
        keys.append(b"station-%d" % station)
        records.append(bytes(memoryview(orjson.dumps(record, option=orjson.OPT_UTC_Z))))
    return keys, records


class Points:
    """`calm` is the mean number of points between shifts, and one record in `bad` is malformed.

    Of `keys` keys, `active` take turns at any time, and that window moves on with each shift.
    `named` points have an id, a time and named features; others are a bare array.
    """

    def __init__(
        self, seed: int, keys: int = 0, active: int = 0, named: bool = False, calm: int = 0, bad: int = 0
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
        for row in rows:
            if self._bad and (row + 1) % self._bad == 0:
                values[row - rows.start] = _BAD_VALUES[row // self._bad % len(_BAD_VALUES)]
        if not self._keys:
            return [None] * count, values
        return [b"device-%d" % ((row % self._active + self._shifts) % self._keys) for row in rows], values

    def _encode(self, row: int, point: list[float]) -> bytes:
        if not self._named:
            return orjson.dumps({"features": point})
        features, time = dict(zip(_NAMES, point, strict=True)), datetime.fromtimestamp(EPOCH + row, UTC)
        return orjson.dumps({"id": f"p{row}", "time": time, "features": features}, option=orjson.OPT_UTC_Z)


def as_readings(points: Chunk, measures: int) -> list[bytes | None]:
    """Named points as records of one reading each, with their key in a field. Bad ones stay as they are."""
    readings: list[bytes | None] = []
    for key, value in zip(*points, strict=True):
        if value in _BAD_VALUES or not (key and value):
            readings.append(value)
            continue
        point = orjson.loads(value)
        shared = {"host": key.decode(), "time": point["time"]}
        for name in _NAMES[:measures]:
            readings.append(orjson.dumps(shared | {"name": name, "value": point["features"][name]}))
    return readings


def with_key_field(points: Chunk, prefix: bytes) -> list[tuple[bytes, bytes]]:
    """Each key, with `prefix` in front, and its point with that key in the field `host`."""
    keyed = ((prefix + (key or b""), value or b"") for key, value in zip(*points, strict=True))
    return [(key, b'{"host":"%b",%b' % (key, value[1:])) for key, value in keyed]
