"""Points going into models and labels coming out, as arrays."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from driftnest.core.compiled import F32, F64, I32, I64, U8
from driftnest.core.interface.categories import Words
from driftnest.core.interface.events import Moment

NO_TIME = -(2**63)
MAX_FEATURES = 4096
MOST_UNUSUAL = 3  # features named for an outlier

MEMBER, OUTLIER, WARMING_UP, NO_DATA, WRONG_LENGTH, TOO_MANY_FEATURES = range(6)
STATUS_NAMES = ("member", "outlier", "warming_up", "no_data")
FIRST_REFUSAL = WRONG_LENGTH


class Rows(NamedTuple):
    """The numbers of a batch. Points may differ in which features they name."""

    values: F64  # every point's values, end to end; NaN is missing
    starts: I64  # point i has values[starts[i] : starts[i + 1]]
    codes: I64  # feature names, as `code_of` gives them
    code_starts: I64  # point i's names begin at codes[code_starts[i]]; points may share them
    positional: U8  # 1 where the point came as an array, whose length a model fixes
    times: I64  # microseconds since 1970 UTC, or NO_TIME
    offsets: I64
    sources: I64  # a number for the point's key: lateness is judged within one source


@dataclass(frozen=True)
class Batch:
    rows: Rows
    names: Sequence[str]  # the name behind each of rows.codes
    words: Words = field(default_factory=dict)  # of the categories among rows.values

    @classmethod
    def of_table(
        cls,
        names: Sequence[str],
        values: F64,
        times: I64,
        offsets: I64,
        positional: bool = False,
        words: Words | None = None,
    ) -> Self:
        """A batch in which every point has the same features."""
        count, width = values.shape
        rows = Rows(
            np.require(values, np.float64, ["C", "W"]).reshape(-1),
            np.arange(count + 1) * width,
            codes_of(tuple(names)),
            np.zeros(count, np.int64),
            np.full(count, positional, np.uint8),
            np.require(times, np.int64, ["C", "W"]),
            np.require(offsets, np.int64, ["C", "W"]),
            np.zeros(count, np.int64),
        )
        return cls(rows, names, words or {})

    def __len__(self) -> int:
        return len(self.rows.offsets)

    def names_of(self, point: int) -> Sequence[str]:
        first = self.rows.code_starts[point]
        return self.names[first : first + self.rows.starts[point + 1] - self.rows.starts[point]]


class Labels(NamedTuple):
    clusters: I64  # -1 unless the status is MEMBER
    statuses: U8
    scores: F32  # 0 at a cluster's heart, 0.5 at its edge, towards 1 far away; NaN with no cluster to compare
    missing: I64  # how many of the model's features the point lacks
    late: U8
    # For an outlier, the features that make it one, the farthest off first.
    unusual_features: I32  # each one's number in the model, from 1; then zeros
    unusual_values: F64  # each one's value and its usual value
    # If there is room: each of `Rows.values`, but NaN for a sentinel and for what is not a plain number.
    measurements: F64

    @classmethod
    def room_for(cls, count: int, values: int = 0) -> Self:
        kinds = (np.int64, np.uint8, np.float32, np.int64, np.uint8)
        unusual = np.zeros((count, MOST_UNUSUAL), np.int32), np.zeros((count, MOST_UNUSUAL, 2))
        return cls._make([*(np.zeros(count, kind) for kind in kinds), *unusual, np.zeros(values)])


@functools.lru_cache(maxsize=4 * MAX_FEATURES)
def code_of(name: str) -> int:
    """A feature's name as a number that kernels can compare."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(), digest_size=8).digest(), "little", signed=True)


@functools.lru_cache(maxsize=256)
def codes_of(names: tuple[str, ...]) -> I64:
    return np.array([code_of(name) for name in names], np.int64)


@functools.lru_cache(maxsize=16)
def positional_names(count: int) -> tuple[str, ...]:
    """What the elements of an array are called."""
    return tuple(f"x{index}" for index in range(count))


def as_moment(offset: int, time: int) -> Moment:
    """From the numbers that arrays and kernels hold, where NO_TIME stands for None."""
    return Moment(int(offset), None if time == NO_TIME else int(time))
