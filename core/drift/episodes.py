"""The open episodes, oldest first. Each is checked twice a period, until it has a verdict.

Episode n is a departure from reference n. Its change is still there if a window of it passes a limit
again, or if a signal that has passed one is, over the half period, at least part of the way to it.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I64, State, array, kernel, link
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import LEVEL, RAW, SCALES
from driftnest.core.drift.parameters import DriftParameters
from driftnest.core.drift.references import References
from driftnest.core.drift.signals import Signals
from driftnest.core.drift.windows import Suffixes, copy, window_length
from driftnest.core.interface.stage import CALM, SUSTAINED, TEMPORARY

MOST_OPEN = 3
LASTING = 3  # periods
# Tallies: since the change began, the same until it was clearest, this half period, and the one before.
WHOLE, HEIGHT, LATEST, PREVIOUS = range(4)


class Episodes(State):
    AXES = {"episode": 0}

    count: int = 0
    period: float = 250.0  # in points
    ids: I64 = array("episode")  # the offset that opened it
    since: I64 = array("episode", 2)  # an offset and a time
    began: I64 = array("episode")  # these three are ages
    opened: I64 = array("episode")
    checked: I64 = array("episode")
    streaks: I64 = array("episode")  # checks in a row at which it was there (+) or not (-)
    verdicts: I64 = array("episode", fill=CALM)  # one that Python has yet to tell
    sums: F64 = array("episode", 4, "kind", "feature")
    counts: F64 = array("episode", 4, "kind", "feature")
    # The age at which a signal first passed a reference's limit, negated for the lower one.
    fired: I64 = array("reference", "kind", "feature")
    fired_last: I64 = array("reference")  # the latest age at which any did, in a short window
    references: References = link()
    signals: Signals = link()
    parameters: DriftParameters = link()

    @kernel
    def tally(self, episode: int, sums: F64, counts: F32) -> None:
        for part in (WHOLE, LATEST):
            total_sums, total_counts = flat(self.sums[episode, part]), flat(self.counts[episode, part])
            for signal in range(len(sums)):
                total_sums[signal] += sums[signal]
                total_counts[signal] += counts[signal]

    @kernel
    def is_due(self, episode: int, age: int) -> bool:
        """Checks fall on half periods from the change's start, but never just after the last one."""
        half, began, checked = self.period / 2, self.began[episode], self.checked[episode]
        return age - checked >= half / 2 and (age - began) // half > (checked + half / 2 - 1 - began) // half

    @kernel
    def check(self, episode: int, age: int, groups_hold: bool) -> bool:
        """Close the half period, and give a verdict if one is due. True if the change is at its clearest."""
        there = groups_hold or self.fired_last[episode] > self.checked[episode] or self.holds(episode)
        streak = self.streaks[episode]
        self.streaks[episode] = streak = max(streak, 0) + 1 if there else min(streak, 0) - 1
        periods = (age - self.began[episode]) / self.period
        if streak <= -2:
            self.verdicts[episode] = TEMPORARY
        elif there and periods >= (LASTING if streak >= 2 else LASTING + 1):
            self.verdicts[episode] = SUSTAINED
        else:
            self.move_tally(episode, LATEST, PREVIOUS)
            self.clear_tally(episode, LATEST)
        self.checked[episode] = age
        return there and self.note_height(episode, groups_hold)

    @kernel
    def holds(self, episode: int) -> bool:
        references, fired = self.references, self.fired[episode]
        for fired_kind in range(len(fired)):
            kind = LEVEL if fired_kind == RAW else fired_kind
            for feature in range(fired.shape[1]):
                side, count = np.sign(fired[fired_kind, feature]), self.counts[episode, LATEST, kind, feature]
                if side == 0 or count == 0:
                    continue
                limits, needed = references.above if side > 0 else references.below, np.inf
                for scale in range(1, SCALES):
                    noisier = np.sqrt(max(window_length(scale) / self.period, 1.0))
                    needed = min(
                        needed, self.parameters.release * noisier * limits[episode, scale, kind, feature]
                    )
                if kind == LEVEL:  # However it wanders, a level that is far off is not back.
                    far = np.sqrt(references.variances[episode, 0, RAW, feature] * max(1.0, 9 / count))
                    needed = min(needed, max(far, self.signals.least_change(kind, feature, count), 1e-300))
                if side * self.gap(episode, LATEST, kind, feature) > needed:
                    return True
        return False

    @kernel
    def gap(self, episode: int, part: int, kind: int, feature: int) -> float:
        """A tally's mean, less the reference's."""
        at = (episode, part, kind, feature)
        return self.sums[at] / self.counts[at] - self.references.centre(episode, kind, feature)

    @kernel
    def note_height(self, episode: int, anyway: bool) -> bool:
        """Keep the tally so far if it shows the first signal that fired more clearly than before."""
        clearer, first, fired = False, np.inf, self.fired[episode]
        for kind in range(len(fired)):
            for feature in range(fired.shape[1]):
                if 0 < abs(fired[kind, feature]) < first:
                    first = abs(fired[kind, feature])
                    clearer = self.clarity(episode, WHOLE, kind, feature) > self.clarity(
                        episode, HEIGHT, kind, feature
                    )
        if anyway or clearer:
            self.move_tally(episode, WHOLE, HEIGHT)
        return anyway or clearer

    @kernel
    def clarity(self, episode: int, part: int, kind: int, feature: int) -> float:
        return abs(self.gap(episode, part, kind, feature)) * np.sqrt(
            self.counts[episode, part, kind, feature]
        )

    @kernel
    def move_tally(self, episode: int, source: int, target: int) -> None:
        copy(flat(self.sums[episode, source]), flat(self.sums[episode, target]))
        copy(flat(self.counts[episode, source]), flat(self.counts[episode, target]))

    @kernel
    def clear_tally(self, episode: int, part: int) -> None:
        flat(self.sums[episode, part])[:] = 0
        flat(self.counts[episode, part])[:] = 0

    def latest_means(self, episode: int) -> F64:
        """Over the last period, by kind and feature."""
        counts = self.counts[episode, LATEST:].sum(axis=0)
        return self.sums[episode, LATEST:].sum(axis=0) / np.where(counts > 0, counts, np.nan)

    def open(self, offset: int, age: int, run: Suffixes) -> int:
        """Start an episode with the last of `run` as its points so far. There must be room for it."""
        episode = self.count
        self.count += 1
        self.ids[episode], self.since[episode] = offset, run.starts[-1]
        self.began[episode], self.opened[episode], self.checked[episode] = age - run.lengths[-1], age, age
        self.sums[episode], self.counts[episode] = 0, 0
        self.sums[episode, :LATEST], self.counts[episode, :LATEST] = run.sums[-1], run.counts[-1]
        self.references.starts[episode + 1] = self.began[episode]
        if episode > 0:  # What began with this episode is no part of the one before.
            earlier = self.fired[episode - 1]
            earlier[abs(earlier) > self.began[episode]] = 0
        return episode

    def close(self, episode: int) -> None:
        self.references.drop(episode + 1)
        for name in self.header.arrays:
            values = getattr(self, name)
            values[episode:-1], values[-1] = values[episode + 1 :], 0
        self.count -= 1
