"""Follows a group's points and its models' drift events, and gives the drift events that are to be told."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from driftnest.core.compiled import F64, I64
from driftnest.core.interface.batch import NO_TIME, Batch, as_moment
from driftnest.core.interface.events import DriftEvent, Moment
from driftnest.core.neighbours.departures import Departures
from driftnest.core.neighbours.parameters import ComparisonParameters
from driftnest.core.neighbours.slots import (
    AHEAD,
    CLOSED,
    HAS_UNKNOWN,
    IGNORED,
    IS_DUE,
    UNKNOWN,
    SlotTable,
    slot_length,
)
from driftnest.core.neighbours.suspicions import GROUP, Suspicions, Told
from driftnest.core.neighbours.window import Window
from driftnest.core.settings import ModelSettings

MOST_FEATURES = 64  # the first that are seen


class Member(NamedTuple):
    """One model of the group. A key that is started afresh is another member."""

    key: bytes
    generation: int


class Series(NamedTuple):
    """A member beside its neighbours, by feature and slot. NaN is missing."""

    features: list[str]
    times: I64  # of the slots' starts
    own: F64  # the mean of its readings
    neighbours: F64  # the median of the other members' means


class KeyComparison:
    """A pure function of the calls to `follow`, wherever batches end."""

    def __init__(self, settings: ModelSettings, parameters: ComparisonParameters | None = None) -> None:
        self.table, self._parameters = SlotTable(), parameters or ComparisonParameters()
        self._settings = settings
        self._names: list[str] = []
        self._members: dict[int, Member] = {}  # by row of the table
        self._rows: dict[Member, int] = {}
        self._free: list[int] = []
        self._episodes = 0
        self._last = Moment(0, None)
        self._window: Window | None = None  # until the table changes
        self._departures = Departures(self._names, self._name_of, self._new_episode)
        self._suspicions = Suspicions(self._names, self._departures, self._new_episode)
        self.table.start_over(slot_length(settings.period.span) if settings.period.span else 0)

    def configure(self, settings: ModelSettings) -> None:
        """A new period has other slots, so the comparison begins again."""
        if settings.period != self._settings.period:
            self.table.start_over(slot_length(settings.period.span) if settings.period.span else 0)
        self._settings, self._window = settings, None

    def follow(
        self,
        batch: Batch,
        members: Sequence[Member | None],
        member_of: I64,
        raised: Sequence[tuple[int, Member, DriftEvent | None]],
    ) -> Iterator[tuple[int, Member | None, DriftEvent]]:
        """Point i is of `members[member_of[i]]`, or is not compared if that is None.

        `raised` has the steps of the members' own drift episodes, in order, each with its point; None says
        that the model was dropped. In what this gives, None stands for the group.
        """
        keys = np.array(
            [IGNORED if each is None else self._rows.get(each, UNKNOWN) for each in members], np.int64
        )
        features, point, self._window = self._numbers_of(batch.names), 0, None
        for stop, member, event in [*raised, (len(member_of), None, None)]:
            while point < stop:
                why, point = self.table.scan(batch.rows, member_of, keys, features, point, stop)
                if why == HAS_UNKNOWN:
                    keys[member_of[point]] = self._row_of(members[member_of[point]])
                    if self._add_features(batch.names_of(point)):
                        features = self._numbers_of(batch.names)
                elif why == IS_DUE:
                    at = as_moment(batch.rows.offsets[point], batch.rows.times[point])
                    yield from ((point, *each) for each in self._move_on(at, self.table.reached()))
                    keys[np.isin(keys, self._free_idle_rows())] = UNKNOWN
                    point += 1
            if event:
                row = self._row_of(member)
                yield from (
                    (stop, member, each) for each in self._suspicions.take(row, event, self._can_hold(event))
                )
            elif member:
                self.forget(member)
        if len(member_of):
            self._last = as_moment(
                batch.rows.offsets[len(member_of) - 1], batch.rows.times[len(member_of) - 1]
            )

    def finish(self) -> list[tuple[Member | None, DriftEvent]]:
        """At the end of the input: close the open slot, and hold nothing back."""
        return self._move_on(self._last, self.table.now + 1, last=True) if self.table.now != NO_TIME else []

    def series(self, member: Member) -> Series | None:
        if member not in self._rows or self.table.now == NO_TIME:
            return None
        window, row = self._current_window(), self._rows[member]
        times = (window.first_slot + np.arange(CLOSED)) * window.length
        return Series(self._names, times, window.means[row], window.neighbours[row])

    def forget(self, member: Member) -> None:
        """Its model is gone, so its verdicts will not come."""
        if member in self._rows:
            self._suspicions.forget(self._rows[member])

    def as_metadata(self) -> dict[str, Any]:
        """All but `table`."""
        return {
            "names": self._names,
            "members": [(row, *member) for row, member in self._members.items()],
            "free": self._free,
            "episodes": self._episodes,
            "last": self._last,
            "departures": self._departures.as_metadata(),
            "suspicions": self._suspicions.as_metadata(),
        }

    def restore(self, metadata: dict[str, Any], table: SlotTable) -> None:
        self.table, self._names[:], self._free = table, metadata["names"], metadata["free"]
        self._members = {row: Member(*member) for row, *member in metadata["members"]}
        self._rows = {member: row for row, member in self._members.items()}
        self._episodes, self._last = metadata["episodes"], Moment(*metadata["last"])
        self._departures.restore(metadata["departures"])
        self._suspicions.restore(metadata["suspicions"])

    def _move_on(self, at: Moment, slot: int, last: bool = False) -> list[tuple[Member | None, DriftEvent]]:
        table = self.table
        if table.length == 0:
            table.start_over(slot_length(self._settings.period.points * int(np.median(table.steps))))
            return []
        stalled = slot == table.now
        table.move_to(slot)
        with np.errstate(all="ignore"):
            told = [
                *self._judge(Window(table, self._parameters, self._settings.sensitivity), at, last or stalled)
            ]
        self._window = None
        return [(None if row == GROUP else self._members[row], event) for row, event in told]

    def _judge(self, window: Window, at: Moment, last: bool) -> Iterator[Told]:
        yield from self._departures.find(window, at)
        yield from self._suspicions.settle(window, at, last)
        yield from self._departures.verdicts(window, at)

    def _can_hold(self, event: DriftEvent) -> bool:
        """Whether the key has neighbours at this time."""
        table, time = self.table, event.at.time
        if time is None or table.now == NO_TIME or max(table.keys_heard, table.keys_lately) < 3:
            return False
        return -CLOSED // 2 <= time // table.length - table.now < AHEAD

    def _current_window(self) -> Window:
        self._window = self._window or Window(self.table, self._parameters, self._settings.sensitivity)
        return self._window

    def _new_episode(self) -> int:
        """Negative, since a model's own are offsets."""
        self._episodes += 1
        return -self._episodes

    def _name_of(self, row: int) -> str:
        return self._members[row].key.decode(errors="backslashreplace")

    def _row_of(self, member: Member | None) -> int:
        assert member is not None
        if member not in self._rows:
            row = self._rows[member] = self._free.pop() if self._free else len(self._members)
            self._members[row] = member
            if row >= len(self.table.times):
                self.table.resize(key=row + 1 + row // 4)
        return self._rows[member]

    def _free_idle_rows(self) -> list[int]:
        """Those with no point left in the table and no open episode."""
        table = self.table
        idle = np.flatnonzero((table.first_offsets < 0).all(axis=1) & (table.times != NO_TIME))
        if not len(idle):
            return []
        busy = self._suspicions.keys() | {row for row, _ in self._departures.open}
        freed = [row for row in idle.tolist() if row not in busy]
        for row in freed:
            del self._rows[self._members.pop(row)]
            self._departures.forget(row)
        table.times[freed] = NO_TIME
        self._free += freed
        return freed

    def _add_features(self, names: Sequence[str]) -> bool:
        new = [name for name in dict.fromkeys(names) if name not in self._names][
            : MOST_FEATURES - len(self._names)
        ]
        if new:
            self._names += new
            self.table.resize(feature=len(self._names))
        return bool(new)

    def _numbers_of(self, names: Sequence[str]) -> I64:
        numbers = {name: number for number, name in enumerate(self._names)}
        absent = UNKNOWN if len(numbers) < MOST_FEATURES else IGNORED
        return np.array([numbers.get(name, absent) for name in names], np.int64)
