"""Watches the parts of a mixed stream, where a change in a small one is lost in the means of the whole.

The groups are the detector's own, so an engine that merges, splits or follows its clusters can neither
cause an alert nor hide one. Their tests assume independent points, so features that linger are left out.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, I64, State, array, kernel, link, yield_to_python
from driftnest.core.drift.cusums import EPOCH, Cusums
from driftnest.core.drift.partition import MOST_GROUPS, divide, nearest
from driftnest.core.drift.references import References
from driftnest.core.drift.signals import Signals

SAMPLE, FIRST_SAMPLE = 256, 64  # points that groups are drawn from, and the age at which that starts
BURN_IN = 768  # points, with the sample, before a test can raise an alarm. Tests start an epoch earlier.
BATCH, SHARE_BATCH = 4, 8  # members of a group, and points of the stream, that are tested together
CLIP = 3.5  # standard deviations that one point can count for
LEAST_VARIANCE = 0.05  # of a group, in those of all groups pooled
FEWEST_MEMBERS = 30  # before a group's features are tested
MEAN_MEMORY, LEAST_MEMORY, SHARE_MEMORY = 1000, 100, 4000  # points of the stream, of a group, of the stream
COARSE = 0.25  # a feature rounded to more of its spread than this would have a group for each value
NEARLY_ALL = 0.9
FARTHEST = 1e6  # in float32, squares of scaled values stay finite
NEVER = 2**62


class Groups(State):
    AXES = {"group": 0, "sample": 0}

    count: int = 0  # 0 if the stream is not a mixture of independent points
    next_draw: int = FIRST_SAMPLE  # an age
    sampled: int = 0
    points: int = 0  # learned since the draw
    skipped: int = 0  # points in a row
    pending: int = 0  # points in `hits`
    sample: F32 = array("sample", "feature")
    origins: F64 = array("feature")
    gains: F64 = array("feature", fill=np.nan)  # scaled = (value - origin) * gain; NaN if left out
    row: F32 = array("feature")
    members: F32 = array("group")
    shares: F64 = array("group")
    means: F32 = array("group", "feature")
    variances: F32 = array("group", "feature")
    hits: I32 = array("group")
    batched: I32 = array("group")
    batches: F32 = array("group", BATCH, "feature")
    moments: F32 = array(5)  # of one feature in a batch, as `Cusums.add_members` takes them
    owners: I64 = array("group", 2)  # a majority vote on the cluster that holds it: the id, and its lead
    cusums: Cusums
    signals: Signals = link()
    references: References = link()

    @kernel
    def observe(self, values: F64, cluster: int, age: int, learning: bool) -> bool:
        """True if a test has just gone beyond its limit, or further beyond."""
        self.skipped = 0 if self.scale(values, self.row) else self.skipped + 1
        if self.skipped == EPOCH:  # Draw groups without what has gone, unless that has just been tried.
            self.next_draw = age + (0 if self.points >= BURN_IN else int(self.references.memory))
        if self.skipped > 0:
            return False
        group, beyond = nearest(self.row, self.means, self.count)[0], False
        for feature in range(len(values)):
            self.batches[group, self.batched[group], feature] = self.row[feature]
        self.batched[group] += 1
        self.hits[group] += 1
        self.pending += 1
        if self.batched[group] == BATCH:
            beyond = self.end_batch(group, learning)
            if learning:
                self.vote(group, cluster)
        if self.pending == SHARE_BATCH:
            beyond |= self.end_share_batch(learning)
        return beyond

    @kernel
    def scale(self, values: F64, row: F32) -> bool:
        """False if the point lacks so much that it might be placed in the wrong group."""
        known = used = 0
        for feature in range(len(values)):
            scaled = (values[feature] - self.origins[feature]) * self.gains[feature]
            row[feature] = FARTHEST if scaled > FARTHEST else -FARTHEST if scaled < -FARTHEST else scaled
            known, used = known + int(not np.isnan(scaled)), used + int(not np.isnan(self.gains[feature]))
        return known >= NEARLY_ALL * used

    @kernel
    def end_batch(self, group: int, learning: bool) -> bool:
        """Test a group's latest members, then learn them."""
        batch, moments, beyond, members = (
            self.batches[group],
            self.moments,
            False,
            np.float64(self.members[group]),
        )
        kept = (
            max(MEAN_MEMORY * self.shares[group], LEAST_MEMORY) * max(self.references.sensitivity, 1.0) ** 2
        )
        tested, rate = (
            members >= FEWEST_MEMBERS and self.points >= BURN_IN - EPOCH,
            learning / (members + BATCH),
        )
        for feature in range(batch.shape[1]):
            mean, variance = (
                np.float64(self.means[group, feature]),
                np.float64(self.variances[group, feature]),
            )
            deviation = np.sqrt(variance)
            count = clipped = clipped_squares = gaps = squares = 0.0
            for member in range(BATCH):
                gap = np.float64(batch[member, feature]) - mean
                if not np.isnan(gap):
                    cut = min(max(gap, -CLIP * deviation), CLIP * deviation)
                    count, clipped, clipped_squares = count + 1, clipped + cut, clipped_squares + cut * cut
                    gaps, squares = gaps + gap, squares + gap * gap
            if count > 0 and tested:
                moments[0], moments[1], moments[2] = count, clipped / deviation, clipped_squares / variance
                moments[3], moments[4] = gaps, squares
                beyond |= self.cusums.add_members(group, feature, moments)
            self.means[group, feature] = mean + rate * clipped
            self.variances[group, feature] = max(
                variance + rate * (clipped_squares - count * variance), LEAST_VARIANCE
            )
        self.members[group], self.batched[group] = min(members + BATCH * learning, kept), 0
        return beyond

    @kernel
    def end_share_batch(self, learning: bool) -> bool:
        self.pending, self.points, beyond = 0, self.points + SHARE_BATCH * learning, False
        rate = learning / min(self.points, SHARE_MEMORY * max(self.references.sensitivity, 1.0) ** 2)
        for group in range(self.count):
            hits, self.hits[group] = np.float64(self.hits[group]), 0
            if self.points > BURN_IN - EPOCH:
                beyond |= self.cusums.add_hits(group, hits, float(SHARE_BATCH))
            self.shares[group] += rate * (hits - SHARE_BATCH * self.shares[group])
        if learning and not beyond and self.points % (EPOCH // 4) == 0:
            if self.points % EPOCH == 0 and self.points >= BURN_IN:
                for _ in range(1 + (self.points == BURN_IN)):  # The first limits take in all that is known.
                    self.cusums.end_epoch()
            self.revise()
        return beyond

    @kernel
    def revise(self) -> None:
        self.cusums.aim(self.shares)
        if self.count > 0 and self.points >= BURN_IN:
            self.cusums.set_limits()

    @kernel
    def vote(self, group: int, cluster: int) -> None:
        owner = self.owners[group]
        owner[0] = cluster if owner[1] == 0 else owner[0]
        owner[1] = min(owner[1] + (1 if owner[0] == cluster else -1), 2 * BATCH)

    @kernel
    def collect(self, values: F64, age: int) -> None:
        """Sample points, and draw the groups once there are enough. Python makes room, and takes it back."""
        if len(self.sample) == 0:
            yield_to_python(self)
            return
        self.scale(values, self.sample[self.sampled])
        self.sampled += 1
        if self.sampled == SAMPLE:
            self.count = divide(self.sample, self.gains, self.members, self.means, self.variances)
            self.points, self.sampled, self.pending, self.skipped = SAMPLE, 0, 0, 0
            self.next_draw = NEVER if self.count > 0 else age + int(self.references.memory)
            for group in range(self.count):
                self.shares[group] = np.float64(self.members[group]) / SAMPLE
                self.members[group] /= 2  # They were chosen for being close, so they count for less.
            yield_to_python(self)

    def redraw(self, age: int) -> None:
        """Draw new groups from the points that come from this age on."""
        self.sampled, self.next_draw = 0, max(age, FIRST_SAMPLE)

    def room(self, age: int) -> dict[str, int]:
        """The sizes that its axes must have next. A sample is held only while it is being collected."""
        if age < self.next_draw:
            return {"group": self.count, "sample": 0}
        if self.sampled == 0:
            self.count, variances = 0, self.signals.variances
            self.means[:] = self.hits[:] = self.batched[:] = self.owners[:] = 0
            self.cusums.disarm()
            smooth = np.sqrt(variances) * COARSE > self.signals.resolutions
            self.origins[:], self.gains[:] = self.signals.means, np.where(smooth, variances, np.nan) ** -0.5
        return {"group": MOST_GROUPS, "sample": SAMPLE}
