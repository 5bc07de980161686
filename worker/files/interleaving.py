"""Keys can be compared only if their records come side by side. This sorts files that have them in turn."""

from collections.abc import Iterable, Iterator

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.settings import Period
from driftnest.schemas.columns import Numbering
from driftnest.worker.files.chunks import Chunk

ROWS_IN_CHUNK = 2**14


def interleaved_order(chunks: Iterable[Chunk], period: Period) -> I64 | None:
    """The order of the records by time, if they ever go back by more than a period. Otherwise None.

    Each key keeps its own order, as does each partition of a recording.
    """
    numbers, parts = Numbering[object](), []
    for chunk in chunks:
        assert chunk.times is not None
        series = np.zeros(len(chunk), np.int64)
        if chunk.partitions is not None:
            for tp, rows in chunk.rows_by_partition().items():
                series[rows] = numbers[tp]
        elif chunk.keys is not None:
            series = numbers.of(chunk.keys.tolist())
        parts.append((series, chunk.times))
    if len(numbers) < 2:
        return None
    series, times = map(np.concatenate, zip(*parts, strict=True))
    ranks, steps = np.empty_like(times), []
    for rows in np.split(np.argsort(series, kind="stable"), np.cumsum(np.bincount(series))[:-1]):
        own = times[rows]
        # A time counts once the next confirms it, so that one wild timestamp moves nothing.
        confirmed = np.minimum(own, np.append(own[1:], own[-1:]))
        ranks[rows] = np.maximum.accumulate(confirmed)
        steps.append(np.diff(np.unique(own[own != NO_TIME])))
    timed, step = ranks[ranks != NO_TIME], np.concatenate(steps)
    if not len(step):
        return None
    lags = np.maximum.accumulate(timed) - timed
    # A few records that stand out of order are not worth holding the files in memory.
    far_behind = lags > (period.span or period.points * np.median(step))
    return np.argsort(ranks, kind="stable") if far_behind.mean() > 0.01 else None


def reordered(chunks: Iterable[Chunk], order: I64) -> Iterator[Chunk]:
    whole = Chunk.join([*chunks])
    return (whole[order[start : start + ROWS_IN_CHUNK]] for start in range(0, len(order), ROWS_IN_CHUNK))
