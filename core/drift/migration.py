"""Opens the drift state of snapshot format 1, which compared whole periods.

Its means and cells become the reference of the levels and the groups, and its open episode is kept. It knew
nothing that the other signals could start from.
"""

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.drift.episodes import HEIGHT, WHOLE, Episodes
from driftnest.core.drift.groups import BATCH, BURN_IN, LEAST_MEMORY, LEAST_SPREAD, NEVER, Groups
from driftnest.core.drift.kinds import BLOCK, LEVEL, RAW, SCALES
from driftnest.core.drift.reference import TINY, Reference
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.event_time import EventTimeTracker
from driftnest.core.preprocess.scaling import Scaler

# Its signals were three for each feature, the mean first, and then blocks: one for strays, one for each cell.
SIGNALS_PER_FEATURE = 3
SHARE, MEANS = 0, 2  # places in a block. The means were followed by as many spreads.
CHANGED = 3.0  # standard deviations of a period's mean
UNUSED = ("survey.", "evidence.", "calm", "news", "habit", "episode", "strength", "since_", "shown", "starts")


class Format1:
    def __init__(self, stored: StoredFields, scaler: Scaler, event_time: EventTimeTracker) -> None:
        self._stored, self._period, self._points = stored, event_time.period_length, event_time.points
        self.age = round(event_time.periods * self._period) + event_time.points
        self._width = int(self._take("survey.width"))
        self._gains, self._origins = scaler.gain[: self._width].copy(), scaler.origin[: self._width].copy()
        self.has_episode = bool(self._take("age") > 0)
        watched = self._width > 1 and not self._take("evidence.restless")
        self.groups = int(self._take("survey.cells.count")) * watched

    @np.errstate(all="ignore")
    def fill(self, episodes: Episodes, groups: Groups) -> None:
        """There must be room for the episode and the groups."""
        reference = episodes.reference
        reference.start = self.age
        reference.configure(float(self._take("evidence.sensitivity")))
        errors = self._fill_reference(reference)
        groups.redraw(self.age)
        if self.groups:
            self._fill_groups(groups)
        if self.has_episode:
            self._fill_episode(episodes, errors)
        self._stored.drop(*(f"judge.{prefix}" for prefix in UNUSED))

    def _fill_reference(self, reference: Reference) -> F64:
        """Gives the standard errors of a period's means."""
        means, points = self._in_user_units("levels")[0], self._of_means("lessons") * self._period
        variances = self._take("survey.features.usual_variance")[: self._width] / self._gains**2
        long_run = variances * np.maximum(self._of_means("inflations")[0], 1)
        known = np.flatnonzero(np.isfinite(means + long_run) & (points > 0))
        reference.usual[LEVEL, known], reference.points[LEVEL, known] = means[known], points[known]
        reference.presence[LEVEL, known] = 1
        for scale in range(SCALES):
            # A mean of n points varies by no more than one point does, nor by more than `long_run` / n.
            at, variance = (scale, LEVEL, known), np.minimum(variances, long_run / BLOCK**scale)[known]
            reference.counts[at] = np.ceil(points[known] / BLOCK ** max(scale, 1))
            reference.variances[at], reference.jumps[at] = variance, 2 * variance
        return np.sqrt(long_run / self._period)

    def _fill_groups(self, groups: Groups) -> None:
        width, count, size = self._width, self.groups, MEANS + 2 * self._width
        first = SIGNALS_PER_FEATURE * width + size
        levels, lessons = self._take("survey.signals.levels")[0], self._take("survey.signals.lessons")
        blocks = np.where(lessons > 0, levels, np.nan)[first : first + count * size].reshape(count, size)
        if np.isnan(blocks[:, SHARE]).any():  # The cells were new.
            return
        gains, means = self._gains * self._take("survey.cells.gain")[:width], blocks[:, MEANS : MEANS + width]
        spreads = np.sqrt(self._take("survey.census.usual")[:count, 0, :width])
        groups.gains[:width] = np.where((gains > 0) & np.isfinite(means).all(axis=0), gains, np.nan)
        groups.origins[:width] = self._origins - self._take("survey.cells.offset")[:width] / gains
        groups.means[:, :width], groups.spreads[:, :width] = (
            np.nan_to_num(means),
            np.fmax(spreads, LEAST_SPREAD),
        )
        groups.anchors[:] = groups.means
        groups.shares[:], groups.members[:] = blocks[:, SHARE], LEAST_MEMORY
        groups.owners[:, 0] = self._take("survey.owners")[:count]
        groups.count, groups.points, groups.next_draw = count, BURN_IN - BATCH, NEVER

    def _fill_episode(self, episodes: Episodes, errors: F64) -> None:
        periods, width, reference = int(self._take("age")), self._width, episodes.reference
        known, usual = self._of_means("weights")[:periods] > 0, reference.usual[LEVEL, :width]
        sums, counts = (
            np.where(known, self._in_user_units("values")[:periods], 0).sum(axis=0),
            known.sum(axis=0),
        )
        for tally in (WHOLE, HEIGHT):
            episodes.sums[0, tally, [LEVEL, RAW], :width] = self._period * sums
            episodes.counts[0, tally, [LEVEL, RAW], :width] = self._period * counts
        gaps = np.nan_to_num(sums / counts - usual)
        scores = np.nan_to_num(abs(gaps) / errors)
        episodes.marks[0, LEVEL, :width] = (scores >= min(CHANGED, scores.max())) * gaps / 2
        episodes.usual[0], episodes.leads[0] = np.nan, (RAW, scores.argmax())
        episodes.usual[0, [LEVEL, RAW], :width] = usual
        episodes.spreads[0] = np.maximum(np.sqrt(reference.variances[0, LEVEL]), TINY)
        episodes.count, episodes.ids[0] = 1, self._stored.take("judge.episode")
        episodes.since[0] = self._stored.take("judge.since_offset"), self._stored.take("judge.since_time")
        episodes.began[0], episodes.opened[0] = (
            self.age - round(periods * self._period) - self._points,
            self.age,
        )
        episodes.due[0] = self.age + self._period / 2

    def _take(self, name: str) -> F64:
        return self._stored.take(f"judge.{name}").astype(np.float64)

    def _of_means(self, name: str) -> F64:
        return self._take(f"survey.signals.{name}")[..., ::SIGNALS_PER_FEATURE][..., : self._width]

    def _in_user_units(self, name: str) -> F64:
        return self._origins + self._of_means(name) / self._gains
