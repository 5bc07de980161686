"""Opens the drift state of snapshot format 1, which compared whole periods.

Its means and cells become the reference of the levels and the groups, and its open episode is kept. It knew
nothing that the other signals could start from.
"""

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.episodes import Episodes
from driftnest.core.drift.groups import BURN_IN, FIRST_SAMPLE, LEAST_MEMORY, LEAST_VARIANCE, NEVER, Groups
from driftnest.core.drift.kinds import BLOCK, LEVEL, RAW, SCALES
from driftnest.core.drift.references import References
from driftnest.core.drift.windows import Suffixes, Windows
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler

# Its signals were three for each feature, the mean first, and then blocks: one for strays, one for each cell.
SIGNALS_PER_FEATURE = 3
SHARE, MEANS = 0, 2  # places in a block. The means were followed by as many spreads.
RANGE = 3.5  # standard deviations, in place of a record of extremes
CHANGED = 3.0  # standard deviations of a period's mean
UNUSED = ("survey.", "evidence.", "calm", "news", "habit", "episode", "strength", "since_", "shown", "starts")


class Format1:
    def __init__(self, stored: StoredFields, scaler: Scaler, event_time: EventTimeTracker) -> None:
        self._stored, self._period, self._points = stored, event_time.period_length, event_time.points
        self._age = round(event_time.periods * self._period) + event_time.points
        self._width = int(self._take("survey.width"))
        self._gains, self._origins = scaler.gain[: self._width].copy(), scaler.origin[: self._width].copy()
        self.episodes = int(self._take("age") > 0)
        self.groups = (
            0 if self._take("evidence.restless") or self._width < 2 else int(self._take("survey.cells.count"))
        )

    @np.errstate(all="ignore")
    def fill(self, windows: Windows, episodes: Episodes, groups: Groups) -> None:
        """There must be room for `episodes` and `groups`."""
        means = self._origins + self._of_means("levels")[0] / self._gains
        variances = self._take("survey.features.usual_variance")[: self._width] / self._gains**2
        long_run = variances * np.maximum(self._of_means("inflations")[0], 1)
        windows.age = episodes.references.starts[0] = self._age  # No window from before now may be judged.
        episodes.references.sensitivity = float(self._take("evidence.sensitivity"))
        _seed(episodes.references, means, variances, long_run, self._of_means("lessons") * self._period)
        groups.redraw(self._age + FIRST_SAMPLE)
        if self.groups:
            self._fill_groups(groups)
        if self.episodes:
            self._fill_episode(episodes, means, np.sqrt(long_run / self._period))
        self._stored.drop(*(f"judge.{prefix}" for prefix in UNUSED))

    def _fill_groups(self, groups: Groups) -> None:
        width, count, size = self._width, self.groups, MEANS + 2 * self._width
        first = SIGNALS_PER_FEATURE * width + size
        levels, lessons = self._take("survey.signals.levels")[0], self._take("survey.signals.lessons")
        blocks = np.where(lessons > 0, levels, np.nan)[first : first + count * size].reshape(count, size)
        if np.isnan(blocks[:, SHARE]).any():  # The cells were new.
            return
        gains, means = self._gains * self._take("survey.cells.gain")[:width], blocks[:, MEANS : MEANS + width]
        groups.gains[:width] = np.where((gains > 0) & np.isfinite(means).all(axis=0), gains, np.nan)
        groups.origins[:width] = np.nan_to_num(
            self._origins - self._take("survey.cells.offset")[:width] / gains
        )
        groups.means[:, :width], groups.shares[:], groups.members[:] = (
            np.nan_to_num(means),
            blocks[:, SHARE],
            LEAST_MEMORY,
        )
        groups.variances[:, :width] = np.maximum(
            self._take("survey.census.usual")[:count, 0, :width], LEAST_VARIANCE
        )
        groups.owners[:, 0] = self._take("survey.owners")[:count]
        groups.count, groups.points, groups.next_draw = count, BURN_IN, NEVER

    def _fill_episode(self, episodes: Episodes, means: F64, errors: F64) -> None:
        periods, width = int(self._take("age")), self._width
        known = self._of_means("weights")[:periods] > 0
        values = np.where(known, self._origins + self._of_means("values")[:periods] / self._gains, 0)
        sums, counts = np.zeros((2, 1, *episodes.fired.shape[1:]))
        sums[0, : LEVEL + 1, :width] = self._period * values.sum(axis=0)
        counts[0, : LEVEL + 1, :width] = self._period * known.sum(axis=0)
        since = np.array([[self._stored.take("judge.since_offset"), self._stored.take("judge.since_time")]])
        length = np.array([round(periods * self._period) + self._points])
        episodes.open(
            int(self._stored.take("judge.episode")), self._age, Suffixes(length, since, sums, counts)
        )
        episodes.references.starts[1] = self._age
        scores = np.nan_to_num((values.sum(axis=0) / known.sum(axis=0) - means) / errors)
        changed = abs(scores) >= min(CHANGED, abs(scores).max(initial=0))
        episodes.fired[0, LEVEL, :width] = changed * np.sign(scores) * max(episodes.began[0], 1)

    def _take(self, name: str) -> F64:
        return self._stored.take(f"judge.{name}").astype(np.float64)

    def _of_means(self, name: str) -> F64:
        return self._take(f"survey.signals.{name}")[
            ..., : SIGNALS_PER_FEATURE * self._width : SIGNALS_PER_FEATURE
        ]


def _seed(references: References, *statistics: F64) -> None:
    """A mean of n points varies by no more than one point does, nor by more than `long_run` / n."""
    features = np.flatnonzero(np.isfinite(statistics).all(axis=0) & (statistics[-1] > 0))
    (means, variances, long_run, points), signals = (
        (each[features] for each in statistics),
        references.signals,
    )
    signals.means[features], signals.variances[features], signals.counts[features] = means, variances, points
    signals.previous[features], signals.reaches[features] = (
        means,
        references.parameters.spike * np.sqrt(variances),
    )
    for scale in range(SCALES):
        at, length = (0, scale, LEVEL if scale else RAW, features), BLOCK**scale
        variance = np.minimum(variances, long_run / length)
        references.counts[at], references.filled[at] = np.ceil(points / max(length, BLOCK)), length
        references.means[at] = references.latest[at] = means
        references.variances[at], references.jumps[at] = variance, 2 * variance
        references.highest[at], references.lowest[at] = (
            means + side * RANGE * np.sqrt(variance) for side in (1, -1)
        )
