"""Ward's agglomerative clustering."""

import numpy as np

from driftnest.core.compiled import kernel
from driftnest.core.compiled.vectors import squared_distance
from driftnest.core.stats.partition import NO_GROUP, Partition, join, nonzero


@kernel
def ward(partition: Partition, k: int) -> None:
    """Join the pair of groups that adds least to the squared error, until k are left."""
    _, _, sizes, centres = partition
    groups = nonzero(sizes)
    partners, costs = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.float32)
    last = into = NO_GROUP
    for _join in range(len(groups) - k):
        cheapest = NO_GROUP
        for group in groups:
            if sizes[group] == 0:
                continue
            # A group's best partner changes only if one of the two was in the last join.
            if last == NO_GROUP or group == into or partners[group] == last or partners[group] == into:
                costs[group] = np.inf
                for other in groups:
                    weight = sizes[group] * sizes[other] / (sizes[group] + sizes[other])
                    if other != group and weight > 0:
                        cost = weight * squared_distance(centres[group], centres[other])
                        if cost < costs[group]:
                            partners[group], costs[group] = other, cost
            if cheapest == NO_GROUP or costs[group] < costs[cheapest]:
                cheapest = group
        last, into = cheapest, partners[cheapest]
        join(partition, last, into)
