"""Which features of a wide model the page shows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from driftnest.core.compiled import F32, F64
from driftnest.core.model.model import Model

MOST_FEATURES = 24
FEW_FEATURES = 10  # These all fit across the page, so they keep the user's order.
LEAST_SEPARATION = 1.0  # in standard deviations


def choose_features(
    model: Model, slots: list[int], named: Iterable[str], kept: Sequence[int], variation: F64
) -> list[int]:
    """Those that tell the clusters in `slots` apart, in turn with those that drifts `named`.

    Those that vary most fill any room. What a reader already sees is `kept`, and stays first.
    """
    shown, registry = model.names.shown(), model.chain.registry
    if len(shown) <= FEW_FEATURES:
        return list(shown)
    by_name = {name: feature for feature, name in shown.items()}
    drifted = [by_name[name] for name in named if name in by_name]
    telling = list(separating(registry.centres[slots], registry.spreads[slots]))
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(telling, drifted))
    wanted = itertools.chain(drifted[: MOST_FEATURES // 4], kept) if kept else ()
    ranked = dict.fromkeys(itertools.chain(wanted, in_turn, np.argsort(-variation, kind="stable").tolist()))
    chosen = [feature for feature in ranked if feature in shown][:MOST_FEATURES]
    return [feature for feature in dict.fromkeys([*kept, *telling, *chosen]) if feature in chosen]


def separating(centres: F32, spreads: F32) -> Iterator[int]:
    """Each is the best for the pair of clusters that the earlier ones separate least.

    A feature separates two clusters by the distance of their centres over the root of their summed variances.
    """
    pairs = np.array(np.triu_indices(len(centres), 1))

    def separation(pair: slice | int, feature: slice | int) -> F64:
        (one, other), variances = (
            centres[:, feature][pairs[:, pair]],
            spreads[:, feature][pairs[:, pair]] ** 2,
        )
        return np.nan_to_num(abs(one - other) / np.sqrt(variances.sum(axis=0) + 0.01))

    apart, unused = np.zeros(pairs.shape[1]), np.ones(centres.shape[1], bool)
    while np.isfinite(apart).any() and np.count_nonzero(~unused) < MOST_FEATURES:
        pair = int(apart.argmin())
        gains = separation(pair, slice(None)) * unused
        if gains.max() < LEAST_SEPARATION:
            apart[pair] = np.inf
            continue
        feature = int(gains.argmax())
        unused[feature] = False
        apart += separation(slice(None), feature) ** 2
        yield feature
