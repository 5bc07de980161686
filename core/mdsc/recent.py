"""The latest points, each with the micro-cluster that took it. Those of row 0 are the outlier buffer."""

import numpy as np

from driftnest.core.compiled import F32, I32, State, array, kernel, reserve
from driftnest.core.mdsc.bells import copy_row
from driftnest.core.mdsc.micro import NONE

POINTS_A_MICRO = 64
MOST_POINTS = 8192
MOST_VALUES = 2**20


class Recent(State):
    AXES = {"recent": 64}

    newest: int = -1
    rows: F32 = array("recent", "feature", fill=np.nan)
    owners: I32 = array("recent", fill=NONE)

    @kernel
    def add(self, row: F32, owner: int) -> None:
        self.newest = self.newest + 1 if self.newest + 1 < len(self.owners) else 0
        copy_row(self.rows[self.newest], row)
        self.owners[self.newest] = owner

    @kernel
    def make_room(self, micros: int) -> None:
        wanted = min(POINTS_A_MICRO * micros, MOST_POINTS, MOST_VALUES // self.rows.shape[1])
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
