"""Each key's mean and variance of each feature, in slots of event time that all keys share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F32, F64, I32, I64, U8, State, array, kernel
from driftnest.core.interface.batch import NO_TIME, Rows
from driftnest.core.neighbours.parameters import PERIOD
from driftnest.core.settings import SECOND

# A ring holds the closed slots, and those that a key may be ahead of most others.
CLOSED, AHEAD = 8 * PERIOD, 2 * PERIOD
RING = CLOSED + AHEAD
STEPS_SAMPLED = 15
LARGEST = 1e100

# In place of a key's or feature's number.
UNKNOWN, IGNORED = -1, -2
DONE, HAS_UNKNOWN, IS_DUE = range(3)

_DAY = 86_400 * SECOND
_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720)
_ROUND_LENGTHS = [each * unit for unit in (SECOND, 60 * SECOND) for each in _MINUTES]


def slot_length(period: int) -> int:
    """A seventh of the period, rounded down to whole days or to a length that divides a day."""
    length = max(1, period // PERIOD)
    if length >= _DAY:
        return length // _DAY * _DAY
    return max((each for each in _ROUND_LENGTHS if each <= length), default=length)


class SlotTable(State):
    """The group's clock is the slot that most keys have reached, so a few wrong clocks cannot move it."""

    AXES = {"key": 4}

    length: int = 0  # of a slot; 0 until the keys' step is known
    now: int = NO_TIME  # the first slot that is open
    counts: I32 = array("key", "feature", RING)
    means: F64 = array("key", "feature", RING)
    squares: F32 = array("key", "feature", RING)  # of the deviations from the mean
    set_aside: U8 = array("key", "feature", RING)  # 1 where a slot is no part of the key's own baseline
    first_offsets: I64 = array("key", RING, fill=-1)
    times: I64 = array("key", fill=NO_TIME)  # of the key's last point
    steps: I64 = array(STEPS_SAMPLED)
    steps_seen: int = 0
    left_out: int = 0  # points with no time, or outside the ring
    keys_lately: int = 0  # with a point in the last period. Most must be heard before the clock moves.
    # Since the clock last moved:
    heard: U8 = array("key")
    advances: I64 = array("key")  # how often the key went on to another slot
    keys_heard: int = 0
    keys_away: int = 0  # of those, the ones whose last point is after the open slot, or before the ring

    @kernel
    def scan(
        self, rows: Rows, sources: I64, keys: I64, features: I64, start: int, stop: int
    ) -> tuple[int, int]:
        """Add point i for key `keys[sources[i]]`. `features` has the number of each of `rows.codes`.

        Returns why it stopped, and where: HAS_UNKNOWN before that point, IS_DUE after it.
        """
        values, starts, code_starts, times = rows.values, rows.starts, rows.code_starts, rows.times
        for point in range(start, stop):
            key, time, width = keys[sources[point]], times[point], starts[point + 1] - starts[point]
            self.left_out += key != IGNORED and time == NO_TIME
            if key == IGNORED or time == NO_TIME:
                continue
            own = features[code_starts[point] : code_starts[point] + width]
            unknown = key == UNKNOWN
            for feature in own:
                unknown |= feature == UNKNOWN
            if unknown:
                return HAS_UNKNOWN, point
            if self.length == 0:
                due = self.sample_step(key, time)
            else:
                due = self.hear(key, time)
                self.add(key, time, rows.offsets[point], own, values[starts[point] : starts[point + 1]])
            if due:
                return IS_DUE, point
        return DONE, stop

    @kernel
    def sample_step(self, key: int, time: int) -> bool:
        last, self.times[key] = self.times[key], time
        if last != NO_TIME and time > last:
            self.steps[self.steps_seen] = time - last
            self.steps_seen += 1
        return self.steps_seen == STEPS_SAMPLED

    @kernel
    def hear(self, key: int, time: int) -> bool:
        """Whether most keys have now left the open slot, or this one has waited a period for them."""
        slot, last = time // self.length, self.times[key] // self.length
        self.times[key] = time
        if self.now == NO_TIME:
            self.now = slot
        if self.heard[key]:
            self.keys_away -= self.is_away(last)
            self.advances[key] += slot > last and self.is_away(slot)
        else:
            self.heard[key] = 1
            self.keys_heard += 1
        self.keys_away += self.is_away(slot)
        most = self.keys_away >= 2 and 2 * self.keys_away > self.keys_heard > self.keys_lately // 2
        return most or self.advances[key] > PERIOD

    @kernel
    def is_away(self, slot: int) -> bool:
        return slot > self.now or slot < self.now - CLOSED

    @kernel
    def add(self, key: int, time: int, offset: int, features: I64, values: F64) -> None:
        """Welford's update. A point outside the ring is left out."""
        slot = time // self.length
        if not self.now - CLOSED <= slot < self.now + AHEAD:
            self.left_out += 1
            return
        column = slot % RING
        if self.first_offsets[key, column] < 0:
            self.first_offsets[key, column] = offset
        counts, means, squares = self.counts[key], self.means[key], self.squares[key]
        for entry in range(len(features)):
            feature, value = features[entry], values[entry]
            if feature >= 0 and abs(value) < LARGEST:
                counts[feature, column] += 1
                deviation = value - means[feature, column]
                means[feature, column] += deviation / counts[feature, column]
                squares[feature, column] += deviation * (value - means[feature, column])

    def reached(self) -> int:
        """The slot to move the clock to: the median of the keys that have left, if more than one has."""
        slots = self.times[self.heard > 0] // self.length
        away = np.sort(slots[(slots > self.now) | (slots < self.now - CLOSED)])
        return int(away[(len(away) - 1) // 2]) if len(away) >= 2 else self.now

    def move_to(self, slot: int) -> None:
        """Close the slots before this one, and empty the columns that the ring takes for later ones."""
        leaving = (
            slice(None) if not 0 <= slot - self.now < RING else (np.arange(self.now, slot) - CLOSED) % RING
        )
        self._empty((..., leaving))
        self.now = slot
        self.heard[:] = self.advances[:] = self.keys_heard = self.keys_away = 0
        lately = self.first_offsets[:, np.arange(slot - PERIOD, slot) % RING] >= 0
        self.keys_lately = int(lately.any(axis=1).sum())

    def start_over(self, length: int) -> None:
        """Forget every slot, and go on with slots of this length."""
        self.now = 0
        self.move_to(-1)
        self.length, self.now, self.steps_seen = length, NO_TIME, 0

    def closed(self, cells: NDArray[Any]) -> NDArray[Any]:
        """A copy of the closed slots of one of the arrays, the oldest first."""
        return cells[..., self.columns()]

    def columns(self) -> I64:
        return np.arange(self.now - CLOSED, self.now) % RING

    def _empty(self, cells: Any) -> None:
        self.counts[cells] = self.means[cells] = self.squares[cells] = self.set_aside[cells] = 0
        self.first_offsets[cells] = -1
