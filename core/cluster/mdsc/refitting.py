"""One EM step of the whole mixture, in which a point is shared by its two likeliest micro-clusters."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.mdsc.batch import COST, DISTANCE, gather, measure, sort_by_key
from driftnest.core.cluster.mdsc.fitting import fit_shares
from driftnest.core.cluster.mdsc.mixture import BACKGROUND, FIRST, MOST_NOISE, Mixture
from driftnest.core.compiled import F32, I32, kernel

SMALLEST_SAMPLE, LARGEST_SAMPLE = 512, 4096
USUAL_EACH, FEWEST_EACH = 80, 48  # points a micro-cluster; for the fewest the sample outgrows the largest
CHUNK = 248  # points that are ranked together, so that they stay in the processor's cache
INERTIA = 2.0  # points


class Ranking(NamedTuple):
    """`Mixture.rank` of every point of the sample."""

    best: I32
    rival: I32
    least: F32  # the cost of the best
    second: F32  # the cost of the rival, which is infinite if there is none
    distances: F32  # from the best


@kernel
def rank_sample(mixture: Mixture) -> Ranking:
    size = mixture.sample.size
    owners, values = np.full((2, size), FIRST, np.int32), np.full((3, size), np.inf, np.float32)
    for start in range(0, size, CHUNK):
        batch = gather(mixture.sample, np.arange(start, min(start + CHUNK, size)))
        best, rival = owners[0, start:], owners[1, start:]
        least, second, nearest = values[0, start:], values[1, start:], values[2, start:]
        for k in range(FIRST, mixture.used):
            if mixture.is_live(k):
                measures, row = measure(mixture.components, k, batch), np.int32(k)
                costs, distances = measures[COST], measures[DISTANCE]
                for each in range(len(costs)):
                    cost, was, low, high = costs[each], best[each], least[each], second[each]
                    other, distance, near = rival[each], distances[each], nearest[each]
                    rival[each] = was if cost < low else row if cost < high else other
                    best[each], nearest[each] = row if cost < low else was, distance if cost < low else near
                    least[each], second[each] = min(cost, low), min(high, max(cost, low))
    return Ranking(owners[0], owners[1], values[0], values[1], values[2])


@kernel
def refit(mixture: Mixture) -> None:
    """It also draws each point's owner afresh, and sets the sample's size."""
    components, sample, ranking, noise = mixture.components, mixture.sample, rank_sample(mixture), 1.0
    takers, shares = (
        np.full(2 * sample.size, BACKGROUND),
        np.empty(2 * sample.size, np.float32),
    )  # two a point
    for at in range(sample.size):
        row, complete = sample.point(at)
        best, rival, least = ranking.best[at], ranking.rival[at], ranking.least[at]
        background, sample.owners[at] = mixture.background_cost(row, complete), BACKGROUND
        if mixture.remoteness(best, ranking.distances[at]) > 1 or least > background * components.cutoff:
            noise += 1
            continue
        odds, stray = components.odds(ranking.second[at], least), components.odds(background, least)
        share = 1 / (1 + odds + stray)
        takers[2 * at], shares[2 * at] = best, share
        takers[2 * at + 1], shares[2 * at + 1] = rival if odds > 0 else BACKGROUND, odds * share
        noise += stray * share
        if least <= background:
            sample.owners[at] = mixture.draw(best, rival, odds)
    starts, order = sort_by_key(takers, mixture.used)
    for k in range(FIRST, mixture.used):
        if mixture.is_live(k):
            places, own = order[starts[k] : starts[k + 1]], np.empty(starts[k + 1] - starts[k], np.float32)
            for each in range(len(places)):
                own[each], places[each] = shares[places[each]], places[each] // 2
            batch = gather(sample, places)
            fit_shares(components, k, batch, measure(components, k, batch), own, INERTIA)
            mixture.motion.reconcile(k)
    mixture.fit_background(min(noise, MOST_NOISE * sample.size / 2))
    wanted = min(max(USUAL_EACH * mixture.count, SMALLEST_SAMPLE), LARGEST_SAMPLE)
    sample.capacity = int(max(wanted, FEWEST_EACH * mixture.count))
