"""The micro-clusters with all that hangs on them, and the steps that must keep these in line."""

from driftnest.core.cluster.mdsc.bells import COUNT, VARIANCE
from driftnest.core.cluster.mdsc.micro import NONE, MicroClusters
from driftnest.core.cluster.mdsc.motion import Motion
from driftnest.core.cluster.mdsc.nests import WHOLE, Nests
from driftnest.core.cluster.mdsc.recent import Recent
from driftnest.core.cluster.mdsc.rows import copy_row
from driftnest.core.cluster.mdsc.sample import Sample, take_sample
from driftnest.core.cluster.mdsc.trails import Trails
from driftnest.core.cluster.mdsc.walk import Walk
from driftnest.core.cluster.registry import NO_CLUSTER
from driftnest.core.compiled import F32, F64, I32, State, array, kernel


class Searches(State):
    """When each micro-cluster was last searched for nests, by its age, and when it next will be."""

    debt: float = 0.0  # work that the stream has not yet paid for
    last: F64 = array("micro")
    due: F64 = array("micro")
    volumes: F32 = array("micro")  # at the last search
    suspicions: F32 = array("micro")  # evidence for nests that has built up over several searches


class Colony(State):
    buffered: int = 0  # outliers when the buffer was last searched
    micros: MicroClusters
    motion: Motion
    trails: Trails
    recent: Recent
    walk: Walk
    nests: Nests
    searches: Searches

    @kernel
    def teach(self, micro: int, row: F32, share: float) -> None:
        micros, slot = self.micros, self.micros.slot_of(micro)
        micros.absorb(micro, row, share)
        if micros.batches[micro] >= min(micros.memories[micro] / 3, self.motion.batch_for(slot)):
            if slot != NO_CLUSTER:
                self.motion.note(micros, micro)
            micros.refresh(micro)

    @kernel
    def sample(self, micro: int, places: I32) -> Sample:
        """Some of a micro-cluster's recent points, with one bell fitted to them as `nests`' WHOLE."""
        sample = take_sample(self.recent.rows, places, self.micros.travels[micro])
        self.nests.fit(WHOLE, sample, sample.ones, self.micros.floors)
        return sample

    @kernel
    def settle(self, micro: int, parent: int, sample: Sample, nest: int, weight: float) -> None:
        """Make `micro` of one of the nests just found among the points of `parent`."""
        micros, table = self.micros, self.nests.tables[nest]
        self.trails.close_all(micro)
        micros.form(micro, self.nests.centre(nest, sample), table[VARIANCE], table[COUNT], weight)
        micros.slots[micro], micros.crowds[micro] = micros.slots[parent], micros.crowds[parent]
        copy_row(micros.travels[micro], micros.travels[parent])
        self.search_after(micro, 0.0)
        for point in range(len(sample.places)):
            if nest == WHOLE or sample.homes[point] == nest:
                self.recent.owners[sample.places[point]] = micro

    @kernel
    def search_after(self, micro: int, points: float) -> None:
        """Set the first search of a micro-cluster that has just been formed."""
        searches = self.searches
        searches.last[micro], searches.due[micro], searches.suspicions[micro] = 0, points, 0
        searches.volumes[micro] = self.micros.volumes[micro]

    @kernel
    def remove(self, micro: int) -> None:
        self.micros.weights[micro] = self.micros.crowds[micro] = 0
        self.trails.close_all(micro)
        self.recent.hand_over(micro, NONE)

    @kernel
    def make_room(self) -> None:
        micros, loners, neighbours = self.micros, 0, 0
        for micro in range(1, micros.used):
            neighbours += self.trails.degrees[micro] > 0
            loners += self.trails.degrees[micro] == 0 and micros.weights[micro] > 0
        self.recent.make_room(loners, neighbours)
        micros.make_room(1)

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        self.recent.rescale(factor, shift, self.micros.travels)
        self.micros.rescale(factor, shift)
        self.motion.rescale(factor)
        self.walk.rescale(factor, shift)
        self.trails.survey(self.micros)
