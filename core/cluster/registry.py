"""Cluster ids and their life, for every engine.

An engine refers to a cluster by its slot here, and the registry gives the slot its id. A cluster that
has gone stays in its slot for a while as a memory, so that it can return under the same id. Every
change leaves a notice, which Python turns into an event. Coordinates are in scaled units.
"""

import numpy as np

from driftnest.core.compiled import (
    F32,
    I32,
    I64,
    U8,
    Parameters,
    array,
    kernel,
    reserve,
    yield_to_python,
)
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields

NO_CLUSTER = 0  # slot 0 is never given out, so that outliers have a row in every table
FREE, LIVE, EXPIRED, MERGED = range(4)
CREATED, MOVED, ABSORBED, SPLIT, ENDED, RETURNED, REFRESHED = range(7)

MEMORY = 64  # clusters that are remembered after they have gone
SPARE_SLOTS = 2
TINY = 1e-6  # a variance


class RegistryParameters(Parameters):
    # A centre has moved when its squared travel exceeds the sum of these multiples of the cluster's
    moved_along: float = 8.0  # variance along the way, and
    moved_overall: float = 0.5  # total variance, to which errors in many features add up
    refresh_growth: int = 2  # the factor by which a cluster's members grow between catalog entries
    recall_gap: float = (
        4.0  # the squared gap to a remembered cluster, in pooled spreads, beside 1/4 a feature
    )
    recall_widths: float = 10.0  # the ratio of their total variances


