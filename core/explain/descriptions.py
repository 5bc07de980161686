"""A few words that say what sets a cluster apart, such as "high NOx, low O3, mostly 07-09 h".

A trait is a feature's number plus one: positive where the cluster is high, negative where it is low.
"""

from collections.abc import Sequence

import numpy as np

from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import I64, Parameters, kernel
from driftnest.core.compiled.vectors import squared_distance

TRAITS = 3


class DescriptionParameters(Parameters):
    least_contrast: float = 0.5  # of a trait, in standard deviations
    least_timed_points: int = 48  # before a cluster's hours are told
    busy: float = 1.3  # an hour is one of the cluster's own if it has this many times its usual share


def describe(
    registry: ClusterRegistry, slot: int, names: Sequence[str], parameters: DescriptionParameters
) -> str:
    traits = np.zeros(TRAITS, np.int64)
    hours, twin, difference = _study(registry, slot, traits, parameters)
    words = [f"{'high' if each > 0 else 'low'} {names[abs(each) - 1]}" for each in traits.tolist() if each]
    words = words or ["typical values"]
    if difference:
        words.append(
            f"{'more' if difference > 0 else 'less'} {names[abs(difference) - 1]} than cluster {twin}"
        )
    starts = [hour for hour in range(24) if _has(hours, hour) and not _has(hours, hour - 1)] if hours else []
    if 1 <= len(starts) <= 2:
        words.append(f"mostly {' and '.join(_run(hours, start) for start in starts)} h")
    return ", ".join(words)


def _has(hours: int, hour: int) -> bool:
    return bool(hours >> hour % 24 & 1)


def _run(hours: int, start: int) -> str:
    end = start
    while _has(hours, end + 1):
        end += 1
    return f"{start:02}" if end == start else f"{start:02}-{end % 24:02}"


@kernel
def _study(
    registry: ClusterRegistry, slot: int, traits: I64, parameters: DescriptionParameters
) -> tuple[int, int, int]:
    """Fill `traits`, and give the cluster's own hours, one bit each.

    If its nearest neighbour has the same traits, also give that one's id and the trait that parts them.
    """
    _contrast(registry, slot, NO_CLUSTER, traits, parameters)
    nearest, theirs, difference = _nearest(registry, slot), np.zeros_like(traits), np.zeros(1, np.int64)
    if nearest != NO_CLUSTER:
        _contrast(registry, nearest, NO_CLUSTER, theirs, parameters)
        shared = 0
        for trait in traits:
            shared += trait in theirs
        if shared == len(traits):
            _contrast(registry, slot, nearest, difference, parameters)
    return _own_hours(registry, slot, parameters), registry.ids[nearest], difference[0]


@kernel
def _nearest(registry: ClusterRegistry, slot: int) -> int:
    best, least = NO_CLUSTER, np.inf
    for other in range(1, len(registry.ids)):
        if other != slot and registry.states[other] == LIVE:
            distance = squared_distance(registry.centres[slot], registry.centres[other])
            if distance < least:
                best, least = other, distance
    return best


@kernel
def _contrast(
    registry: ClusterRegistry, slot: int, only: int, traits: I64, parameters: DescriptionParameters
) -> None:
    """Fill `traits` with where the cluster differs most from the other live ones, or from `only`."""
    strengths, centres, spreads = np.zeros(len(traits)), registry.centres, registry.spreads
    for feature in range(centres.shape[1]):
        weight = gaps = variance = 0.0
        for other in range(1, len(centres)):
            gap = centres[slot, feature] - centres[other, feature]
            counts = other == only or (
                only == NO_CLUSTER and other != slot and registry.states[other] == LIVE
            )
            if counts and not np.isnan(gap):
                size = max(registry.sizes[other], 1.0)
                weight, gaps = weight + size, gaps + size * gap
                variance += size * (spreads[other, feature] ** 2 + spreads[slot, feature] ** 2) / 2
        strength = abs(gaps / weight) / np.sqrt(variance / weight + 1e-4)
        trait = feature + 1 if gaps > 0 else -feature - 1
        if strength >= parameters.least_contrast:
            for rank in range(len(traits)):
                if strength > strengths[rank]:
                    strengths[rank], strength = strength, strengths[rank]
                    traits[rank], trait = trait, traits[rank]


@kernel
def _own_hours(registry: ClusterRegistry, slot: int, parameters: DescriptionParameters) -> int:
    """The hours when the cluster is unusually busy, if they hold most of its points."""
    everyone, own = np.zeros(24), registry.hours[slot]
    total = own_total = 0.0
    for hour in range(24):
        for other in range(len(registry.ids)):
            everyone[hour] += registry.hours[other, hour]
        total, own_total = total + everyone[hour], own_total + own[hour]
    busy, held = 0, 0.0
    for hour in range(24):
        if everyone[hour] == 0:
            return 0  # The stream has not been round the clock.
        if own[hour] / own_total > parameters.busy * everyone[hour] / total:
            busy, held = busy | 1 << hour, held + own[hour]
    return busy if own_total >= parameters.least_timed_points and held > own_total / 2 else 0
