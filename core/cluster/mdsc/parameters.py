"""MDSC's tuned numbers. docs/quality.md says how they were chosen, and what each is worth."""

from driftnest.core.compiled import Parameters


class MdscParameters(Parameters):
    # A micro-cluster.
    tails: float = 5.5  # the degrees of freedom of its t distribution, rounded up
    negligible: float = 1.6  # the log of the odds at which it gets no share of a point
    # The price of one more micro-cluster, in nats.
    price: float = 1.4  # times the log of the choices that it was picked from
    feature_price: float = 0.8  # times log(points), for each feature beyond two
    effect: float = 0.011  # for each feature beyond two and each point of the sample
    detail: float = 0.1  # overlapping ones are one if their variances are under this share of the stream's
    # The barrier between two groups of micro-clusters: the log of their points over their overlap.
    barrier: float = 3.35  # the height that parts them
    step: float = 2.2  # added for the log of how much denser they are than the micro-clusters on their border
    dip: float = 3.8  # added for the log of how much denser those are than the border itself
    tailed: float = 2.6  # added for their kurtosis: a blob has tails, and a piece of a shape has none
    mass: float = 0.66  # added for the log of the groups' points
    many: float = 1.0  # taken off for the log of the mixture's micro-clusters
    pieces: float = 1.6  # taken off for the log of the groups' own
    loyalty: float = 0.9  # taken off between parts of one cluster
    patience: float = 0.23  # the share of a cluster's age for which a doubtful split must last
    # Motion.
    motion_price: float = 20.0  # the squared error, in variances, by which a filter must beat the chosen one
    # Regimes.
    window: float = 6.0  # points in the short window, and in addition
    cycle: float = 1.0  # this times the steps that the regime takes to cross its own spread
    novelty: float = 0.105  # the divergence from every regime that opens a new one
    brake: float = 0.78  # that grows as this power of the number of known regimes
    merge: float = 0.035  # the divergence under which two regimes are one
    step_weight: float = 1.8  # of a difference in step size, against one in the mean or spread
    lull: float = 0.45  # the weight of varying less than a regime, in the short window
    floor: float = 0.11  # the share of a feature's usual variance that is added to every regime's
    wander: float = 40.0  # a feature that takes more steps than this to cross its spread wanders
