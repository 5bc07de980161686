"""A few words that say what sets a cluster apart, such as "high NOx, low O3, mostly 07-09 h"."""

from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import I64, kernel
from driftnest.core.roster import LIVE, Roster

TRAITS = 3
LEAST_CONTRAST = 0.5  # in standard deviations
LEAST_TIMED_POINTS = 48
BUSY = 1.3  # an hour is one of the cluster's own if it has this many times its usual share


def describe(roster: Roster, slot: int, names: Sequence[str]) -> str:
    traits = np.zeros(TRAITS, np.int64)
    hours = _contrast(roster, slot, traits)
    words = [
        f"{'high' if trait > 0 else 'low'} {names[abs(trait) - 1]}" for trait in traits.tolist() if trait
    ]
    words = words or ["typical values"]
    starts = (
        [hour for hour in range(24) if hours >> hour & 1 and not hours >> (hour - 1) % 24 & 1]
        if hours
        else []
    )
    if 1 <= len(starts) <= 2:
        words.append(f"mostly {' and '.join(_run(hours, start) for start in starts)} h")
    return ", ".join(words)


def _run(hours: int, start: int) -> str:
    end = start
    while hours >> (end + 1) % 24 & 1:
        end += 1
    return f"{start:02}" if end == start else f"{start:02}-{end % 24:02}"


@kernel
def _contrast(roster: Roster, slot: int, traits: I64) -> int:
    """Fill `traits` with +-(feature + 1), where the cluster differs most from the other live ones.

    Returns the cluster's own hours, one bit each.
    """
    strengths = np.zeros(len(traits))
    for feature in range(roster.centres.shape[1]):
        weight = gaps = variance = 0.0
        for other in range(1, len(roster.ids)):
            gap = roster.centres[slot, feature] - roster.centres[other, feature]
            if other != slot and roster.states[other] == LIVE and not np.isnan(gap):
                size = max(roster.sizes[other], 1.0)
                weight, gaps = weight + size, gaps + size * gap
                variance += (
                    size * (roster.spreads[other, feature] ** 2 + roster.spreads[slot, feature] ** 2) / 2
                )
        strength = abs(gaps / weight) / np.sqrt(variance / weight + 1e-4)
        trait = feature + 1 if gaps > 0 else -feature - 1
        if strength >= LEAST_CONTRAST:
            for rank in range(len(traits)):
                if strength > strengths[rank]:
                    strengths[rank], strength = strength, strengths[rank]
                    traits[rank], trait = trait, traits[rank]
    return _own_hours(roster, slot)


@kernel
def _own_hours(roster: Roster, slot: int) -> int:
    """The hours when the cluster is unusually busy, if they hold most of its points."""
    everyone, own = np.zeros(24), roster.hours[slot]
    total = own_total = 0.0
    for hour in range(24):
        for other in range(len(roster.ids)):
            everyone[hour] += roster.hours[other, hour]
        total, own_total = total + everyone[hour], own_total + own[hour]
    busy, held = 0, 0.0
    for hour in range(24):
        if everyone[hour] == 0:
            return 0  # The stream has not been round the clock.
        if own[hour] / own_total > BUSY * everyone[hour] / total:
            busy, held = busy | 1 << hour, held + own[hour]
    return busy if own_total >= LEAST_TIMED_POINTS and held > own_total / 2 else 0
