"""Splits a micro-cluster whose recent points are several nests.

A Gaussian blob therefore stays one micro-cluster, and any other shape gets as many as it needs.
Searches grow rarer as a micro-cluster ages, and their work is capped at a share of the stream's.
"""

import numpy as np

from driftnest.core.cluster.mdsc.bells import stretch
from driftnest.core.cluster.mdsc.colony import Colony
from driftnest.core.cluster.mdsc.micro import MOST, NONE
from driftnest.core.cluster.mdsc.sample import Sample
from driftnest.core.compiled import kernel

LARGEST_SAMPLE = 320
SAMPLE_SPAN = 13.0  # a sample goes back no more than this many of the micro-cluster's memories
MOST_DEBT = 50000.0  # in points searched, of few features
DUTY = 0.3  # points that may be searched for each one learned
WAIT_GROWTH = 0.34  # the wait for the next search, as a share of the age
LONGEST_WAIT = 4000.0
RESHAPED = 0.5  # a change of log volume that calls for a search at once
CHANCE = 0.42  # evidence above this is remembered, and adds up
SMALLEST_NEST = 3.2
SHAPELY = 1.4  # how much more a point is worth in a crowd of few features, which is tiling a shape
FAST = 2.1  # and how much less in a fast cluster, whose sample is smeared
SPEEDY = 2700.0
FINEST_TILE = 0.072  # the share of the weight under which only a clear gap splits a micro-cluster
COARSEST_TILE = 0.061  # the same with many features
WALK_TILE = 0.78
CLEAR = 20.0


@kernel
def split_due(colony: Colony, elapsed: int) -> None:
    searches = colony.searches
    searches.debt = max(searches.debt - DUTY * elapsed, 0.0)
    while searches.debt < MOST_DEBT:
        micro = most_overdue(colony)
        if micro == NONE or not search(colony, micro):
            return


@kernel
def most_overdue(colony: Colony) -> int:
    micros, searches, chosen, most = colony.micros, colony.searches, NONE, -1e-9
    for micro in range(1, micros.used):
        age, change = micros.ages[micro], micros.volumes[micro] - searches.volumes[micro]
        overdue = (age - searches.due[micro]) / (age + 50)
        if change * change > RESHAPED**2 * micros.freedoms[micro] / 2 and age > searches.last[micro] + 48:
            overdue = max(overdue, 0.0)
        if micros.weights[micro] > 0 and overdue > most:
            chosen, most = micro, overdue
    return chosen


@kernel
def search(colony: Colony, micro: int) -> bool:
    """Search a micro-cluster, and split it if need be. False if that must wait for more rows."""
    micros, nests = colony.micros, colony.nests
    most = SAMPLE_SPAN * micros.memories[micro] + 64 if micros.proven[micro] else LARGEST_SAMPLE
    sample = colony.sample(micro, colony.recent.find(micro, int(min(most, LARGEST_SAMPLE))))
    count, evidence = len(sample.places), 0.0
    smallest = (SMALLEST_NEST + 0.9 * np.sqrt(nests.freedom)) / colony.walk.freshness()
    searchable = count >= 2.5 * smallest
    if searchable:
        colony.searches.debt += count * (1 + len(micros.floors) / 12)
        evidence = nests.find(sample, micros.floors, worth_of(colony, micro))
    evidence = weigh_with_past(colony, micro, evidence, count)
    if evidence > 1 and is_worth_splitting(colony, micro, smallest, evidence):
        if micros.make_room(nests.count - 1):
            split(colony, micro, sample, smallest)
            return True
        if len(micros.weights) < MOST:
            colony.searches.due[micro] = micros.ages[micro]
            return False
    micros.proven[micro] |= searchable or micros.ages[micro] > 0
    colony.searches.suspicions[micro] *= evidence <= 1
    return True


@kernel
def worth_of(colony: Colony, micro: int) -> float:
    """How much each point counts as evidence for nests."""
    micros, speed = colony.micros, 0.0
    velocity = colony.motion.velocities[micros.slots[micro]]
    for feature in range(len(velocity)):
        speed += velocity[feature] ** 2 * micros.precisions[micro, feature]
    shapely = SHAPELY * micros.crowds[micro] * (len(velocity) < 4)
    return float(colony.walk.freshness() * (1 + shapely) / (1 + FAST * min(SPEEDY * speed, 1.0)))


@kernel
def weigh_with_past(colony: Colony, micro: int, evidence: float, count: int) -> float:
    """Add what earlier searches found, as a cumulative sum does, and set the next search."""
    searches, age = colony.searches, colony.micros.ages[micro]
    suspicion, novelty = searches.suspicions[micro], min((age - searches.last[micro]) / (count + 1), 1.0)
    searches.suspicions[micro] = max(suspicion + novelty * (evidence - CHANCE), 0.0)
    wait = min(8 + WAIT_GROWTH * (age + count), count if CHANCE < evidence <= 1 else LONGEST_WAIT)
    searches.last[micro], searches.due[micro] = age, age + wait
    searches.volumes[micro] = colony.micros.volumes[micro]
    return float(evidence + suspicion * (evidence > CHANCE))


@kernel
def is_worth_splitting(colony: Colony, micro: int, smallest: float, evidence: float) -> bool:
    micros, nests, freshness = colony.micros, colony.nests, colony.walk.freshness()
    tile = min(FINEST_TILE * np.sqrt(nests.freedom / 2), COARSEST_TILE) / micros.trust**WALK_TILE
    is_light = micros.weights[micro] < tile * micros.total
    if is_light and nests.widest_gap() * micros.trust < CLEAR * stretch(nests.freedom):
        return False
    large = 0
    for nest in range(nests.count):
        large += nests.sizes[nest] >= smallest
    # One large nest is the bell without some strays that had stretched it. A walk has no strays.
    return large > 1 or (large == 1 and freshness > 0.8 and (micros.ages[micro] > 0 or evidence > 3))


@kernel
def split(colony: Colony, micro: int, sample: Sample, smallest: float) -> None:
    nests, heir = colony.nests, micro
    weight = colony.micros.weights[micro] / len(sample.places)
    colony.recent.hand_over(micro, NONE)
    for nest in range(nests.count):
        if nests.sizes[nest] >= smallest:
            heir = colony.micros.vacancy() if heir == NONE else heir
            colony.settle(heir, micro, sample, nest, weight * nests.sizes[nest])
            heir = NONE
