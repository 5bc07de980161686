"""Trains a model on sampled rows: the first main model, and every parallel one."""

import numpy as np

from driftnest.core.compiled import F32, I32, kernel
from driftnest.core.uiclust.choice import SMALLEST_CLUSTER, choose, drop_background, has_regimes
from driftnest.core.uiclust.kmeans import Groups, drop_crumbs, join_down_to, no_groups, settle, shatter
from driftnest.core.uiclust.lens import focus

_ROWS_IN_A_PIECE = 4
_PIECES_IN_A_SEARCH = 128
_ROUNDS, _QUICK_ROUNDS = 8, 2


@kernel
def train(
    rows: F32, wanted: int, known: I32, known_count: int, regimes: bool, thorough: bool
) -> tuple[Groups, bool]:
    """`wanted` clusters, or as many as the rows show if it is 0.

    `known` is each row's cluster in the main model, which has `known_count`.
    """
    complete, count = is_complete(rows), wanted or known_count
    pieces = max(4 * count, 16 if wanted else _PIECES_IN_A_SEARCH) if thorough else count + count // 2 + 8
    pieces = max(min(pieces, len(rows) // _ROWS_IN_A_PIECE), wanted + wanted // 4 + 2)
    weights = np.zeros(rows.shape[1], np.float32)
    groups = no_groups(focus(rows, weights), pieces + 1)
    shatter(groups, pieces + 1, complete)
    if wanted > 0:
        drop_crumbs(groups, min(SMALLEST_CLUSTER, len(rows) // (4 * wanted) + 1), wanted)
        join_down_to(groups, wanted)
    else:
        choose(groups, known, regimes, complete)
    _, labels, sizes, centres, spreads, roundness, limits, _ = groups
    model = Groups(rows, labels, sizes, centres, spreads, roundness, limits, weights)
    settle(model, complete, _ROUNDS if thorough else _QUICK_ROUNDS)
    if wanted == 0:
        drop_crumbs(model, SMALLEST_CLUSTER, 1)
        drop_background(model)
    return model, wanted == 0 and (regimes or has_regimes(model, complete))


@kernel
def is_complete(rows: F32) -> bool:
    gaps = 0
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            gaps += np.isnan(rows[row, feature])
    return gaps == 0
