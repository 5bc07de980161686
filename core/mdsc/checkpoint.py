"""The micro-clusters as they were before a drift, to go back to if it proves temporary."""

from driftnest.core.compiled import F32, I32, I64, U8, State, array, kernel
from driftnest.core.mdsc.bells import COUNT, MEAN, VARIANCE
from driftnest.core.mdsc.colony import Colony
from driftnest.core.mdsc.micro import NONE, rescale_bell
from driftnest.core.mdsc.rows import copy_row
from driftnest.core.roster import LIVE, NO_CLUSTER, Roster


class Checkpoint(State):
    used: int = 0  # 0 until it is taken
    tables: F32 = array("micro", 3, "feature")
    weights: F32 = array("micro")
    slots: I32 = array("micro")
    ids: I64 = array("slot", fill=-1)
    moving: U8 = array("slot")

    @kernel
    def take(self, colony: Colony, roster: Roster) -> None:
        micros, self.used = colony.micros, colony.micros.used
        for micro in range(micros.used):
            self.weights[micro], self.slots[micro] = micros.weights[micro], micros.slots[micro]
            copy_row(self.tables[micro, COUNT], micros.seen[micro])
            copy_row(self.tables[micro, MEAN], micros.centres[micro])
            copy_row(self.tables[micro, VARIANCE], micros.variances[micro])
        for slot in range(len(roster.ids)):
            self.ids[slot] = roster.ids[slot] if roster.states[slot] == LIVE else -1
            self.moving[slot] = colony.motion.is_travelling(slot)

    @kernel
    def is_left_alone(self, slot: int, roster: Roster) -> bool:
        """A cluster that was already travelling has no old place to go back to."""
        return bool(self.moving[slot] and roster.states[slot] == LIVE and roster.ids[slot] == self.ids[slot])

    @kernel
    def restore(self, colony: Colony, roster: Roster) -> None:
        """Clusters born since lose their micro-clusters, and so expire when groups are next named."""
        micros = colony.micros
        for micro in range(1, micros.used):
            unchanged = (
                micro < self.used and self.weights[micro] > 0 and self.slots[micro] == micros.slots[micro]
            )
            if not unchanged and not self.is_left_alone(micros.slots[micro], roster):
                colony.remove(micro)
        for saved in range(1, self.used):
            slot = int(self.slots[saved])
            if self.weights[saved] > 0 and not self.is_left_alone(slot, roster):
                self.restore_micro(colony, saved, slot if roster.ids[slot] == self.ids[slot] else NO_CLUSTER)
        for slot in range(1, len(roster.ids)):
            if not self.is_left_alone(slot, roster):
                colony.motion.halt(slot)
                colony.motion.start_afresh(slot)
                if roster.states[slot] != LIVE and roster.ids[slot] == self.ids[slot] >= 0:
                    roster.revive(slot)

    @kernel
    def restore_micro(self, colony: Colony, saved: int, slot: int) -> None:
        micros, table = colony.micros, self.tables[saved]
        taken = micros.weights[saved] > 0 and micros.slots[saved] != self.slots[saved]
        micro = micros.vacancy() if taken else saved
        if micro != NONE:
            colony.recent.hand_over(micro, NONE)
            micros.form(micro, table[MEAN], table[VARIANCE], table[COUNT], float(self.weights[saved]))
            micros.slots[micro], micros.proven[micro] = slot, True
            colony.search_after(micro, 100.0)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for micro in range(self.used):
            rescale_bell(self.tables[micro, MEAN], self.tables[micro, VARIANCE], factor, shift)
