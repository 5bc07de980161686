"""Each cluster's share of the points, by the engine's labels.

These name the clusters in an explanation. They decide nothing, unless the user asks for the rule of
the UIClust paper (its Algorithm 3) by setting one of its two thresholds.
"""

from driftnest.core.cluster.period_stats import PeriodStats
from driftnest.core.cluster.registry import NO_CLUSTER, ClusterRegistry
from driftnest.core.compiled import F32, I64, State, array, kernel
from driftnest.core.interface.events import ClusterChange
from driftnest.core.settings import ModelSettings

PAPER_OUTLIERS, PAPER_SHARES = 0.18, 0.6
BEYOND_CHANCE = 3.5  # standard deviations
MEMORY = 8


class Shares(State):
    by_thresholds: bool = False
    outlier_threshold: float = PAPER_OUTLIERS
    share_threshold: float = PAPER_SHARES
    periods: int = 0  # that `usual` was learned from
    registry_changes: int = 0
    points: int = 0  # that `during` was taken from
    period_points: int = 0  # in the last calm period
    counts: I64 = array("slot")  # in the episode
    usual: F32 = array("slot")
    during: F32 = array("slot")  # in the episode
    ids: I64 = array("slot", fill=-1)  # whose shares they are

    def configure(self, settings: ModelSettings) -> None:
        self.by_thresholds = bool(settings.outlier_threshold or settings.share_threshold)
        self.outlier_threshold = settings.outlier_threshold or PAPER_OUTLIERS
        self.share_threshold = settings.share_threshold or PAPER_SHARES

    @kernel
    def learn(self, stats: PeriodStats, registry: ClusterRegistry) -> None:
        """Take a calm period as normal. The past is dropped if clusters have come or gone."""
        if registry.changes != self.registry_changes:
            self.periods, self.registry_changes = 0, registry.changes
        labelled = stats.points - stats.unready
        if labelled > 0:
            self.periods, self.period_points = min(self.periods + 1, MEMORY), labelled
            for slot in range(len(self.usual)):
                self.usual[slot] += (share_of(stats, slot) - self.usual[slot]) / self.periods
                self.ids[slot] = registry.ids[slot]

    @kernel
    def count(self, slot: int) -> None:
        if slot >= 0:
            self.counts[slot] += 1

    @kernel
    def count_period(self, stats: PeriodStats) -> None:
        for slot in range(len(self.counts)):
            self.counts[slot] = stats.counts[slot] - (stats.unready if slot == NO_CLUSTER else 0)

    @kernel
    def note(self, registry: ClusterRegistry) -> None:
        """Keep the episode's shares so far."""
        self.points = self.counts.sum()
        for slot in range(len(self.usual)):
            self.during[slot] = self.counts[slot] / max(self.points, 1)
            if self.ids[slot] != registry.ids[slot]:
                self.ids[slot], self.usual[slot] = registry.ids[slot], 0

    def changes(self) -> list[ClusterChange]:
        """The clusters that gained or lost more than chance explains, the largest change first."""
        if self.periods == 0 or self.points == 0:
            return []
        rows = zip(self.ids.tolist(), self.usual.tolist(), self.during.tolist(), strict=True)
        known = [(each, round(old, 4), round(new, 4)) for each, old, new in rows if each >= 0 and old != new]
        points, periods = min(self.points, self.period_points or self.points), self.periods
        return [
            ClusterChange(cluster, "gained" if after > before else "lost", before, after)
            for cluster, before, after in sorted(known, key=lambda row: -abs(row[2] - row[1]))
            if differ(before, after, points, periods)
        ]

    def of(self, cluster: int) -> tuple[float, float]:
        """A cluster's share before the episode and in it."""
        slot = self.ids.tolist().index(cluster)
        return round(float(self.usual[slot]), 4), round(
            float((self.during if self.points else self.usual)[slot]), 4
        )

    def broken_rule(self) -> str:
        return "outliers" if self.during[NO_CLUSTER] > self.outlier_threshold else "cluster_share"

    @kernel
    def passes_thresholds(self, stats: PeriodStats, registry: ClusterRegistry) -> bool:
        """The paper's test, but against the reference, and only where chance cannot explain it."""
        labelled = stats.points - stats.unready
        if self.periods == 0 or labelled == 0:
            return False
        if share_of(stats, NO_CLUSTER) > self.outlier_threshold:
            return True
        for slot in range(1, len(self.usual) if registry.changes == self.registry_changes else 0):
            before, after = self.usual[slot], share_of(stats, slot)
            if abs(after - before) > self.share_threshold * before and _differ(
                before, after, labelled, self.periods
            ):
                return True
        return False


@kernel
def share_of(stats: PeriodStats, slot: int) -> float:
    count = stats.counts[slot] - (stats.unready if slot == NO_CLUSTER else 0)
    return count / max(stats.points - stats.unready, 1)


def differ(before: float, after: float, points: int, periods: int) -> bool:
    """Whether a share of one period's points is too far from that of some earlier periods to be chance."""
    middle = (before + after) / 2
    return (after - before) ** 2 > BEYOND_CHANCE**2 * middle * (1 - middle) * (1 + 1 / periods) / points


_differ = kernel(differ)  # Python calls the plain function, so that the first drift compiles nothing.
