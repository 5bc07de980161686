"""The latest points, each with the micro-cluster that took it. Those of row 0 are the outlier buffer."""

import numpy as np

from driftnest.core.compiled import F32, I32, State, array, kernel, reserve
from driftnest.core.mdsc.bells import copy_row
from driftnest.core.mdsc.micro import NONE
from driftnest.core.roster import rescale_rows
from driftnest.core.vectors import squared_distance

POINTS_A_MICRO = 128.0
LOOK_BACK = 23
MOST_POINTS = 8192
MOST_VALUES = 2**20


class Recent(State):
    AXES = {"recent": 64}

    newest: int = -1
    rows: F32 = array("recent", "feature", fill=np.nan)
    owners: I32 = array("recent", fill=NONE)

    previous: F32 = array("feature", fill=np.nan)
    anchors: F32 = array(2, "feature", fill=np.nan)

    @kernel
    def add(self, row: F32, owner: int, travel: F32, now: int) -> None:
        self.newest = self.newest + 1 if self.newest + 1 < len(self.owners) else 0
        target, previous = self.rows[self.newest], self.previous
        for feature in range(len(row)):
            target[feature], previous[feature] = row[feature] - travel[feature], row[feature]
        self.owners[self.newest] = owner
        if now % LOOK_BACK == 0:
            copy_row(self.anchors[0], self.anchors[1])
            copy_row(self.anchors[1], row)

    @kernel
    def rescale(self, factor: F32, shift: F32, travels: F32) -> None:
        for place in range(len(self.rows)):
            for feature in range(len(factor)):
                position = self.rows[place, feature] + travels[max(self.owners[place], 0), feature]
                self.rows[place, feature] = position * factor[feature] + shift[feature]
        for feature in range(len(factor)):
            self.previous[feature] = self.previous[feature] * factor[feature] + shift[feature]
        rescale_rows(self.anchors, factor, shift)

    @kernel
    def stride(self, row: F32) -> float:
        """How far a point is from the one before: 1 on average if the order is random, 0 on a smooth walk."""
        step, leap = squared_distance(row, self.previous), squared_distance(row, self.anchors[0])
        return 2 * step / (step + leap) if step > 0 and leap > 0 else np.nan

    @kernel
    def make_room(self, micros: int) -> None:
        wanted = min(int(POINTS_A_MICRO) * (micros - 4), MOST_POINTS, MOST_VALUES // self.rows.shape[1])
        reserve(self, "recent", max(wanted, 512))

    @kernel
    def find(self, owner: int, places: I32, span: int) -> int:
        """Fill `places` with an owner's points among the last `span`, newest first. Gives their number."""
        owners, count, place = self.owners, 0, self.newest
        for _ in range(min(span, len(owners))):
            places[count] = place
            count += owners[place] == owner
            if count == len(places):
                break
            place = place - 1 if place > 0 else len(owners) - 1
        return count

    @kernel
    def hand_over(self, owner: int, heir: int) -> None:
        owners = self.owners
        for place in range(len(owners)):
            owners[place] = heir if owners[place] == owner else owners[place]
