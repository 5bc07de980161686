"""Opens the engine of snapshot format 1, whose micro-clusters were Gaussians with no correlation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftnest.core.cluster.mdsc.mixture import BACKGROUND, FIRST, WHOLE, Mixture
from driftnest.core.cluster.mdsc.naming import Naming
from driftnest.core.compiled import F32, F64, I64, kernel
from driftnest.core.interface.stored import StoredFields


def room_for_format_1(stored: StoredFields) -> dict[str, int]:
    """Sizes of axes."""
    micros, points = stored.take("engine.colony.micros.weights"), stored.take("engine.colony.recent.owners")
    return {"micro": 2 * len(micros), "recent": 2 * len(points)}


def convert_format_1(naming: Naming, stored: StoredFields, resolution: F32) -> None:
    """Keep the micro-clusters, their ids and the latest points. The rest is learned again from those."""

    def micro(name: str) -> NDArray[Any]:
        return stored.take(f"engine.colony.micros.{name}")

    live = 1 + np.flatnonzero(micro("weights")[1:])  # Row 0 was the background.
    owners = stored.take("engine.colony.recent.owners")
    places = np.roll(np.arange(len(owners)), -1 - int(stored.take("engine.colony.recent.newest")))
    places = places[owners[places] >= 0]  # oldest first
    rows = stored.take("engine.colony.recent.rows")[places] + micro("travels")[owners[places]]
    renumbered = np.full(len(micro("weights")), BACKGROUND, np.int64)
    renumbered[live] = FIRST + np.arange(len(live))
    unseen = np.where(micro("seen")[live] > 0, 0, np.nan).astype(np.float32)
    weights = micro("weights")[live].astype(np.float64)

    mixture = naming.mixture
    mixture.now, mixture.sample.capacity = int(micro("now")) - len(rows), 2 * len(owners)
    _adopt_points(naming, np.ascontiguousarray(rows), renumbered[owners[places]])
    centres, variances = micro("centres")[live] + unseen, micro("variances")[live]
    _adopt_micro_clusters(
        mixture,
        resolution,
        centres,
        variances,
        weights * len(rows) / (weights.sum() or 1),
        micro("slots")[live].astype(np.int64),
    )
    stored.drop("engine.")


@kernel
def _adopt_points(naming: Naming, rows: F32, owners: I64) -> None:
    for point, row in enumerate(rows):
        naming.widen_range(row)
        naming.mixture.keep(row, not np.isnan(row.sum()), owners[point])


@kernel
def _adopt_micro_clusters(
    mixture: Mixture, resolution: F32, centres: F32, variances: F32, weights: F64, slots: I64
) -> None:
    mixture.calibrate(resolution)
    for each, weight in enumerate(weights):
        mixture.components.place(WHOLE, centres[each], variances[each], 1.0, max(weight, 0.5))
        mixture.open(FIRST + each, WHOLE, slots[each])
    if len(weights) > 0:
        mixture.fit_background(1.0)
