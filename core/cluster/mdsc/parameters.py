"""MDSC's tuned numbers. docs/quality.md says how they were chosen, and what each is worth."""

from driftnest.core.compiled import Parameters


class MdscParameters(Parameters):
    lean: float = 0.2  # the excess of variance on one side of the centres at which a feature is skewed
    # A micro-cluster.
    tails: float = 7.0  # the degrees of freedom of its t distribution, rounded up
    negligible: float = 1.4  # the log of the odds at which it gets no share of a point
    # The price of one more micro-cluster, in nats.
    price: float = 1.5  # times the log of the choices that it was picked from
    feature_price: float = 1.0  # times log(points), for each feature beyond two
    effect: float = 0.008  # for each feature beyond two and each point of the sample
    detail: float = 0.1  # overlapping ones are one if their variances are under this share of the stream's
    # The barrier between two groups of micro-clusters.
    barrier: float = 4.0  # the height that parts them, and what adds to it:
    gap: float = 6.0  # the log of the widest gap between their points, over what chance would leave
    dip: float = 3.0  # the log of how much denser the micro-clusters on their border are than the border
    step: float = 3.5  # the log of how much denser the groups are than those micro-clusters
    apart: float = 1.5  # each standard deviation between those micro-clusters
    tailed: float = 2.5  # their kurtosis: a blob has tails, and a piece of a shape has none
    few: float = 15.0  # one over the number of all micro-clusters, since shapes need many
    balance: float = 1.0  # the log of the lighter group's points over the heavier one's
    loyalty: float = 1.5  # taken off between parts of one cluster
    patience: float = 0.2  # the share of a cluster's age for which a doubtful split must last
    # Motion.
    motion_price: float = 20.0  # the squared error, in variances, by which a filter must beat the chosen one
    # Regimes.
    window: float = 6.0  # points in the short window, and in addition
    cycle: float = 1.0  # this times the steps that the regime takes to cross its own spread
    novelty: float = 0.1  # the divergence from every regime that opens a new one
    brake: float = 0.8  # that grows as this power of the number of known regimes
    merge: float = 0.03  # the divergence under which two regimes are one
    step_weight: float = 1.5  # of a difference in step size, against one in the mean or spread
    lull: float = 0.5  # the weight of varying less than a regime, in the short window
    floor: float = 0.12  # the share of a feature's usual variance that is added to every regime's
    wander: float = 40.0  # a feature that takes more steps than this to cross its spread wanders
