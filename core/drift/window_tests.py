"""Tests the latest windows against the reference, and teaches it the windows before them."""

import numpy as np

from driftnest.core.compiled import State, kernel, link
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.episodes import Episodes
from driftnest.core.drift.kinds import BLOCK, LEVEL, RAW, RELATION, SCALES, window_length
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.reference import ABOVE, BELOW, EFFECT_SCALE, Reference
from driftnest.core.drift.routine import Routine
from driftnest.core.drift.windows import Windows
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.stage import Point
from driftnest.core.preprocess.event_time import HOUR

YOUTH, STRIDE = 1024, 7  # After this many points, one point or block in STRIDE is enough to learn from.
LAG = 16  # points for which a short window is kept out of the range, at least
SETTLING = 250  # points, or a period if shorter, in which all but a second clean step is part of a change
PLAIN_SHIFT = 4.0  # standard errors, from which a level dates a change better than the groups do
LEAST_SETTLING = 4 * LAG  # by when the episode's range holds its first windows


class WindowTests(State):
    correlation_time: float = 0.0  # in points
    point: Point = link()
    windows: Windows = link()
    reference: Reference = link()
    episodes: Episodes = link()
    routine: Routine = link()
    parameters: DriftParameters = link()

    @kernel
    def test(self, offset: int) -> None:
        """Each scale's window moves on by a quarter of its length, and by at least a BLOCK."""
        windows, reference, episodes = self.windows, self.reference, self.episodes
        if reference.test(0, reference.measure_values(reference.signals.values)):
            self.follow_up(0, offset)
        for scale in range(1, SCALES):
            length = window_length(scale)
            if windows.age & (max(length // BLOCK, BLOCK) - 1) or windows.age - length < reference.start:
                break
            sums, counts = windows.latest(scale)
            if reference.test(scale, reference.measure(scale, sums, counts)):
                self.follow_up(scale, offset)
            if episodes.count > 0 and windows.age - length < episodes.began[0]:
                flat(reference.now[scale])[:] = -np.inf  # It is no part of the episode's range.

    @kernel
    def follow_up(self, scale: int, offset: int) -> None:
        """A window beyond a limit may open an episode. Its signals are marked in the one they belong to."""
        episodes, gaps = self.episodes, self.reference.gaps[: self.reference.kinds_at(scale)]
        count = episodes.count
        since = self.windows.age - episodes.opened[max(count - 1, 0)]
        if count == 0 or (count < len(episodes.ids) and since > LEAST_SETTLING):
            self.open_if_beyond(scale, offset, count > 0 and since <= min(SETTLING, episodes.period))
        for kind in range(len(gaps) if episodes.count > 0 else 0):
            for feature in range(gaps.shape[1]):
                if self.score(scale, kind, feature, False) > 1:
                    if episodes.count > 1 and self.score(scale, kind, feature, True) > 1:
                        self.mark(episodes.count - 1, kind, feature)
                    if episodes.count == 1 or episodes.marks[0, kind, feature] != 0:
                        self.mark(0, kind, feature)
                        episodes.beyond_again |= scale > 0 and 2 * window_length(scale) <= episodes.period

    @kernel
    def open_if_beyond(self, scale: int, offset: int, settling: bool) -> None:
        gaps, highest, lead = self.reference.gaps[: self.reference.kinds_at(scale)], 1.0, (0, 0)
        for kind in range(len(gaps)):
            for feature in range(gaps.shape[1]):
                score = self.score(scale, kind, feature, self.episodes.count > 0)
                if score <= highest or (kind == LEVEL and self.is_routine(scale, feature)):
                    continue
                if not settling or self.leaves_plateau(scale, feature):
                    highest, lead = score, (kind, feature)
        if highest > 1:
            kind, feature = lead
            row = RAW if kind == LEVEL and scale <= EFFECT_SCALE else kind  # A step's first level is cut off.
            self.episodes.open(offset, self.onset(scale, kind, row, feature), row, feature)
            self.reference.test(scale, flat(gaps))  # The window is the first of the episode's range.

    @kernel
    def leaves_plateau(self, scale: int, feature: int) -> bool:
        """Whether a level has stood beyond its limit all through the episode, and now jumps far."""
        reference, gap = self.reference, self.reference.gaps[LEVEL, feature]
        ranges, side = reference.episode_range[scale, :, LEVEL, feature], ABOVE if gap > 0 else BELOW
        nearest, width = -min(ranges[ABOVE], ranges[BELOW]), ranges[ABOVE] + ranges[BELOW]
        is_plateau = reference.limit(scale, LEVEL, feature, side) < nearest < np.inf
        return is_plateau and abs(gap) - ranges[side] > self.parameters.overlap * width

    @kernel
    def is_routine(self, scale: int, feature: int) -> bool:
        """Whether a level has moved no farther than it did at this time a day or a week ago."""
        windows, gap = self.windows, self.reference.gaps[LEVEL, feature]
        start, now = windows.start_of(windows.age - window_length(scale)), windows.start_of(windows.age - 1)
        if min(start[1], now[1]) == NO_TIME:
            return False
        earlier = self.routine.earlier_move(feature, np.sign(gap), (now[1] - start[1]) // HOUR)
        return abs(gap) < self.parameters.margin * earlier

    @kernel
    def score(self, scale: int, kind: int, feature: int, in_episode: bool) -> float:
        """A gap, in limits. In an episode, only a sudden level far outside its range is another change."""
        reference, gap = self.reference, self.reference.gaps[kind, feature]
        side = ABOVE if gap > 0 else BELOW
        if not abs(gap) > reference.limits[scale, side, kind, feature] or self.point.stuck[feature]:
            return 0.0
        if in_episode and (kind != LEVEL or scale > EFFECT_SCALE):
            return 0.0
        limit = reference.limit(scale, kind, feature, side)
        if in_episode:
            ranges = reference.episode_range[scale, :, kind, feature]
            seen = max(ranges[side], 0.0)
            width = max(min(ranges[ABOVE] + ranges[BELOW], seen), 0.0)
            limit = self.parameters.overlap * limit + seen + (reference.margin - 1) * width
        return abs(gap) / limit

    @kernel
    def mark(self, episode: int, kind: int, feature: int) -> None:
        """A change is still there while it is part of the way to a limit, or a level is a spread away."""
        reference, episodes, mark = self.reference, self.episodes, np.inf
        sign = np.sign(reference.gaps[kind, feature])
        if sign * episodes.marks[episode, kind, feature] > 0:
            return
        for scale in range(1, len(reference.limits)):
            noisier = np.sqrt(max(window_length(scale) / episodes.period, 1.0))
            limit = reference.limit(scale, kind, feature, ABOVE if sign > 0 else BELOW)
            mark = min(mark, self.parameters.release * noisier * limit)
        if kind == LEVEL:  # In a very short period, three standard errors are more than a spread.
            mark = min(mark, episodes.spreads[episode, feature] * max(1.0, 3 / np.sqrt(episodes.period / 2)))
        episodes.marks[episode, kind, feature] = sign * mark

    @kernel
    def onset(self, scale: int, kind: int, row: int, feature: int) -> int:
        """The boundary at which a signal's change most likely began."""
        windows, reference, episodes = self.windows, self.reference, self.episodes
        usual, sign = reference.usual[kind, feature], np.sign(reference.gaps[kind, feature])
        earliest = max(windows.age - 2 * window_length(scale) - 2 * BLOCK, reference.start)
        if episodes.count > 0:
            usual = episodes.mean_less(episodes.count - 1, row, feature, 0.0, 0.0)
            earliest = max(earliest, episodes.opened[episodes.count - 1])
        latest = windows.age - reference.signals.shortest(kind) / BLOCK
        boundary, score = windows.likeliest_shift(earliest, latest, row, feature, usual, sign)
        return boundary if score > -np.inf else windows.age - window_length(scale)

    @kernel
    def open_after(self, offset: int, points: float) -> None:
        """Open an episode that no window has shown, and that began at most about this many points ago."""
        windows, reference, highest = self.windows, self.reference, PLAIN_SHIFT
        began = earliest = windows.nearest_boundary(windows.age - points, reference.start)
        for feature, usual in enumerate(reference.usual[LEVEL]):
            spread = np.sqrt(reference.variances[0, LEVEL, feature])
            for sign in (1.0, -1.0):
                boundary, score = windows.likeliest_shift(earliest, np.inf, RAW, feature, usual, sign)
                if score / spread > highest:
                    began, highest = boundary, score / spread
        self.episodes.open(offset, began, RAW, 0)

    @kernel
    def learn_relations(self) -> None:
        reference, signals = self.reference, self.reference.signals
        relations, levels, variances = signals.relations, signals.levels, reference.variances[0, LEVEL]
        if len(relations.totals) > 1 and (relations.points < YOUTH or self.windows.age % STRIDE == 0):
            if relations.choose_scales(levels, reference.usual[LEVEL], variances, signals.resolutions):
                for feature in range(len(levels)):
                    reference.forget(RELATION, feature)
            relations.learn(levels)

    @kernel
    def learn_windows(self) -> None:
        """At a block's end, learn the windows before the latest, which have passed their tests."""
        windows, reference, age = self.windows, self.reference, self.windows.age
        points = BLOCK if age - reference.start < YOUTH else BLOCK * STRIDE
        if (points == BLOCK or age % (BLOCK * STRIDE) == 0) and age - 2 * BLOCK >= reference.start:
            # Which single value is learned varies, so as not to lock on to a short cycle.
            sums, counts = windows.block(0, age % (STRIDE + 2))
            reference.learn_window(0, sums, counts, points)
            sums, counts = windows.block(1, age - 2 * BLOCK)
            reference.learn_window(1, sums, counts, points)
            if points == BLOCK:
                reference.learn_usual(sums, counts, BLOCK)
        for scale in range(EFFECT_SCALE, SCALES):
            length = window_length(scale)
            if age & (length - 1) == 0 and age - 2 * length >= reference.start:
                sums, counts = windows.block(scale, age - 2 * length)
                reference.learn_window(scale, sums, counts, length)
                if scale == EFFECT_SCALE and points > BLOCK:
                    reference.learn_usual(sums, counts, length)

    @kernel
    def revise_limits(self, learning: bool) -> None:
        """Ranges grow every LAG points. Once the reference is no longer young, limits follow less often."""
        reference, age = self.reference, self.windows.age
        due = self.episodes.count == 0 and (age - reference.start < YOUTH or age % (BLOCK * LAG) == 0)
        for scale in range(SCALES):
            points = max(window_length(scale), LAG)
            if age & (points - 1) == 0:
                reference.pass_on(scale, points, learning)
                if due:
                    reference.revise(scale)
        if due:
            reference.bound_spikes()
        if due and age % YOUTH == 0:
            self.correlation_time = reference.correlation_time()
