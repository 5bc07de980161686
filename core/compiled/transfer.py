"""Copies fields between buffers of different layouts, in one compiled pass."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftnest.core.compiled.kernels import kernel

Run = tuple[int, int, int, int, int, int]
"""Target, source, length; how many times; the target's step and the source's. All in bytes."""


@dataclass(frozen=True)
class FieldLocation:
    """One scalar or array, by its position in the whole buffer."""

    start: int
    dtype: str
    shape: tuple[int, ...]

    def view(self, buffer: Any) -> Any:
        return np.ndarray(self.shape, self.dtype, buffer, self.start)

    def bytes_from_axis(self, axis: int) -> int:
        return math.prod(self.shape[axis:]) * np.dtype(self.dtype).itemsize


def runs_between(new: FieldLocation, old: FieldLocation) -> Iterator[Run]:
    """What to copy so that every index that both arrays have keeps its value."""
    last = max((axis for axis, size in enumerate(new.shape) if size != old.shape[axis]), default=0)
    common = list(map(min, new.shape, old.shape))
    length = math.prod(common[last:]) * np.dtype(new.dtype).itemsize
    if last == 0:
        yield new.start, old.start, length, 1, 0, 0
        return
    for index in np.ndindex(*common[: last - 1]):
        target, source = (
            location.start + sum(each * location.bytes_from_axis(axis + 1) for axis, each in enumerate(index))
            for location in (new, old)
        )
        yield target, source, length, common[last - 1], new.bytes_from_axis(last), old.bytes_from_axis(last)


def as_table(runs: list[Run]) -> Any:
    return np.array(runs, np.uint64).reshape(-1, 6)


@kernel
def copy_runs(target: Any, source: Any, runs: Any) -> None:
    for run in runs:
        to, start, length, times, target_step, source_step = run
        for _ in range(times):
            for byte in range(length):
                target[to + np.uint64(byte)] = source[start + np.uint64(byte)]
            to, start = to + target_step, start + source_step
