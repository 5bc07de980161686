"""Tests each window of each signal against the references, and teaches them the window before it."""

import numpy as np

from driftnest.core.compiled import F32, F64, State, kernel, link, yield_to_python
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.episodes import MOST_OPEN, Episodes
from driftnest.core.drift.kinds import ALL_KINDS, BLOCK, CALENDAR, CYCLE, LEVEL, RAW, RELATION, SCALES, STEP
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.references import EFFECT_SCALE, References
from driftnest.core.drift.signals import Signals
from driftnest.core.drift.windows import KEPT, Suffixes, Windows, window_length

SETTLING = 250  # points, or a period if that is shorter, in which whatever follows a change is part of it
REVISION = 64  # points between revisions of the limits of short windows


class WindowTests(State):
    active: bool = True  # False while the UIClust paper's rule decides
    # The window that is farthest beyond the last reference, until Python opens its episode.
    score: float = 0.0  # signed, in limits; 0 if there is none
    mean: float = 0.0
    scale: int = 0
    kind: int = 0
    feature: int = 0
    signals: Signals = link()
    windows: Windows = link()
    references: References = link()
    episodes: Episodes = link()
    parameters: DriftParameters = link()

    @kernel
    def observe(self, sums: F64, counts: F32) -> None:
        """Given the signals of the point that has just been added to the windows."""
        self.test(0, sums, counts)
        if self.score == 0:
            self.extend(0, sums, counts)
        if self.windows.age % BLOCK == 0:
            self.end_block(sums, counts)

    @kernel
    def end_block(self, point_sums: F64, point_counts: F32) -> None:
        """A window moves on by a quarter of its length, but the shortest by all of it."""
        windows, age, last = self.windows, self.windows.age, 2
        sums, counts = windows.total_sums, windows.total_counts
        while last + 1 < SCALES and age % window_length(last) == 0:
            last += 1
        for scale in range(1, last + 1):
            windows.total(scale, 0)
            if scale == 1:
                self.relate(sums, counts, point_sums, point_counts)
            if scale < SCALES - 1 and age % window_length(scale) == 0:
                windows.keep_total(scale)
            self.test(scale, sums, counts)
        if self.score == 0:
            self.learn_point()
            for scale in range(1, last + 1):
                self.learn_window(scale)

    @kernel
    def relate(self, sums: F64, counts: F32, point_sums: F64, point_counts: F32) -> None:
        """Add a block's relations. Its last point carries them into tallies, with nothing cut off."""
        relations = self.signals.relations
        relations.residuals(
            sums[LEVEL], counts[LEVEL], sums[RELATION], counts[RELATION], self.episodes.count == 0
        )
        for feature in range(sums.shape[1]):
            point_counts[RELATION, feature] = count = counts[RELATION, feature]
            point_sums[RELATION, feature] = count * relations.latest[feature] * relations.deviations[feature]

    @kernel
    def reach(self, scale: int, sums: F64) -> int:
        """How many signals, from the first, hold all that are judged at a scale."""
        return sums.size if scale >= EFFECT_SCALE or len(sums) == ALL_KINDS else (scale + 1) * sums.shape[1]

    @kernel
    def test(self, scale: int, sums: F64, counts: F32) -> None:
        references, first, stop = (
            self.references,
            self.windows.age - window_length(scale),
            self.reach(scale, sums),
        )
        for reference in range(min(self.episodes.count + 1, MOST_OPEN) if self.active else 0):
            if first >= references.starts[reference] and references.any_beyond(
                reference, scale, flat(sums)[:stop], flat(counts)
            ):
                for kind in range(len(sums)):
                    for feature in range(sums.shape[1]):
                        self.weigh(
                            reference, scale, kind, feature, sums[kind, feature], counts[kind, feature]
                        )

    @kernel
    def weigh(self, reference: int, scale: int, kind: int, feature: int, total: float, count: float) -> None:
        """A window beyond the last reference raises an alarm. Beyond another, it feeds that one's episode."""
        episodes, age, at = self.episodes, self.windows.age, (reference, kind, feature)
        score = self.references.score(reference, scale, kind, feature, total, count)
        if not abs(score) > 1 or (reference < episodes.count - 1 and episodes.fired[at] == 0):
            return
        if reference == episodes.count:
            if reference > 0 and not (kind == LEVEL and self.is_another_change(scale, feature, total, count)):
                return
            if abs(score) > abs(self.score):
                self.score, self.mean, self.scale, self.kind, self.feature = (
                    score,
                    total / count,
                    scale,
                    kind,
                    feature,
                )
                yield_to_python(self)
        if episodes.fired[at] == 0 or (episodes.fired[at] > 0) != (score > 0):
            episodes.fired[at] = age if score > 0 else -age
        if 2 * window_length(scale) <= episodes.period:
            episodes.fired_last[reference] = age

    @kernel
    def is_another_change(self, scale: int, feature: int, total: float, count: float) -> bool:
        """Whether a level is far above, or far below, the normal one and those of all open episodes."""
        episodes, lowest, highest = self.episodes, np.inf, -np.inf
        for reference in range(episodes.count + 1):
            score = self.references.score(reference, scale, LEVEL, feature, total, count)
            lowest, highest = min(lowest, score), max(highest, score)
        settled = self.windows.age - episodes.opened[episodes.count - 1] > min(SETTLING, episodes.period)
        return settled and max(lowest, -highest) > self.parameters.overlap

    @kernel
    def extend(self, scale: int, sums: F64, counts: F32) -> None:
        self.references.extend(
            self.episodes.count, scale, flat(sums)[: self.reach(scale, sums)], flat(counts)
        )

    @kernel
    def learn_point(self) -> None:
        """Learn one of the last block's points. Which one varies, so as not to lock on to a short cycle."""
        windows, references, last = self.windows, self.references, self.episodes.count
        place = (windows.age - 1 - windows.age // BLOCK % 7 % BLOCK) % KEPT
        sums, counts = windows.sums[0, place], windows.counts[0, place]
        references.learn(last, 0, RAW, sums[LEVEL], counts[LEVEL])
        if len(sums) == ALL_KINDS:
            references.learn(last, 0, CALENDAR, sums[CALENDAR], counts[CALENDAR])
        self.revise(0, BLOCK)

    @kernel
    def learn_window(self, scale: int) -> None:
        """Learning lags by a window, so that a change is tested before it can widen its own limits."""
        windows, references, last = self.windows, self.references, self.episodes.count
        length = window_length(scale)
        if windows.age - 2 * length < references.starts[last]:
            return
        sums, counts = windows.earlier(scale)
        self.extend(scale, sums, counts)
        if windows.age % length == 0:
            for kind in range(LEVEL, len(sums)):
                if scale >= EFFECT_SCALE or references.is_judged(scale, kind):
                    references.learn(last, scale, kind, sums[kind], counts[kind])
            self.revise(scale, length)

    @kernel
    def revise(self, scale: int, points: int) -> None:
        """Limits change quickly only while a reference is young."""
        last, age = self.episodes.count, self.windows.age
        if age - self.references.starts[last] < BLOCK * REVISION:
            self.references.revise(last, scale, points)
        elif age % REVISION == 0:
            self.references.revise(last, scale, max(points, REVISION))

    def onset(self, longest: int) -> Suffixes:
        """Runs of the latest points, of which the last starts where the alarming change most likely began.

        The likelihood of a shift in the mean of the last n values grows with their sum squared, over n.
        """
        runs = self.windows.suffixes(min(2 * BLOCK**self.scale + KEPT, longest))
        last, feature = self.episodes.count, self.feature
        level_fired = self.episodes.fired[last, LEVEL, feature]
        # The values themselves show a sudden change best: its first is cut off in the other signals.
        kind, side = (
            (RAW, level_fired) if level_fired and self.scale <= EFFECT_SCALE else (self.kind, self.score)
        )
        sums, counts = runs.sums[:, kind, feature], runs.counts[:, kind, feature]
        usual = np.nan_to_num(self.references.centres(last)[kind, feature])
        likely = np.sign(side) * (sums - counts * usual) / np.sqrt(np.maximum(counts, 1))
        shortest = {STEP: KEPT, CYCLE: 2 * self.signals.calendar.points_per_day}.get(kind, 1)
        unfit = runs.lengths % BLOCK != 0 if kind == RELATION else runs.lengths < shortest
        likely[:-1][unfit[:-1]] = -np.inf
        return runs.until(int(likely.argmax()))

    def clear_alarm(self) -> None:
        """Once its episode is open. No window that the new reference learns need hold so short a change."""
        ends = self.references.highest if self.score > 0 else self.references.lowest
        ends[self.episodes.count, self.scale, self.kind, self.feature], self.score = self.mean, 0.0
