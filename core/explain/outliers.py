"""Names the features that make a point an outlier: where it is farthest from the nearest cluster."""

import numpy as np

from driftnest.core.cluster.registry import LIVE, NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F64, I32, Parameters, kernel, link
from driftnest.core.explain.precision import VISIBLE, rounded
from driftnest.core.interface.batch import MOST_UNUSUAL
from driftnest.core.interface.stage import Stage
from driftnest.core.preprocess.scaling import Scaler
from driftnest.core.stats.selection import smallest


class OutlierParameters(Parameters):
    least_spread: float = 0.003  # in scaled units, for a cluster of duplicates
    # After the first, a feature is named if it is this far off:
    deviations: float = 3.0  # in the cluster's standard deviations,
    part_of_first: float = 0.25  # and as a part of the first one's distance


class OutlierExplainer(Stage):
    parameters: OutlierParameters
    scaler: Scaler = link()
    registry: ClusterRegistry = link()

    @kernel
    def explain(self, features: I32, values: F64) -> None:
        """For the current point: each unusual feature's number plus one, and its value and usual value."""
        slot, parameters, scaler = self.nearest(), self.parameters, self.scaler
        distances = np.zeros(len(self.point.row))
        for feature in range(len(distances) if slot != NO_CLUSTER else 0):
            distances[feature] = self.squared_deviation(slot, feature)
        least = 0.0
        for rank, feature in enumerate(smallest(-distances, MOST_UNUSUAL)):
            if distances[feature] > least:
                usual = self.registry.centres[slot, feature] / scaler.gain[feature] + scaler.origin[feature]
                features[rank], values[rank, 0] = feature + 1, self.point.values[feature]
                values[rank, 1] = rounded(usual, scaler.gain[feature], VISIBLE)
            least = max(least, parameters.deviations**2, parameters.part_of_first**2 * distances[feature])

    @kernel
    def nearest(self) -> int:
        """The live cluster with the least sum of squared deviations, capped so that no one decides."""
        best, least = NO_CLUSTER, np.inf
        for slot in range(1, len(self.registry.ids)):
            if self.registry.states[slot] == LIVE:
                total = 0.0
                for feature in range(len(self.point.row)):
                    total += min(self.squared_deviation(slot, feature), 4 * self.parameters.deviations**2)
                if total < least:
                    best, least = slot, total
        return best

    @kernel
    def squared_deviation(self, slot: int, feature: int) -> float:
        """In the cluster's standard deviations; 0 if the point or the cluster lacks the feature."""
        floor = max(self.parameters.least_spread, self.scaler.resolution[feature] / 2)
        gap = self.point.row[feature] - self.registry.centres[slot, feature]
        deviation = gap / max(self.registry.spreads[slot, feature], floor)
        return 0.0 if np.isnan(deviation) else deviation * deviation
