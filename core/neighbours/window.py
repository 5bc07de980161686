"""The closed slots of all keys, and how far each key has shifted against the others.

The model is Tukey's two-way layout: a slot's mean = the key's effect + the slot's effect + a residual, in
the feature's own units or in logarithms. Weather is a slot's effect. A faulty sensor shifts its residuals.
Arrays are by key, feature and slot.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled import F64, I64
from driftnest.core.interface.events import Moment
from driftnest.core.neighbours.medians import mean, median, median_of_others, scatter
from driftnest.core.neighbours.parameters import PERIOD, ComparisonParameters
from driftnest.core.neighbours.slots import CLOSED, SlotTable

LEAST_SHARE = 0.02  # of the group's level: in logarithms, a lower value counts as this
LEAST_CHANGE = 0.001  # of the level, for a feature that hardly varies


class Levels(NamedTuple):
    """Over some slots: the mean of a key's readings, and of the median of the other keys."""

    own: float
    neighbours: float


class Shifts(NamedTuple):
    """By key and feature, in the units of `Window.scaled`."""

    sizes: F64  # the median residual of the recent slots, less that of the baseline
    limits: F64
    noise: F64  # the standard deviation of single slots
    departed: NDArray[np.bool_]  # where the key has left its neighbours


class Window:
    def __init__(self, table: SlotTable, parameters: ComparisonParameters, sensitivity: float) -> None:
        self._table, self._parameters, self._sensitivity = table, parameters, sensitivity
        self.first_slot, self.length = table.now - CLOSED, table.length
        self.keys_reporting = table.keys_lately
        counts = table.closed(table.counts).astype(np.float64)
        counts[counts == 0] = np.nan
        # Part of a slot may be all night or all day, so it must have half the key's usual readings.
        self.counts = np.where(2 * counts >= median(counts), counts, np.nan)
        self.means = np.where(self.counts > 0, table.closed(table.means), np.nan)

    @cached_property
    def neighbours(self) -> F64:
        return median_of_others(self.means)

    @cached_property
    def spreads(self) -> F64:
        """Standard deviations within slots; over the slot's mean, if the feature is in logarithms."""
        deviations = np.sqrt(self._table.closed(self._table.squares) / self.counts)
        return deviations / np.where(self.by_ratio[:, None], np.where(self.means > 0, self.means, np.nan), 1)

    @cached_property
    def _fit(self) -> tuple[NDArray[np.bool_], F64, F64]:
        """A positive feature is taken in logarithms, unless the Box-Cox likelihood is clearly against."""
        positive = ~(self._level <= 0).any(axis=(0, 2))
        logs, width = np.log(np.maximum(self.means, LEAST_SHARE * self._level)), self.means.shape[1]
        aligned = _aligned(np.concatenate([self.means, logs], axis=1))
        residuals = aligned - median_of_others(aligned)
        as_is, as_logs = np.split(mean(abs(residuals), (0, 2)), 2)
        by_ratio = positive & (as_logs * np.exp(mean(logs, (0, 2))) < self._parameters.log_leeway * as_is)
        chosen = np.arange(width) + width * by_ratio
        return by_ratio, aligned[:, chosen], residuals[:, chosen]

    @property
    def by_ratio(self) -> NDArray[np.bool_]:
        """Whether each feature is taken in logarithms."""
        return self._fit[0]

    @property
    def scaled(self) -> F64:
        """The means or their logarithms, less each key's effect."""
        return self._fit[1]

    @cached_property
    def residuals(self) -> F64:
        """NaN also in the slots that earlier episodes have set aside."""
        return np.where(self._table.closed(self._table.set_aside), np.nan, self._fit[2])

    @cached_property
    def shifts(self) -> Shifts:
        """Each key's own latest slots are tested, so one that lags or has gaps needs no other rule."""
        parameters, known = self._parameters, ~np.isnan(self.residuals)
        baseline, recent = self._latest(self.residuals)
        sizes, noise = _shift(baseline, recent)
        step = median(abs(np.diff(median(self.scaled, 0))))
        moved = _shift(*self._latest(self.scaled))[0]
        counts, sides = known.sum(axis=-1, keepdims=True), np.sign(sizes)
        least = np.fmax(self._clear_shift(noise, counts), self._least_shift(step, noise, moved - sizes))
        limits = least / self._sensitivity
        limits[counts < PERIOD] = np.nan
        departed = (abs(sizes) > limits) & (counts >= parameters.recent + PERIOD)
        if departed.any():
            departed &= known[..., -parameters.recent :].any(axis=-1, keepdims=True)
            # It is still there.
            departed &= sides * (median(recent[..., -PERIOD:]) - median(baseline)) > limits / 2
            # Among three keys, one that leaves takes the others' neighbours half way with it.
            departed &= sides * (sizes - median(sizes, 0)) > limits / 2
            # If the others leap and this key stays where it was, the change is theirs.
            departed &= ~((abs(moved) < abs(sizes) / 2) & (abs(moved - sizes) > parameters.leap * step))
        return Shifts(sizes[..., 0], limits[..., 0], noise[..., 0], departed[..., 0])

    @cached_property
    def _level(self) -> F64:
        return median(self.means, 0)

    @cached_property
    def _tested(self) -> I64:
        """The places of each key's last residuals, after any that have none."""
        tested = self._parameters.baseline + self._parameters.recent
        return np.argsort(~np.isnan(self.residuals), axis=-1, kind="stable")[..., -tested:]

    def _latest(self, values: F64) -> list[F64]:
        """The values of the baseline's slots, and of the recent ones."""
        tested = np.take_along_axis(np.where(np.isnan(self.residuals), np.nan, values), self._tested, -1)
        return np.split(tested, [self._parameters.baseline], axis=-1)

    def _clear_shift(self, noise: F64, counts: I64) -> F64:
        """The shift that stands out of the scatter. A short baseline widens it, as a standard error."""
        recent, full = self._parameters.recent, self._parameters.baseline
        baseline = np.clip(counts - recent, PERIOD, full)
        growth = np.sqrt((1 / recent + 1 / baseline) / (1 / recent + 1 / full))
        # Means of few or coarse readings are often equal, which hides their scatter.
        sampling_error = median(self.spreads / np.sqrt(self.counts))
        return self._parameters.scatters * growth * np.fmax(noise, sampling_error)

    def _least_shift(self, step: F64, noise: F64, others_moved: F64) -> F64:
        parameters, by_ratio = self._parameters, self.by_ratio[:, None]
        least = np.minimum(parameters.steps * step, parameters.many_scatters * noise)
        least = np.minimum(least, np.where(by_ratio, parameters.log_ratio, np.inf))
        least = np.maximum(least, parameters.following * abs(others_moved))
        return np.maximum(least, LEAST_CHANGE * np.where(by_ratio, 1, median(abs(self._level))))

    def compared(self, key: int, feature: int) -> I64:
        """The slots in which the key has a residual, as places in the window."""
        return np.flatnonzero(~np.isnan(self.residuals[key, feature]))

    def levels(self, key: int, feature: int, places: I64) -> Levels:
        """From the first of these places to the last, whether or not the slots between are set aside."""
        span = np.arange(places[0], places[-1] + 1)
        places = span[~np.isnan(self.means[key, feature, span] + self.neighbours[key, feature, span])]
        weights = self.counts[key, feature, places]
        own, others = (
            np.average(each[key, feature, places], weights=weights) for each in (self.means, self.neighbours)
        )
        return Levels(float(own), float(others))

    def start_of(self, key: int, place: int) -> Moment:
        """The slot's start, and the offset of the key's first point in it."""
        offset = self._table.first_offsets[key, self._table.columns()[place]]
        return Moment(int(offset), (self.first_slot + int(place)) * self.length)

    def place_of(self, moment: Moment) -> int:
        return (moment.time or 0) // self.length - self.first_slot

    def set_aside(self, key: int, features: list[int], places: slice) -> None:
        """From the next window on."""
        self._table.set_aside[key][np.ix_(np.array(features), self._table.columns()[places])] = 1


def _aligned(values: F64) -> F64:
    """Less each key's effect, by median polish. The group's level then stays put when keys come and go."""
    slot_effects = median(values - median(values), 0)
    return values - median(values - slot_effects)


def _shift(baseline: F64, recent: F64) -> tuple[F64, F64]:
    """The difference of their medians, and the scatter of single slots about those."""
    before, after = median(baseline), median(recent)
    return after - before, scatter(np.concatenate([baseline - before, recent - after], axis=-1))
