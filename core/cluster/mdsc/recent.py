"""The latest points, each with the micro-cluster that took it. Those of BUFFER are the outlier buffer."""

import numpy as np

from driftnest.core.cluster.mdsc.micro import BUFFER, NONE
from driftnest.core.compiled import F32, I32, State, array, kernel, reserve

MOST_POINTS = 8192
MOST_VALUES = 2**20
POINTS_A_NEIGHBOUR = 128
POINTS_A_LONER = 32


class Recent(State):
    """A ring. Each row is kept less its owner's travel, so a moving cluster's points do not smear."""

    AXES = {"recent": 256}

    newest: int = -1
    rows: F32 = array("recent", "feature", fill=np.nan)
    owners: I32 = array("recent", fill=NONE)

    @kernel
    def add(self, row: F32, owner: int, travel: F32) -> None:
        place = self.newest + 1 if self.newest + 1 < len(self.owners) else 0
        for feature in range(len(row)):
            self.rows[place, feature] = row[feature] - travel[feature]
        self.newest, self.owners[place] = place, owner

    @kernel
    def make_room(self, loners: int, neighbours: int) -> None:
        """Keep more points for micro-clusters that touch others, as their structure is harder to see."""
        width = self.rows.shape[1]
        wanted = max(POINTS_A_LONER * loners + POINTS_A_NEIGHBOUR * neighbours, 2048 // (width + 2))
        reserve(self, "recent", min(wanted, MOST_POINTS, MOST_VALUES // width))

    @kernel
    def find(self, owner: int, most: int) -> I32:
        """The places of up to `most` of an owner's points, newest first."""
        owners, places, count, place = self.owners, np.empty(most, np.int32), 0, self.newest
        for _ in range(len(owners)):
            places[count] = place
            count += owners[place] == owner
            if count == most:
                break
            place = place - 1 if place > 0 else len(owners) - 1
        return places[:count]

    @kernel
    def age_of(self, place: int) -> int:
        return int(self.newest - place) % len(self.owners)

    @kernel
    def hand_over(self, owner: int, heir: int) -> None:
        owners = self.owners
        for place in range(len(owners)):
            owners[place] = heir if owners[place] == owner else owners[place]

    @kernel
    def rescale(self, factor: F32, shift: F32, travels: F32) -> None:
        """Also folds in the travels, which the caller then clears."""
        for place in range(len(self.rows)):
            travel = travels[max(self.owners[place], BUFFER)]
            for feature in range(len(factor)):
                scaled = (self.rows[place, feature] + travel[feature]) * factor[feature] + shift[feature]
                self.rows[place, feature] = scaled if not abs(scaled) > 1e6 else np.nan
