"""Watches the parts of a mixed stream, where a change in a small one is lost in the means of the whole.

The groups are the detector's own, so an engine that merges, splits or follows its clusters can neither
cause an alert nor hide one. Their tests assume independent points, so features that linger are left out.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, I64, State, array, kernel, link, reserve, yield_to_python
from driftnest.core.compiled.vectors import flat, squared_distance
from driftnest.core.drift.cusums import CORE, EPOCH, Cusums
from driftnest.core.drift.grouping import MOST_GROUPS, divide
from driftnest.core.drift.kinds import LEVEL
from driftnest.core.drift.reference import Reference
from driftnest.core.stats.moments import ONE

SAMPLE, FIRST_SAMPLE = 256, 64  # points that groups are drawn from, and the points before that starts
BURN_IN = 768  # points, with the sample, before a test can raise an alarm. Tests start an epoch earlier.
BATCH = 8  # points in which the groups' shares are tested together
# A spread is Huber's: it counts squared scores up to CORE, so that strays do not widen it. For a Gaussian
# their mean is USUAL_SQUARE, and SPREAD_GAIN is one over its slope in the log of the spread.
USUAL_SQUARE, SPREAD_GAIN = np.float32(0.858), np.float32(0.82)
TAIL = np.float32(3)  # spreads
LEAST_SPREAD, WIDEST = np.float32(0.2), np.float32(np.inf)  # of a group, in those of all groups pooled
FIRST_SPREAD = np.float32(2)  # at most, while its mean finds its place: a spread shrinks only slowly
FEWEST_MEMBERS = 30  # before a group's features are tested
MEAN_MEMORY, LEAST_MEMORY, SHARE_MEMORY = 800, 100, 4000  # points of the stream, of a group, of the stream
COARSE = 0.25  # a feature rounded to more of its spread than this would have a group for each value
NEARLY_ALL = 0.9
FARTHEST = 1e6  # in float32, squares of scaled values stay finite
NEVER = 2**62


class Groups(State):
    AXES = {"group": 0, "sample": 0}

    count: int = 0  # 0 if the stream is not a mixture of independent points
    next_draw: int = FIRST_SAMPLE  # an age
    sampled: int = 0
    wants_room: bool = False
    points: int = 0  # learned since the draw
    skipped: int = 0  # points in a row
    pending: int = 0  # points in `hits`
    sample: F32 = array("sample", "feature")
    origins: F64 = array("feature")
    gains: F64 = array("feature", fill=np.nan)  # scaled = (value - origin) * gain; NaN if left out
    row: F32 = array("feature")
    scores: F32 = array("feature")  # its gaps from its group's means, in spreads
    members: F64 = array("group")
    shares: F64 = array("group")
    means: F32 = array("group", "feature")
    # A point joins the nearest anchor. If these kept up with the means, a cluster that lies between two
    # groups could tip from one into the other, which looks like a change.
    anchors: F32 = array("group", "feature")
    spreads: F32 = array("group", "feature")
    lags: F32 = array("group", "feature")  # mean scores, which stay near 0 unless the group creeps
    tails: F32 = array("group", "feature")  # the share of its members beyond TAIL
    hits: I32 = array("group")
    owners: I64 = array("group", 2)  # a majority vote on the cluster that holds it: the id, and its lead
    cusums: Cusums
    reference: Reference = link()

    @kernel
    def observe(self, values: F64, cluster: int, age: int, learning: bool) -> bool:
        """True if a test is beyond its limit."""
        self.skipped = 0 if self.scale(values, self.row) else self.skipped + 1
        if self.skipped == EPOCH:  # Draw groups without what has gone, unless that has just been tried.
            self.next_draw = age + (0 if self.points >= BURN_IN else int(self.reference.memory))
        if self.skipped > 0:
            return False
        group, nearest, anchors = 0, np.inf, self.anchors
        for other in range(self.count):
            distance = squared_distance(self.row, anchors[other])
            group, nearest = (other, distance) if distance < nearest else (group, nearest)
        beyond, owner = self.add_member(group, learning), self.owners[group]
        if learning:
            owner[0] = cluster if owner[1] == 0 else owner[0]
            owner[1] = min(owner[1] + (1 if owner[0] == cluster else -1), FEWEST_MEMBERS)
        self.hits[group] += 1
        self.pending += 1
        if self.pending == BATCH:
            beyond |= self.end_batch(learning)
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
    def add_member(self, group: int, learning: bool) -> bool:
        """Test the scaled point against its group, and learn it."""
        gaps, scores, means, spreads = self.row, self.scores, self.means[group], self.spreads[group]
        members, tails, clips = self.members[group], self.tails[group], self.cusums.clips[group]
        rate = np.float32(learning / (members + 1))
        for feature in range(len(gaps)):
            gaps[feature] = gap = gaps[feature] - means[feature]
            score, clip = gap / spreads[feature], clips[feature]
            tails[feature] += rate * (np.float32(abs(score) > TAIL) - tails[feature])
            scores[feature] = clip if score > clip else -clip if score < -clip else score
        if learning:
            self.learn_scores(group, rate)
        tested = members >= FEWEST_MEMBERS and self.points >= BURN_IN - EPOCH
        # A first spread can be too wide.
        narrowest = 2 * float(LEAST_SPREAD) if members >= LEAST_MEMORY else np.inf
        return tested and self.cusums.add_member(group, gaps, scores, spreads, narrowest)

    @kernel
    def learn_scores(self, group: int, rate: np.float32) -> None:
        """A mean that lags behind its members takes longer steps, and its anchor takes them too."""
        scores, means, spreads, lags = self.scores, self.means[group], self.spreads[group], self.lags[group]
        members, anchors, creep = self.members[group], self.anchors[group], self.reference.parameters.creep
        widest = FIRST_SPREAD if 2 * members < FEWEST_MEMBERS else WIDEST
        settled = np.float32(members >= LEAST_MEMORY)
        for feature in range(len(scores)):
            score, spread = scores[feature], spreads[feature]
            if not np.isnan(score):
                lags[feature] = lag = lags[feature] + rate * (score - lags[feature])
                haste = min(np.float32(creep) * (lag * lag) ** 2, ONE - rate)
                means[feature] += (rate + haste) * score * spread
                anchors[feature] += settled * haste * score * spread
                spread += rate * SPREAD_GAIN * spread * (min(score * score, CORE) - USUAL_SQUARE)
                spreads[feature] = min(max(spread, LEAST_SPREAD), widest)
        memory = self.patience() * max(MEAN_MEMORY * self.shares[group], LEAST_MEMORY)
        self.members[group] = min(members + 1, memory)

    @kernel
    def end_batch(self, learning: bool) -> bool:
        """Test the groups' shares, then learn them."""
        self.pending, self.points, beyond = 0, self.points + BATCH * learning, False
        rate = learning / min(self.points, self.patience() * SHARE_MEMORY)
        for group in range(self.count):
            hits, self.hits[group] = np.float64(self.hits[group]), 0
            if self.points > BURN_IN - EPOCH:
                beyond |= self.cusums.add_hits(group, hits, float(BATCH))
            self.shares[group] += rate * (hits - BATCH * self.shares[group])
        if learning and self.points % EPOCH == 0:
            self.move_anchors(EPOCH / self.reference.memory)
            self.cusums.aim(self.shares, self.tails)
            for _ in range(2 if self.points == BURN_IN else int(self.points > BURN_IN)):
                self.cusums.end_epoch()  # The first limits take in all that is known.
        return beyond

    @kernel
    def move_anchors(self, rate: float) -> None:
        anchors, means = flat(self.anchors), flat(self.means)
        for index in range(len(anchors)):
            anchors[index] += np.float32(rate) * (means[index] - anchors[index])

    @kernel
    def patience(self) -> float:
        """A smaller change takes longer to show, and must not be learned meanwhile."""
        return max(self.reference.sensitivity, 1.0) ** 2

    @kernel
    def collect(self, values: F64, age: int) -> None:
        """Sample points, and draw the groups once there are enough. Python makes room, and takes it back."""
        if len(self.sample) > 0:
            self.scale(values, self.sample[self.sampled])
            self.sampled += 1
            if self.sampled == SAMPLE - 1:
                reserve(self, "group", MOST_GROUPS)
            if self.sampled < SAMPLE:
                return
            self.count = divide(self.sample, self.gains, self.members, self.means, self.spreads)
            self.points, self.pending, self.skipped = SAMPLE, 0, 0
            self.next_draw = NEVER if self.count > 0 else age + int(self.reference.memory)
            self.move_anchors(1.0)
            for group in range(self.count):
                self.shares[group] = self.members[group] / SAMPLE
                self.members[group] = 1  # The sample may be wrongly divided, so it counts for little.
        self.wants_room = True
        yield_to_python(self)

    def redraw(self, age: int) -> None:
        """Drop the groups, and draw new ones once the reference has learned the stream from this age on."""
        self.count, self.next_draw, self.wants_room = 0, age + FIRST_SAMPLE, True

    def make_room(self, age: int) -> None:
        """A sample is held only while it is being collected."""
        self.wants_room, self.sampled = False, 0
        if age < self.next_draw:
            self.resize(group=self.count, sample=0)
            return
        reference, self.count = self.reference, 0
        spreads = np.sqrt(reference.variances[0, LEVEL])
        smooth = spreads * COARSE > reference.signals.resolutions
        self.origins[:], self.gains[:] = reference.usual[LEVEL], 1 / np.where(smooth, spreads, np.nan)
        self.cusums.limits[:] = np.inf
        self.resize(group=0, sample=SAMPLE)