class ClusterRegistry(Stage):
    AXES = {"slot": 8}

    next_id: int = 1
    changes: int = 0
    ids: I64 = array("slot", fill=-1)
    states: U8 = array("slot")
    centres: F32 = array("slot", "feature", fill=np.nan)  # NaN where a cluster has never seen a feature
    spreads: F32 = array("slot", "feature", fill=np.nan)  # standard deviations
    sizes: F32 = array("slot")  # points in a period
    reported: F32 = array("slot", "feature", fill=np.nan)  # the centre when last announced
    merged_into: I64 = array("slot", fill=-1)
    changed: I64 = array("slot")  # the value of `changes` when the state last changed
    members: I64 = array("slot")  # points labelled so far
    catalogued: I64 = array("slot")  # `members` when the catalog was last told
    hours: I32 = array("slot", 24)  # points by hour of day
    notice_count: int = 0
    notices: I32 = array("slot", 6, 3)  # read as rows of (kind, slot, other slot)
    parameters: RegistryParameters

    @kernel
    def notify(self, kind: int, slot: int, other: int) -> None:
        block, row = divmod(self.notice_count, self.notices.shape[1])
        if block == len(self.notices):
            raise OverflowError("a cluster changed more than six times on one point")
        notice = self.notices[block, row]
        notice[0], notice[1], notice[2] = kind, slot, other
        self.notice_count += 1
        self.catalogued[slot] = self.members[slot]
        yield_to_python(self)

    @kernel
    def set_state(self, slot: int, state: int) -> None:
        self.changes += 1
        self.states[slot], self.changed[slot] = state, self.changes

    @kernel
    def make_room(self, newcomers: int) -> None:
        """From the next point on, have slots for this many more live clusters."""
        live = gone = 0
        for state in self.states:
            live += state == LIVE
            gone += state > LIVE
        reserve(self, "slot", 1 + live + min(gone, MEMORY) + newcomers)

    @kernel
    def describe(self, slot: int, centre: F32, spread: F32, size: float) -> None:
        for feature in range(len(centre)):
            self.centres[slot, feature], self.spreads[slot, feature] = centre[feature], spread[feature]
        self.sizes[slot] = size

    @kernel
    def admit(self, centre: F32, spread: F32, size: float, parent: int) -> int:
        """A slot for a cluster that has just formed, or NO_CLUSTER if there is no room until the next point.

        It gets its old id if it is remembered. `parent` is the slot it split from, or NO_CLUSTER.
        """
        slot = self.recall(centre, spread)
        if slot != NO_CLUSTER:
            self.describe(slot, centre, spread, size)
            self.revive(slot)
        else:
            slot = self.create(centre, spread, size, parent)
        if slot != NO_CLUSTER and parent != NO_CLUSTER:
            self.notify(SPLIT, slot, parent)
        self.make_room(SPARE_SLOTS)
        return slot

    @kernel
    def create(self, centre: F32, spread: F32, size: float, parent: int) -> int:
        """As `admit`, but always with a new id."""
        slot = self.free_slot()
        if slot != NO_CLUSTER:
            self.ids[slot], self.members[slot] = self.next_id, 0
            self.hours[slot] = 0
            self.next_id += 1
            self.describe(slot, centre, spread, size)
            self.make_live(slot, CREATED, parent)
        self.make_room(SPARE_SLOTS)
        return slot

    @kernel
    def revive(self, slot: int) -> None:
        self.make_live(slot, RETURNED, NO_CLUSTER)

    @kernel
    def make_live(self, slot: int, kind: int, other: int) -> None:
        self.set_state(slot, LIVE)
        self.merged_into[slot] = -1
        self.announce(slot, kind, other)

    @kernel
    def announce(self, slot: int, kind: int, other: int) -> None:
        for feature in range(self.centres.shape[1]):
            self.reported[slot, feature] = self.centres[slot, feature]
        self.notify(kind, slot, other)

    @kernel
    def retire(self, slot: int) -> None:
        self.set_state(slot, EXPIRED)
        self.notify(ENDED, slot, NO_CLUSTER)

    @kernel
    def merge(self, slot: int, into: int) -> None:
        self.set_state(slot, MERGED)
        self.merged_into[slot] = self.ids[into]
        self.announce(into, ABSORBED, slot)

    @kernel
    def free_slot(self) -> int:
        """A free slot, or that of the oldest memory once there are more than MEMORY."""
        oldest, gone = NO_CLUSTER, 0
        for slot in range(1, len(self.ids)):
            if self.states[slot] == FREE:
                return slot
            if self.states[slot] != LIVE:
                gone += 1
                if oldest == NO_CLUSTER or self.changed[slot] < self.changed[oldest]:
                    oldest = slot
        return oldest if gone > MEMORY else NO_CLUSTER

    @kernel
    def recall(self, centre: F32, spread: F32) -> int:
        """Of the remembered clusters that overlap this one and are about as wide, the best known.

        Gaps are measured in each feature's own spread, and may be larger than a few first points explain.
        """
        best, most, radius = NO_CLUSTER, -1, squared_length(spread) + TINY
        for slot in range(1, len(self.ids)):
            if self.states[slot] <= LIVE:
                continue
            old_radius, gaps, shared = squared_length(self.spreads[slot]) + TINY, 0.0, 0
            for feature in range(len(centre)):
                variance = spread[feature] ** 2 + self.spreads[slot, feature] ** 2
                variance += (radius + old_radius) / (20 * len(centre))  # for a feature that was constant
                gap = (centre[feature] - self.centres[slot, feature]) ** 2 / variance
                if gap == gap:
                    gaps, shared = gaps + gap, shared + 1
            distance = gaps / (self.parameters.recall_gap + shared / 4)
            widths = max(radius / old_radius, old_radius / radius) ** (shared / (shared + 2))
            alike = shared > 0 and distance < 1 and widths < self.parameters.recall_widths
            if alike and self.members[slot] > most:
                best, most = slot, self.members[slot]
        return best

    @kernel
    def count(self, slot: int, hour: int) -> None:
        """Note a point given to `slot`. `hour` is -1 if it has no time."""
        self.members[slot] += 1
        if hour >= 0:
            hours = self.hours[slot]
            hours[hour] += 1
            if hours[hour] == 2**30:
                for each in range(24):
                    hours[each] //= 2

    @kernel
    def review(self) -> None:
        """Notice clusters that have travelled their own width, or doubled their members."""
        for slot in range(1, len(self.ids)):
            if self.states[slot] != LIVE:
                continue
            centre, reported = self.centres[slot], self.reported[slot]
            if has_moved(centre, reported, self.spreads[slot], self.parameters):
                self.announce(slot, MOVED, NO_CLUSTER)
            elif self.members[slot] > self.parameters.refresh_growth * self.catalogued[slot]:
                self.notify(REFRESHED, slot, NO_CLUSTER)
            for feature in range(len(centre)):
                if np.isnan(reported[feature]):
                    reported[feature] = centre[feature]

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.centres, factor, shift)
        rescale_rows(self.reported, factor, shift)
        for slot in range(len(self.ids)):
            for feature in range(len(factor)):
                self.spreads[slot, feature] *= factor[feature]

    def migrate(self, stored: StoredFields) -> None:
        stored.fill(self, "engine.roster.")


@kernel
def rescale_rows(rows: F32, factor: F32, shift: F32) -> None:
    for row in range(rows.shape[0]):
        for feature in range(rows.shape[1]):
            rows[row, feature] = rows[row, feature] * factor[feature] + shift[feature]


@kernel
def has_moved(centre: F32, reported: F32, spread: F32, parameters: RegistryParameters) -> bool:
    """Whether a centre has travelled the cluster's width, three standard deviations, along its way."""
    travel = squared_distance(centre, reported)
    width = 0.0
    for feature in range(len(centre)):
        part = ((centre[feature] - reported[feature]) * spread[feature]) ** 2
        width += part if part > 0 else 0
    along = parameters.moved_along * width / max(travel, 1e-12)
    return bool(travel > along + parameters.moved_overall * squared_length(spread) + 1e-6)


@kernel
def squared_length(a: F32) -> float:
    total = 0.0
    for value in a:
        if not np.isnan(value):
            total += value * value
    return total
