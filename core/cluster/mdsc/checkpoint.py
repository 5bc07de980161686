"""The micro-clusters as they were before a drift, to go back to if it proves temporary."""

import numpy as np

from driftnest.core.cluster.mdsc.bells import COUNT, MEAN, VARIANCE, distance, log_volume, set_precisions
from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.micro import BUFFER, NONE, rescale_bell
from driftnest.core.cluster.mdsc.rows import copy_row, filled
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, I32, I64, State, array, kernel

WITNESSES = 128  # the most recent points that a checkpoint is tried on
LEEWAY = 0.15  # how much worse it may fit them, in cost for each point and the root of its features


class Checkpoint(State):
    used: int = 0  # 0 until it is taken
    tables: F32 = array("micro", 3, "feature")
    weights: F32 = array("micro")
    slots: I32 = array("micro")
    ids: I64 = array("slot", fill=-1)

    @kernel
    def take(self, colony: Colony, registry: ClusterRegistry) -> None:
        micros, self.used = colony.micros, colony.micros.used
        for micro in range(micros.used):
            self.weights[micro], self.slots[micro] = micros.weights[micro], micros.slots[micro]
            copy_row(self.tables[micro, COUNT], micros.seen[micro])
            copy_row(self.tables[micro, MEAN], micros.centres[micro])
            copy_row(self.tables[micro, VARIANCE], micros.variances[micro])
        for slot in range(len(registry.ids)):
            self.ids[slot] = registry.ids[slot] if registry.states[slot] == LIVE else -1

    @kernel
    def undo_drift(self, colony: Colony, registry: ClusterRegistry, period: float) -> None:
        """Clusters born since lose their micro-clusters, and so expire when groups are next named."""
        micros = colony.micros
        if self.still_fits(colony, int(min(period, WITNESSES))):
            self.restore(colony, registry)
        for micro in range(1, micros.used):
            slot, silence = micros.slots[micro], micros.now - micros.heard[micro]
            if self.ids[slot] != registry.ids[slot] and silence > period / 2:
                colony.remove(micro)
        colony.recent.hand_over(BUFFER, NONE)

    @kernel
    def still_fits(self, colony: Colony, witnesses: int) -> bool:
        """Whether it explains the latest points about as well as the present does. Not if clusters travel."""
        micros, recent, width = colony.micros, colony.recent, len(colony.micros.floors)
        precisions, row, excess = np.empty((self.used, width), np.float32), filled(width, 0.0), 0.0
        for micro in range(1, self.used):
            table = self.tables[micro]
            set_precisions(precisions[micro], table[VARIANCE], table[COUNT], micros.floors)
        for age in range(min(witnesses, len(recent.owners))):
            place = (recent.newest - age) % len(recent.owners)
            owner, then = np.int64(recent.owners[place]), np.inf
            if owner <= BUFFER:
                continue
            for feature in range(width):
                row[feature] = recent.rows[place, feature] + micros.travels[owner, feature]
            for micro in range(1, self.used):
                if self.weights[micro] > 0:
                    far = distance(row, self.tables[micro, MEAN], precisions[micro])
                    then = min(then, far + log_volume(precisions[micro], row))
            present = distance(row, micros.centres[owner], micros.precisions[owner])
            excess += min(then - present - log_volume(micros.precisions[owner], row), 10.0 + width)
        return bool(excess < LEEWAY * witnesses * np.sqrt(width))

    @kernel
    def restore(self, colony: Colony, registry: ClusterRegistry) -> None:
        micros = colony.micros
        for micro in range(1, micros.used):
            if micro >= self.used or self.weights[micro] == 0 or self.slots[micro] != micros.slots[micro]:
                colony.remove(micro)
        for micro in range(1, self.used):
            table, slot = self.tables[micro], self.slots[micro]
            if self.weights[micro] > 0:
                colony.recent.hand_over(micro, NONE)
                micros.form(micro, table[MEAN], table[VARIANCE], table[COUNT], float(self.weights[micro]))
                micros.slots[micro] = slot if registry.ids[slot] == self.ids[slot] else NO_CLUSTER
                micros.proven[micro] = True
                colony.search_after(micro, 100.0)
        for slot in range(1, len(registry.ids)):
            colony.motion.halt(slot)
            colony.motion.start_afresh(slot)
            if registry.states[slot] != LIVE and registry.ids[slot] == self.ids[slot] >= 0:
                registry.revive(slot)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for micro in range(self.used):
            rescale_bell(self.tables[micro, MEAN], self.tables[micro, VARIANCE], factor, shift)
