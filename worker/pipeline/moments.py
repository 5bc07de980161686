"""Decides which readings make a point, and when it closes, by event time alone.

A key's step is the usual time between two readings of one measure. Readings less than half a step apart
are one point, as long as no measure repeats. A point closes when the first of these happens:

1. Its key sends a reading that is later by more than the wait.
2. The other keys' times have moved on by the wait and two steps, so its key has stopped.
3. Too many readings are waiting, and it is the next that is due.
"""

import heapq

import numpy as np

from driftnest.core.compiled import F64, I64, State, array, kernel
from driftnest.core.interface.batch import MAX_FEATURES, NO_TIME
from driftnest.core.settings import SECOND
from driftnest.core.stats.selection import smallest
from driftnest.schemas.times import DAY

LEAST_WAIT, WAIT_STEPS = 10 * SECOND, 1.5  # the default wait is the longer
KEPT_GAPS = 12
NONE = -1  # in place of a row

Deadlines = list[tuple[int, int, int]]  # a heap of each deadline, its serial number and its moment


class OpenMoments(State):
    """Tables of keys, sensors and readings, which refer to one another by row.

    A sensor is one measure of one key. A moment is the readings of one key and time, and has the row of the
    first of them. Each key's open moments are a linked list, in order of time.
    """

    AXES = {"key": 1, "sensor": 1, "reading": 1}

    wait: int = 0  # 0 for the default
    most_waiting: int = 0
    waiting: int = 0  # readings
    offset: int = 0  # of the reading in hand
    clock: int = NO_TIME  # the latest time that two moments in a row have reached
    newest: int = NONE  # It gets its deadline once the next moment has set the clock.
    newest_time: int = NO_TIME
    serial: int = 0  # orders equal deadlines
    closed_points: int = 0

    earliest: I64 = array("key", fill=NONE)  # open moment
    steps: I64 = array("key", fill=DAY)  # a day, until a measure has come twice
    gaps: I64 = array("key", KEPT_GAPS)
    gap_counts: I64 = array("key")
    sensor_counts: I64 = array("key")
    eras: I64 = array("key")  # rises to forget the last times of all its sensors

    keys: I64 = array("sensor", fill=NONE)  # NONE in a free row
    last_times: I64 = array("sensor")
    last_eras: I64 = array("sensor", fill=NONE)
    last_moments: I64 = array("sensor")  # where a search starts
    last_points: I64 = array("sensor", fill=NONE)
    last_places: I64 = array("sensor")

    sensors: I64 = array("reading", fill=NONE)  # NONE in a free row
    times: I64 = array("reading")
    values: F64 = array("reading")
    offsets: I64 = array("reading")
    elements: I64 = array("reading")
    next_readings: I64 = array("reading")  # of the same moment
    # Once it is closed:
    points: I64 = array("reading", fill=NONE)
    places: I64 = array("reading")  # among its point's values; a measure that comes twice has one
    closed_at: I64 = array("reading")
    # Of the moment that it begins:
    sizes: I64 = array("reading")  # 0 unless that is open
    last_readings: I64 = array("reading")
    earlier: I64 = array("reading")
    later: I64 = array("reading")
    deadlines: I64 = array("reading")
    serials: I64 = array("reading")

    @kernel
    def add(self, rows: I64, ending: bool) -> None:
        """Take the readings in these rows, in order. Then, if the input is `ending`, close every point."""
        deadlines = self.deadlines_near(rows)
        for row in rows:
            self.waiting, self.offset, self.next_readings[row] = self.waiting + 1, self.offsets[row], NONE
            moment = self.moment_up_to(row)
            if moment != NONE and self.times[moment] == self.times[row]:
                self.next_readings[self.last_readings[moment]] = row
                self.note_reading(row, moment)
                if self.sizes[moment] >= MAX_FEATURES:
                    self.close(moment)
            else:
                self.open(row, moment)
                self.move_clock(row, deadlines)
            while self.waiting > self.most_waiting and len(deadlines) > 0:
                self.close(heapq.heappop(deadlines)[2])
        for key in range(len(self.earliest) if ending else 0):
            while self.earliest[key] != NONE:
                self.close(self.earliest[key])

    @kernel
    def deadlines_near(self, rows: I64) -> Deadlines:
        """Those that these readings could reach."""
        horizon, may_overflow = self.clock, self.waiting + len(rows) > self.most_waiting
        for row in rows:
            horizon = max(horizon, self.times[row])
        deadlines = [
            (self.deadlines[moment], self.serials[moment], moment)
            for moment in range(len(self.sizes))
            if self.sizes[moment] > 0
            and moment != self.newest
            and (may_overflow or self.deadlines[moment] < horizon)
        ]
        heapq.heapify(deadlines)
        return deadlines

    @kernel
    def key_of(self, row: int) -> int:
        return int(self.keys[self.sensors[row]])

    @kernel
    def wait_of(self, key: int) -> int:
        return self.wait if self.wait > 0 else max(LEAST_WAIT, int(WAIT_STEPS * self.steps[key]))

    @kernel
    def reach_of(self, key: int) -> int:
        """How far apart the readings of one point may be."""
        return min(int(self.steps[key] - 1) // 2, self.wait_of(key))

    @kernel
    def moment_up_to(self, row: int) -> int:
        """The key's last open moment that is not after this reading, or NONE."""
        key, time, moment = self.key_of(row), self.times[row], self.last_moments[self.sensors[row]]
        if self.sizes[moment] == 0 or self.key_of(moment) != key:
            moment = self.earliest[key]
        while moment != NONE and self.times[moment] > time:
            moment = self.earlier[moment]
        while moment != NONE and self.later[moment] != NONE and self.times[self.later[moment]] <= time:
            moment = self.later[moment]
        return int(moment)

    @kernel
    def note_reading(self, row: int, moment: int) -> None:
        sensor, key = self.sensors[row], self.key_of(row)
        self.sizes[moment], self.last_readings[moment] = self.sizes[moment] + 1, row
        self.sensor_counts[key] += self.last_eras[sensor] != self.eras[key]
        self.last_times[sensor], self.last_eras[sensor] = self.times[row], self.eras[key]
        self.last_moments[sensor] = moment

    @kernel
    def open(self, moment: int, after: int) -> None:
        """Begin a moment, and close those of its key that it has passed by the wait."""
        sensor, key, time = self.sensors[moment], self.key_of(moment), self.times[moment]
        if self.last_eras[sensor] == self.eras[key] and time != self.last_times[sensor]:
            self.learn_step(key, abs(time - self.last_times[sensor]))
        if self.sensor_counts[key] > MAX_FEATURES:
            self.forget_sensors(key)
        self.note_reading(moment, moment)
        self.link(key, moment, self.earliest[key] if after == NONE else self.later[after])
        self.link(key, after, moment)
        while time - self.times[self.earliest[key]] > self.wait_of(key):
            self.close_from(self.earliest[key])

    @kernel
    def learn_step(self, key: int, gap: int) -> None:
        """It is the lower quartile of the latest gaps, as losses lengthen them."""
        self.gaps[key, self.gap_counts[key] % KEPT_GAPS] = gap
        self.gap_counts[key] += 1
        gaps = self.gaps[key, : self.gap_counts[key]]
        if gap != self.steps[key] or len(gaps) < KEPT_GAPS:  # One more of itself cannot move a quartile.
            self.steps[key] = gaps[smallest(gaps.astype(np.float64), (len(gaps) + 3) // 4)[-1]]

    @kernel
    def forget_sensors(self, key: int) -> None:
        self.eras[key], self.sensor_counts[key] = self.eras[key] + 1, 0

    @kernel
    def link(self, key: int, earlier: int, later: int) -> None:
        if earlier == NONE:
            self.earliest[key] = later
        else:
            self.later[earlier] = later
        if later != NONE:
            self.earlier[later] = earlier

    @kernel
    def move_clock(self, moment: int, deadlines: Deadlines) -> None:
        """Give the moment before this one its deadline, and close those that are past theirs."""
        before, time = self.newest, self.times[moment]
        self.clock = max(self.clock, min(self.newest_time, time))
        self.newest, self.newest_time = moment, time
        if before != NONE:
            key, self.serial = self.key_of(before), self.serial + 1
            self.deadlines[before] = self.clock + self.wait_of(key) + 2 * self.steps[key]
            self.serials[before] = self.serial
            heapq.heappush(deadlines, (self.deadlines[before], self.serial, before))
        while len(deadlines) > 0 and deadlines[0][0] < self.clock:
            self.close(heapq.heappop(deadlines)[2])

    @kernel
    def close(self, moment: int) -> None:
        """Close the point that this moment is part of, unless it is closed already."""
        key = self.key_of(moment)
        while self.sizes[moment] > 0:
            first, start = moment, self.times[moment] - self.reach_of(key)
            while self.earlier[first] != NONE and self.times[self.earlier[first]] >= start:
                first = self.earlier[first]
            self.close_from(first)
            if self.earliest[key] == NONE:
                self.steps[key], self.gap_counts[key] = DAY, 0
                self.forget_sensors(key)

    @kernel
    def close_from(self, first: int) -> None:
        """Make a point of this moment and those that follow it closely."""
        key, moment, size, width = self.key_of(first), first, 0, 0
        end = self.times[first] + self.reach_of(key)
        while moment != NONE and self.times[moment] <= end and self.fits(moment, size):
            row = moment
            while row != NONE:
                sensor = self.sensors[row]
                if self.last_points[sensor] != self.closed_points:
                    self.last_points[sensor], self.last_places[sensor] = self.closed_points, width
                    width += 1
                self.points[row], self.places[row] = self.closed_points, self.last_places[sensor]
                self.closed_at[row], row = self.offset, self.next_readings[row]
            size, self.sizes[moment] = size + self.sizes[moment], 0
            if moment == self.newest:
                self.newest = NONE
            moment = self.later[moment]
        self.link(key, self.earlier[first], moment)
        self.waiting, self.closed_points = self.waiting - size, self.closed_points + 1

    @kernel
    def fits(self, moment: int, size: int) -> bool:
        """Whether the point in hand, of `size` readings, has room for it and none of its measures."""
        row = moment
        while row != NONE and self.last_points[self.sensors[row]] != self.closed_points:
            row = self.next_readings[row]
        return bool(row == NONE and size + self.sizes[moment] <= MAX_FEATURES)
