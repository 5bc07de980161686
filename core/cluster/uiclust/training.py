"""Component 1: k-means on sampled rows, for the first main model and for every parallel one.

It overclusters, into many more pieces than there are clusters, and then joins them. That finds small
and numerous clusters that k random seeds miss.
"""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.uiclust.assignment import share_present
from driftnest.core.cluster.uiclust.choosing_k import choose_k, compare_largest
from driftnest.core.cluster.uiclust.clustering import Clustering, clustering_of, refine
from driftnest.core.cluster.uiclust.feature_weighting import weigh_features
from driftnest.core.cluster.uiclust.parameters import TrainingParameters
from driftnest.core.cluster.uiclust.pruning import drop_artefacts, drop_background, drop_small, drop_wild
from driftnest.core.cluster.uiclust.trends import (
    COUNTER,
    SLOW,
    count_trends,
    find_trends,
    mark_aimless_angles,
    without_trends,
)
from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.stats.kmeans import kmeans_plus_plus, lloyd_step
from driftnest.core.stats.partition import Partition
from driftnest.core.stats.ward import ward


class TrainingSet(NamedTuple):
    rows: F32  # oldest first
    k: int  # or 0 to choose it
    thorough: bool  # if not, fewer pieces and steps
    main_labels: I32  # each row's slot in the main model, or NO_GROUP
    main_count: int  # of the main model's clusters
    assume_skew: bool  # take the rows to be a skewed cloud, whatever these few show
    runs: I32  # by feature: how many times in a row it has changed in one direction
    sines: I32  # by feature: if it is an angle's cosine, the feature of that angle's sine, or else 0


@kernel
def train(data: TrainingSet, parameters: TrainingParameters) -> tuple[Clustering, bool]:
    """The model, and whether its clusters are regimes of a skewed cloud.

    Counters are left out. Slow features are too if the others hold clusters that lie apart: otherwise
    they may be all that there is to cluster, as in an air feed. One feature always stays.
    """
    trends, least = find_trends(data.rows, data.runs, parameters), SLOW
    mark_aimless_angles(data.rows, data.sines, trends)
    while count_trends(trends, least) == len(trends):
        least += 1
    while True:
        model, apart, skewed = _fit(data, without_trends(data.rows, trends, least), parameters)
        if apart or count_trends(trends, least) == count_trends(trends, COUNTER) or least > SLOW:
            break
        least = COUNTER
    for feature in range(len(trends)):
        if trends[feature] >= least:
            model.weights[feature] = 0
            model.groups.centres[:, feature] = model.spreads[:, feature] = np.nan
    return model, skewed and data.k == 0


@kernel
def _fit(data: TrainingSet, rows: F32, parameters: TrainingParameters) -> tuple[Clustering, bool, bool]:
    """A model of these rows in place of the set's own, and `compare_largest` of it."""
    k, thorough, main_labels, assume_skew = data.k, data.thorough, data.main_labels, data.assume_skew
    present = share_present(rows)
    complete = present == 1
    weights, weighted = weigh_features(rows, parameters)
    pieces = kmeans_plus_plus(weighted, _piece_count(data, present, parameters))
    for _step in range(0 if complete else parameters.steps_with_missing_values):
        lloyd_step(pieces)
    drop_wild(pieces, parameters)
    if k > 0:
        _join_to_k(pieces, k, parameters)
    else:
        choose_k(pieces, main_labels, assume_skew, complete, parameters)
    model = clustering_of(Partition(rows, pieces.labels, pieces.sizes, pieces.centres), weights)
    refine(model, complete, parameters.steps if thorough else parameters.quick_steps, parameters)
    if k == 0:
        drop_small(model.groups, parameters.smallest_cluster, 1)
        drop_background(model, parameters)
        if not complete and drop_artefacts(model, parameters):
            refine(model, complete, parameters.quick_steps, parameters)
    apart, skewed = compare_largest(model.groups, complete, parameters)
    return model, apart, skewed


@kernel
def _piece_count(data: TrainingSet, present: float, parameters: TrainingParameters) -> int:
    """A piece needs enough rows to place its centre, and more if they have missing values."""
    rows, clusters = len(data.rows), data.k or data.main_count
    pieces = int(parameters.quick_pieces * clusters) + parameters.quick_spare_pieces
    if data.thorough:
        fewest = parameters.fewest_pieces_given_k if data.k else parameters.fewest_pieces
        pieces = max(parameters.thorough_pieces * clusters, fewest)
    if data.k:
        return min(pieces, rows)
    return min(pieces, int(rows * present / parameters.smallest_cluster) + 2, parameters.most_pieces)


@kernel
def _join_to_k(pieces: Partition, k: int, parameters: TrainingParameters) -> None:
    """Ward's method joins stray points last. So it stops early once, for them to be dropped."""
    ward(pieces, k + max(int(parameters.extra_groups_share * k), parameters.fewest_extra_groups))
    small = len(pieces.rows) // (parameters.small_group_ratio * k) + 2
    drop_small(pieces, min(parameters.smallest_cluster, small), k)
    ward(pieces, k)
