"""The present state of each of a partition's models, in a table that is read without loading any of them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftnest.core.cluster.registry import LIVE
from driftnest.core.compiled import I64
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.model.model import Model
from driftnest.worker.pipeline.episodes import KINDS, SEVERITIES, Episode, episodes_of

MOST_EPISODES, SUMMARY_LETTERS = 5, 300
UNREAD = -1  # in place of `events`, for a model from a snapshot that had no such table
STILL_OPEN = np.iinfo(np.int64).max

# `kind` is 1 + its place in KINDS, or 0 for none. The ends are times if `timed`, or else offsets.
_EPISODE = np.dtype([("kind", "u1"), ("timed", "?"), ("start", "<i8"), ("end", "<i8")])
# A row of zeros is that of a blank model.
_ROW = np.dtype(
    [
        ("events", "<i8"),  # how many the model had raised when it was read
        ("judging", "?"),
        ("clusters", "<i4"),  # live ones
        ("sustained", "<i4"),  # sustained drifts so far
        ("standing", "<i4"),  # those in its log that have not been undone
        ("suspected", "<i4"),
        ("gaps", "<i4"),  # features that are not reporting or are stuck; a silent key counts as one
        ("rank", "<f8"),  # of the worst episode that stands, or 0 if none does
        ("severity", "u1"),  # of that episode
        ("episodes", _EPISODE, MOST_EPISODES),  # that one, then the latest
    ]
)

Rows = NDArray[np.void]


class Overviews(NamedTuple):
    """A copy of the table, which any thread may read."""

    names: NDArray[np.object_]
    rows: Rows
    summaries: NDArray[np.object_]  # of each model's worst episode that stands
    offset: int = 0  # of the newest point
    time: int = NO_TIME
    shared: Sequence[Episode] = ()  # those of all keys together, under `compare-keys`


class OverviewTable:
    """By model index. A row changes only with an event, but for `judging`, which comes with no notice."""

    def __init__(self) -> None:
        self._names, self._summaries = np.full(1, "", object), np.full(1, "", object)
        self._rows: Rows = np.zeros(1, _ROW)
        self._fed = np.zeros(1, bool)  # since it was last read
        self._turn = 0

    def add(self, index: int, name: str, blank: bool) -> None:
        if index >= len(self._rows):
            self._names, self._summaries = (
                np.append(each, np.full(index + 1, "", object)) for each in (self._names, self._summaries)
            )
            self._rows = np.append(self._rows, np.zeros(index + 1, _ROW))
            self._fed = np.pad(self._fed, (0, index + 1))
        self._names[index], self._rows["events"][index] = name, 0 if blank else UNREAD

    def drop(self, index: int) -> None:
        self._names[index] = self._summaries[index] = ""
        self._rows[index], self._fed[index] = 0, False

    def mark_fed(self, indexes: I64 | int) -> None:
        self._fed[indexes] = True

    def follow_events(self, index: int, model: Model) -> None:
        """Read the model again if it has raised any since it was last read."""
        if model.event_log.total() != self._rows["events"].item(index):
            self._rows[index], self._summaries[index] = _overview_of(model)

    def update(self, index: int, model: Model) -> None:
        self.follow_events(index, model)
        if self._fed[index] and not self._rows["judging"].item(index):
            self._rows["judging"][index] = model.chain.drift.is_ready()
            self._rows["clusters"][index] = _live_clusters(model)  # A saved model comes with some.
        self._fed[index] = False

    def due(self, unread: bool) -> Iterable[int]:
        """The rows that may be out of date. A reader that stops early goes on from there the next time."""
        rows = self._rows
        due = np.flatnonzero((self._fed & ~rows["judging"]) | (unread & (rows["events"] == UNREAD)))
        for index in np.roll(due, -np.searchsorted(due, self._turn)).tolist():
            self._turn = index
            yield index

    def copy(self) -> Overviews:
        used = np.flatnonzero(self._names)
        return Overviews(self._names[used], self._rows.take(used), self._summaries[used])

    def as_metadata(self) -> list[Any]:
        _, rows, summaries, *_ = self.copy()
        return [rows.tobytes(), summaries.tolist()]

    def restore(self, metadata: list[Any]) -> None:
        """Call it once every model has been added."""
        used = np.flatnonzero(self._names)
        self._rows[used], self._summaries[used] = np.frombuffer(metadata[0], _ROW), metadata[1]


def joined(parts: Iterable[Overviews]) -> Overviews:
    names, rows, summaries, offsets, times, shared = zip(OverviewTable().copy(), *parts, strict=True)
    columns = (np.concatenate(each) for each in (names, rows, summaries))
    return Overviews._make([*columns, max(offsets), max(times), [*itertools.chain(*shared)]])


def _overview_of(model: Model) -> tuple[tuple[Any, ...], str]:
    """Its row, and its summary."""
    episodes = episodes_of(model)
    standing = [each for each in episodes if each.stands]
    worst = max(reversed(standing), key=Episode.rank, default=None)
    kept = sorted(episodes, key=lambda each: each is worst)[::-1][:MOST_EPISODES]
    kinds = [each.kind for each in standing]
    row = (
        model.event_log.total(),
        model.chain.drift.is_ready(),
        _live_clusters(model),
        model.event_log.count("drift.sustained"),
        *map(kinds.count, ("sustained", "suspected", "gap")),
        worst.rank() if worst else 0,
        SEVERITIES.index(worst.entry.severity) if worst else 0,
        [*map(_span, kept), *[(0, False, NO_TIME, NO_TIME)] * (MOST_EPISODES - len(kept))],
    )
    return row, worst.entry.summary[: SUMMARY_LETTERS + 1] if worst else ""


def _live_clusters(model: Model) -> int:
    return int(np.count_nonzero(model.chain.registry.states == LIVE))


def _span(episode: Episode) -> tuple[Any, ...]:
    entry = episode.entry
    timed = entry.since_time is not None and entry.time is not None
    start, end = (entry.since_time, entry.time) if timed else (entry.since_offset, entry.offset)
    return 1 + KINDS.index(episode.kind), timed, start, STILL_OPEN if episode.is_open else end
