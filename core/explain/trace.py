"""A bounded record of the stream itself, for reports: each feature's mean over time, and the silences."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster.registry import rescale_rows
from driftnest.core.compiled import F32, I32, I64, array, kernel, link, reserve
from driftnest.core.explain.history import History
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.stage import Stage
from driftnest.core.preprocess.watermark import Watermark
from driftnest.core.settings import ModelSettings

# A step's first point, and the ends of the longest span between two of its points.
OFFSET, TIME, SILENT_FROM, SILENT_TO = range(4)
LEAST_STEPS, MOST_STEPS, MOST_VALUES = 96, 1536, 2**15
LEAST_STRIDE = 4  # so that a report does not hold the user's rows


class Trace(Stage):
    """A step is the mean of `stride` points. When steps run out, neighbours join and the stride doubles.

    Steps are finer than the history's bins, which cannot be shorter than a period.
    """

    AXES = {"step": LEAST_STEPS}

    most_steps: int = LEAST_STEPS
    stride: int = LEAST_STRIDE
    length: int = 0  # steps that have begun
    points: int = 0  # in the last step, or 0 if it is full
    steps: I64 = array("step", 4)
    means: F32 = array("step", "feature", fill=np.nan)  # scaled
    present: I32 = array("feature")  # values in the last step
    watermark: Watermark
    history: History = link()

    def configure(self, settings: ModelSettings, names: Sequence[str]) -> None:
        room = 0 if self.history.brief else min(MOST_STEPS, MOST_VALUES // len(names))
        while 2 * self.most_steps <= room:
            self.most_steps *= 2

    def restart_stream(self) -> None:
        self.stride, self.length, self.points = LEAST_STRIDE, 0, 0
        self.watermark.restart()

    @kernel
    def learn(self) -> None:
        row, present = self.point.row, self.present
        if not self.point.scaled:
            return
        if self.points == 0:
            self.begin_step()
        if self.point.time != NO_TIME:
            self.follow_time()
        means = self.means[self.length - 1]
        for feature in range(len(row)):
            value, count = row[feature], present[feature] + np.int32(1)
            mean = means[feature] + (value - means[feature]) / np.float32(count) if count > 1 else value
            if not np.isnan(value):
                means[feature], present[feature] = mean, count
        self.points = self.points + 1 if self.points + 1 < self.stride else 0

    @kernel
    def follow_time(self) -> None:
        watermark, step = self.watermark, self.steps[self.length - 1]
        start = watermark.newest
        silence = watermark.advance(self.point.time)
        if silence > 0:
            watermark.learn_step(silence)
        if silence > step[SILENT_TO] - step[SILENT_FROM]:
            step[SILENT_FROM], step[SILENT_TO] = start, watermark.newest

    @kernel
    def begin_step(self) -> None:
        if self.length == len(self.steps):
            self.join_neighbours()
        step = self.steps[self.length]
        step[OFFSET], step[TIME] = self.point.offset, self.point.time
        step[SILENT_FROM] = step[SILENT_TO] = 0
        self.means[self.length] = np.nan
        self.present[:] = 0
        self.length += 1
        reserve(self, "step", min(self.length + 1, self.most_steps))

    @kernel
    def join_neighbours(self) -> None:
        steps, means = self.steps, self.means
        self.length //= 2
        self.stride *= 2
        for at in range(self.length):
            joined, first, second = steps[at], steps[2 * at], steps[2 * at + 1]
            is_longer = second[SILENT_TO] - second[SILENT_FROM] > first[SILENT_TO] - first[SILENT_FROM]
            silent = second if is_longer else first
            joined[OFFSET], joined[TIME] = first[OFFSET], first[TIME]
            joined[SILENT_FROM], joined[SILENT_TO] = silent[SILENT_FROM], silent[SILENT_TO]
            for feature in range(means.shape[1]):
                one, other = means[2 * at, feature], means[2 * at + 1, feature]
                means[at, feature] = other if np.isnan(one) else one if np.isnan(other) else (one + other) / 2

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        rescale_rows(self.means[: self.length], factor, shift)
