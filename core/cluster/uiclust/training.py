"""Trains a model on sampled rows: the first main model, and every parallel one."""

from typing import NamedTuple

import numpy as np

from driftnest.core.cluster.uiclust.choice import choose, has_regimes
from driftnest.core.cluster.uiclust.kmeans import Groups, join_down_to, no_groups, settle, shatter
from driftnest.core.cluster.uiclust.lens import focus
from driftnest.core.cluster.uiclust.pruning import (
    SMALLEST_CLUSTER,
    drop_background,
    drop_crumbs,
    drop_phantoms,
    drop_wild,
)
from driftnest.core.cluster.uiclust.reach import share_present
from driftnest.core.compiled import F32, I32, kernel

_FEWEST_PIECES, _FEWEST_FOR_A_GIVEN_K = 128, 32  # of a thorough search
_MOST_PIECES = 800  # bounds a chosen k
_ROUNDS, _QUICK_ROUNDS = 8, 2


class Brief(NamedTuple):
    """What to train on, and what the main model has to say of it."""

    rows: F32
    wanted: int  # k, or 0 to choose it
    thorough: bool
    known: I32  # each row's cluster in the main model, or NOBODY
    known_count: int
    regimes: bool  # the rows are taken to be a skewed cloud, whatever these few show


@kernel
def train(brief: Brief) -> tuple[Groups, bool]:
    """The model, and whether its clusters are regimes of a skewed cloud."""
    rows, wanted, thorough, known, _, regimes = brief
    present, weights = share_present(rows), np.zeros(rows.shape[1], np.float32)
    complete = present == 1
    groups = no_groups(focus(rows, weights), _piece_count(brief, present) + 1)
    shatter(groups, complete)
    drop_wild(groups)
    if wanted > 0:
        # Stray points stay pieces of their own while real clusters come together. Then they can go.
        join_down_to(groups, wanted + max(wanted // 2, 12))
        drop_crumbs(groups, min(SMALLEST_CLUSTER, len(rows) // (8 * wanted) + 2), wanted)
        join_down_to(groups, wanted)
    else:
        choose(groups, known, regimes, complete)
    _, labels, sizes, centres, spreads, roundness, limits, _ = groups
    model = Groups(rows, labels, sizes, centres, spreads, roundness, limits, weights)
    settle(model, complete, _ROUNDS if thorough else _QUICK_ROUNDS)
    if wanted > 0:
        return model, False
    drop_crumbs(model, SMALLEST_CLUSTER, 1)
    drop_background(model)
    if not complete and drop_phantoms(model):
        settle(model, complete, _QUICK_ROUNDS)
    return model, has_regimes(model, complete)


@kernel
def _piece_count(brief: Brief, present: float) -> int:
    """A piece needs enough rows to place its centre, and more if they have gaps."""
    rows, wanted, count = len(brief.rows), brief.wanted, brief.wanted or brief.known_count
    pieces = count + count // 2 + 8
    if brief.thorough:
        pieces = max(4 * count, _FEWEST_FOR_A_GIVEN_K if wanted else _FEWEST_PIECES)
    return min(pieces, rows if wanted else min(int(rows * present / SMALLEST_CLUSTER) + 2, _MOST_PIECES))
