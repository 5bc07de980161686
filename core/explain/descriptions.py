"""A few words that say what sets a cluster apart, such as "high NOx, low O3, mostly 07-09 h".

A trait is a feature's number plus one: positive where the cluster lies above the mean of all points
clustered so far, and negative where it lies below. Live clusters with the same traits each name the next.
"""

import numpy as np

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, F64, I64, Parameters, array, kernel, link
from driftnest.core.explain.history import CLUSTER, COUNT
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.stats.selection import smallest

TRAITS = 3
FINDINGS = TRAITS + 4  # the numbers that `study` writes


class DescriptionParameters(Parameters):
    least_contrast: float = 0.5  # of a trait, in the clusters' standard deviations
    least_spread: float = 0.01  # in scaled units, for clusters of duplicates
    least_timed_points: int = 48  # before a cluster's hours are told
    busy: float = 1.3  # an hour is one of the cluster's own if it has this many times its usual share


class ClusterDescriber(Stage):
    counts: F64 = array("feature")  # of the values in clusters, in periods that have ended
    sums: F64 = array("feature")  # scaled
    parameters: DescriptionParameters
    registry: ClusterRegistry = link()
    stats: PeriodStats = link()

    @kernel
    def close_period(self, verdict: int) -> None:
        stats = self.stats
        for slot in range(1, len(stats.counts)):
            for feature in range(len(self.sums) if stats.counts[slot] > 0 else 0):
                self.counts[feature] += stats.counts[slot] - stats.absent[slot, feature]
                self.sums[feature] += stats.sums[slot, feature]

    @kernel
    def rescale(self, factor: F32, shift: F32) -> None:
        for feature in range(len(factor)):
            self.sums[feature] = self.sums[feature] * factor[feature] + self.counts[feature] * shift[feature]

    @kernel
    def study(self, slot: int, traits: I64, found: I64) -> None:
        """Write its traits, strongest first; a twin's id, what parts them, whether by spread; its hours."""
        for rank in range(TRAITS):
            found[rank] = traits[slot, rank]
        twin = self.next_twin(slot, traits)
        if twin != NO_CLUSTER:
            found[TRAITS] = self.registry.ids[twin]
            found[TRAITS + 1], found[TRAITS + 2] = self.difference(slot, twin)
        found[TRAITS + 3] = self.own_hours(slot)

    @kernel
    def find_traits(self, slots: I64) -> I64:
        """By slot, for these and the live clusters, which stand in for the period that has not ended."""
        registry, parameters = self.registry, self.parameters
        centres, spreads, floor = registry.centres, registry.spreads, parameters.least_spread**2
        traits, width = np.zeros((len(centres), TRAITS), np.int64), centres.shape[1]
        points, totals, squares, gaps = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
        for slot in range(1, len(centres)):
            size = np.float64(max(registry.sizes[slot], 1))
            for feature in range(width if registry.states[slot] == LIVE else 0):
                if not np.isnan(centres[slot, feature]):
                    points[feature] += size
                    totals[feature] += size * centres[slot, feature]
                    squares[feature] += size * spreads[slot, feature] ** 2
        for slot in range(1, len(centres)):
            if registry.states[slot] != LIVE and slot not in slots:
                continue
            for feature in range(width):
                mean = (self.sums[feature] + totals[feature]) / (self.counts[feature] + points[feature])
                variance = (squares[feature] / max(points[feature], 1.0) + spreads[slot, feature] ** 2) / 2
                gaps[feature] = (centres[slot, feature] - mean) / np.sqrt(variance + floor)
            for rank, feature in enumerate(smallest(-np.abs(gaps), TRAITS)):
                if abs(gaps[feature]) >= parameters.least_contrast:
                    traits[slot, rank] = feature + 1 if gaps[feature] > 0 else -feature - 1
        return traits

    @kernel
    def next_twin(self, slot: int, traits: I64) -> int:
        """The next live cluster with the same traits in any order, going round the slots."""
        for step in range(1, len(traits)):
            other = (slot + step) % len(traits)
            same = self.registry.states[other] == LIVE
            for rank in range(TRAITS):
                same = same and traits[slot, rank] in traits[other] and traits[other, rank] in traits[slot]
            if same:
                return other
        return NO_CLUSTER

    @kernel
    def difference(self, slot: int, other: int) -> tuple[int, int]:
        """The trait in which a cluster differs most from another, and 1 if that is in its spread."""
        centres, spreads, floor = self.registry.centres, self.registry.spreads, self.parameters.least_spread
        strongest, trait, in_spread = -1.0, 0, 0
        for feature in range(centres.shape[1]):
            own, theirs = spreads[slot, feature] + floor, spreads[other, feature] + floor
            shift = (centres[slot, feature] - centres[other, feature]) / np.sqrt((own**2 + theirs**2) / 2)
            for kind, gap in enumerate((shift, np.log(own / theirs))):
                if abs(gap) > strongest:
                    strongest, trait, in_spread = abs(gap), feature + 1 if gap > 0 else -feature - 1, kind
        return trait, in_spread

    @kernel
    def own_hours(self, slot: int) -> int:
        """The hours when the cluster is unusually busy, one bit each, if they hold most of its points."""
        hours, parameters = self.registry.hours, self.parameters
        everyone, own = np.zeros(24), hours[slot]
        total = own_total = np.float64(0)
        for hour in range(24):
            for other in range(len(hours)):
                everyone[hour] += hours[other, hour]
            if everyone[hour] == 0:
                return 0  # The stream has not been round the clock.
            total, own_total = total + everyone[hour], own_total + own[hour]
        busy, held = 0, 0.0
        for hour in range(24):
            if own[hour] / own_total > parameters.busy * everyone[hour] / total:
                busy, held = busy | 1 << hour, held + own[hour]
        return busy if own_total >= parameters.least_timed_points and held > own_total / 2 else 0

    def migrate(self, stored: StoredFields) -> None:
        """Format 1 has these sums in its history."""
        length = int(stored.take("history.length"))
        rows, means = stored.take("history.rows")[:length], stored.take("history.means")[:length]
        counts = (rows[:, COUNT] * (rows[:, CLUSTER] >= 0))[:, None] * ~np.isnan(means)
        self.counts[:], self.sums[:] = counts.sum(axis=0), np.nansum(counts * means, axis=0)


def in_words(found: list[int], names: FeatureNames, centre: F64) -> str:
    *traits, twin, difference, in_spread, hours = found
    words = names.traits([(abs(each) - 1, each > 0) for each in traits if each], centre) or ["typical values"]
    if difference:
        words.append(
            names.contrast(abs(difference) - 1, difference > 0, bool(in_spread), centre, f"cluster {twin}")
        )
    starts = [hour for hour in range(24) if _has(hours, hour) and not _has(hours, hour - 1)] if hours else []
    if 1 <= len(starts) <= 2:
        words.append(f"mostly {' and '.join(_run(hours, start) for start in starts)} h")
    return ", ".join(dict.fromkeys(words))


def _has(hours: int, hour: int) -> bool:
    return bool(hours >> hour % 24 & 1)


def _run(hours: int, start: int) -> str:
    end = start
    while _has(hours, end + 1):
        end += 1
    return f"{start:02}" if end == start else f"{start:02}-{end % 24:02}"
