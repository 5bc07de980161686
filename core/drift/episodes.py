"""The open episodes, oldest first. Each is checked twice a period, until it has a verdict.

The first episode is a departure from the reference, and a later one from the episode before it.
"""

import numpy as np

from driftnest.core.compiled import F32, F64, I64, U8, State, array, kernel, link, reserve, yield_to_python
from driftnest.core.compiled.vectors import flat
from driftnest.core.drift.kinds import BLOCK, LEVEL, RAW
from driftnest.core.drift.reference import ABOVE, BELOW, EFFECT_SCALE, TINY, Reference
from driftnest.core.drift.windows import Windows
from driftnest.core.interface.stage import CALM, SUSPECTED, SUSTAINED, TEMPORARY

MOST_OPEN = 4
LASTING = 3  # periods
WHOLE, HEIGHT, LATEST = range(3)  # tallies: since the change began, until it was clearest, this half period


class Episodes(State):
    AXES = {"episode": 1}

    count: int = 0
    period: float = 250.0  # in points
    has_news: bool = False
    next_id: int = 0
    beyond_again: bool = False  # whether a short window has passed a limit since the first one's last check
    news: I64 = array("episode", fill=CALM)  # what Python has yet to tell
    ids: I64 = array("episode")  # the offset that opened it, or the next number that is free
    since: I64 = array("episode", 2)  # the offset and time at which it began
    began: I64 = array("episode")  # these three are ages
    opened: I64 = array("episode")
    due: I64 = array("episode")
    streaks: I64 = array("episode")  # checks in a row at which its change was there (+) or not (-)
    held: U8 = array("episode")  # 1 if it is sustained, but a frozen reference cannot take it as normal
    leads: I64 = array("episode", 2)  # the row and feature that opened it
    usual: F64 = array("episode", "row", "feature")  # what it is a departure from
    spreads: F64 = array("episode", "feature")  # the standard deviations of single values before it
    # For each signal that has passed a limit, the signed gap beyond which its change is still there; else 0.
    marks: F64 = array("episode", "kind", "feature")
    sums: F64 = array("episode", 3, "row", "feature")
    counts: F64 = array("episode", 3, "row", "feature")
    windows: Windows = link()
    reference: Reference = link()

    @kernel
    def open(self, offset: int, began: int, lead_row: int, lead_feature: int) -> None:
        episode, windows, reference = self.count, self.windows, self.reference
        self.count += 1
        reserve(self, "episode", min(self.count + 1, MOST_OPEN))
        self.ids[episode] = max(offset, self.next_id)  # Many points can share a record, and so an offset.
        self.next_id, self.began[episode], self.opened[episode] = self.ids[episode] + 1, began, windows.age
        start = windows.start_of(began)
        self.since[episode, 0], self.since[episode, 1] = start[0], start[1]
        self.leads[episode, 0], self.leads[episode, 1] = lead_row, lead_feature
        sums, counts = self.sums[episode], self.counts[episode]
        for feature in range(sums.shape[2]):
            for row in range(RAW, len(reference.usual)):
                total, count = windows.since(began, row, feature)
                sums[WHOLE, row, feature] = sums[HEIGHT, row, feature] = total
                counts[WHOLE, row, feature] = counts[HEIGHT, row, feature] = count
                self.usual[episode, row, feature] = reference.usual[max(row, LEVEL), feature]
                if episode > 0:
                    self.usual[episode, row, feature] = self.mean_less(
                        episode - 1, row, feature, total, count
                    )
            level = reference.usual[LEVEL, feature]
            least = reference.signals.least_change(LEVEL, feature, self.period / 2, level)
            self.spreads[episode, feature] = max(np.sqrt(reference.variances[0, LEVEL, feature]), least, TINY)
        if episode == 0:
            reference.begin_episode()
        self.schedule(episode)
        self.announce(episode, SUSPECTED)

    @kernel
    def schedule(self, episode: int) -> None:
        """Checks fall on half periods from the change's start, but never just after the last one."""
        half, began = self.period / 2, self.began[episode]
        self.due[episode] = np.ceil(began + half * np.ceil((self.windows.age - began) / half + 0.5))

    @kernel
    def tally(self, sums: F64, counts: F32) -> None:
        """Add a point to each episode."""
        for episode in range(self.count):
            add(self.sums[episode, LATEST], sums)
            add(self.counts[episode, LATEST], counts)

    @kernel
    def check(self, episode: int, shown: bool) -> bool:
        """Close the half period, and give a verdict if one is due. True if the change is at its clearest.

        `shown` is whether something other than the windows shows that the change is still there.
        """
        there = shown or (episode == 0 and self.beyond_again) or self.holds(episode)
        streak = self.streaks[episode]
        self.beyond_again &= episode > 0
        self.streaks[episode] = streak = max(streak, 0) + 1 if there else min(streak, 0) - 1
        periods = (self.windows.age - self.began[episode]) / self.period
        steady = streak >= 2 and not self.has_just_gone(episode)
        lasted = periods >= (LASTING if steady else LASTING + 1) and not self.held[episode]
        verdict = TEMPORARY if streak <= -2 else SUSTAINED if there and lasted else CALM
        self.schedule(episode)
        return self.close_stretch(episode, there, shown, verdict)

    @kernel
    def close_stretch(self, episode: int, there: bool, shown: bool, verdict: int) -> bool:
        """Add the latest tally to the whole. A verdict needs it for its wording, so it then stays."""
        sums, counts = self.sums[episode], self.counts[episode]
        add(sums[WHOLE], sums[LATEST])
        add(counts[WHOLE], counts[LATEST])
        clearest = shown or (there and self.clarity(episode, WHOLE) > self.clarity(episode, HEIGHT))
        if clearest:
            flat(sums[HEIGHT])[:] = flat(counts[HEIGHT])[:] = 0
            add(sums[HEIGHT], sums[WHOLE])
            add(counts[HEIGHT], counts[WHOLE])
        if verdict == CALM:
            flat(sums[LATEST])[:] = flat(counts[LATEST])[:] = 0
        else:
            self.announce(episode, verdict)
        return clearest

    @kernel
    def holds(self, episode: int) -> bool:
        marks = self.marks[episode]
        for kind in range(len(marks)):
            for feature in range(marks.shape[1]):
                gap = self.mean(episode, LATEST, kind, feature) - self.usual[episode, kind, feature]
                if marks[kind, feature] != 0 and gap / marks[kind, feature] > 1:
                    return True
        return False

    @kernel
    def has_just_gone(self, episode: int) -> bool:
        """Whether the level that opened it has clearly gone most of the way back in the last few points."""
        feature, boundary = self.leads[episode, 1], self.windows.boundary(2 * BLOCK - 1)
        mark = self.marks[episode, LEVEL, feature]
        if mark == 0 or boundary < self.began[episode]:
            return False
        total, count = self.windows.since(boundary, LEVEL, feature)
        usual, mean = self.usual[episode, LEVEL, feature], self.mean(episode, WHOLE, LEVEL, feature)
        back = np.sign(mark) * (mean - total / count)
        limit = self.reference.limit(EFFECT_SCALE, LEVEL, feature, BELOW if mark > 0 else ABOVE)
        return back > max(limit, abs(mean - usual) / 2)

    @kernel
    def mean(self, episode: int, tally: int, row: int, feature: int) -> float:
        return self.sums[episode, tally, row, feature] / self.counts[episode, tally, row, feature]

    @kernel
    def mean_less(self, episode: int, row: int, feature: int, total: float, count: float) -> float:
        """An episode's mean until now, without the values of that total and count."""
        sums, counts = self.sums[episode, :, row, feature], self.counts[episode, :, row, feature]
        return (sums[WHOLE] + sums[LATEST] - total) / (counts[WHOLE] + counts[LATEST] - count)

    @kernel
    def clarity(self, episode: int, tally: int) -> float:
        """How clearly a tally shows the change in the signal that opened the episode."""
        row, feature = self.leads[episode, 0], self.leads[episode, 1]
        gap = self.mean(episode, tally, row, feature) - self.usual[episode, row, feature]
        return abs(gap) * np.sqrt(self.counts[episode, tally, row, feature])

    @kernel
    def announce(self, episode: int, news: int) -> None:
        self.news[episode], self.has_news = news, True
        yield_to_python(self)

    @np.errstate(invalid="ignore")
    def means(self, episode: int) -> F64:
        """Since it began, by kind and feature."""
        return self.sums[episode, WHOLE, :RAW] / self.counts[episode, WHOLE, :RAW]

    def hold(self, episode: int) -> None:
        """Keep a sustained episode open, until its change goes."""
        self.held[episode] = 1
        self.sums[episode, LATEST] = self.counts[episode, LATEST] = 0

    def remove(self, episode: int) -> None:
        """The later ones move up. The room is kept."""
        self.count = count = self.count - 1
        for name in self.header.arrays if episode < count else ():
            rows = getattr(self, name)
            rows[episode:count] = rows[episode + 1 : count + 1]
        self.news[count] = self.streaks[count] = self.held[count] = CALM
        self.marks[count] = self.sums[count] = self.counts[count] = 0


@kernel
def add(total: F64, part: F32 | F64) -> None:
    totals, parts = flat(total), flat(part)
    for index in range(len(totals)):
        totals[index] += parts[index]
