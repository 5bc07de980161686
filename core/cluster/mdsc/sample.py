"""The latest points, each with the micro-cluster that owns it. The unowned ones are the outlier buffer."""

import numpy as np

from driftnest.core.compiled import F32, I32, I64, U8, State, array, kernel, reserve


class Sample(State):
    AXES = {"recent": 64}

    size: int = 0
    head: int = 0  # where the next point goes
    capacity: int = 512
    rows: F32 = array("recent", "feature", fill=np.nan)
    complete: U8 = array("recent")
    owners: I32 = array("recent")

    @kernel
    def add(self, row: F32, complete: bool, owner: int, travel: F32) -> None:
        """Keep a point, less the way that its owner has travelled since the last `carry`."""
        if self.head >= min(self.capacity, len(self.owners)):
            self.size, self.head = self.head, 0
        at, kept = self.head, self.rows[self.head]
        for feature in range(len(row)):
            kept[feature] = row[feature] - travel[feature]
        self.owners[at], self.complete[at], self.head = owner, complete, at + 1
        self.size = max(self.size, self.head)
        if self.head == len(self.owners) < self.capacity:
            reserve(self, "recent", self.head + 1)

    @kernel
    def point(self, at: int) -> tuple[F32, bool]:
        return self.rows[at], self.complete[at] != 0

    @kernel
    def carry(self, travels: F32) -> None:
        """Move each point as its owner has moved, so that a moving cluster leaves no smear."""
        for at in range(self.size):
            row, travel = self.rows[at], travels[self.owners[at]]
            for feature in range(len(row)):
                row[feature] += travel[feature]
        travels[:] = 0

    @kernel
    def age(self, at: int) -> int:
        """1 for the latest point."""
        return (self.head - 1 - at) % self.size + 1

    @kernel
    def latest(self, owner: int, most: int) -> I64:
        """The places of an owner's points, newest first."""
        found, count, at, owners = np.empty(most, np.int64), 0, self.head, self.owners
        for _ in range(self.size):
            at = at - 1 if at > 0 else self.size - 1
            found[count] = at  # with no branch to mispredict
            count += owners[at] == owner
            if count == most:
                break
        return found[:count]

    @kernel
    def hand_over(self, owner: int, heir: int) -> None:
        for at in range(self.size):
            if self.owners[at] == owner:
                self.owners[at] = heir

    @kernel
    def remove(self, owner: int) -> None:
        """Drop an owner's points, and keep the order of the others."""
        kept = head = 0
        for at in range(self.size):
            if self.owners[at] != owner:
                for feature in range(self.rows.shape[1]):
                    self.rows[kept, feature] = self.rows[at, feature]
                self.owners[kept], self.complete[kept] = self.owners[at], self.complete[at]
                kept, head = kept + 1, head + (at < self.head)
        self.size, self.head = kept, head
