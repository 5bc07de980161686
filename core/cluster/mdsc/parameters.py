"""MDSC's tuned numbers. docs/quality.md says how they were chosen, and what each is worth."""

from driftnest.core.compiled import Parameters


class MdscParameters(Parameters):
    # A micro-cluster.
    tails: float = 6.0  # the degrees of freedom of its t distribution, rounded up
    isotropy: float = 0.05  # its least variance, as a share of its mean variance
    edge: float = 1.8  # it learns up to a squared distance of this times (features + 8)
    negligible: float = (
        3.0  # the log of the odds at which it gets no share of a point, so that it stays crisp
    )
    background_width: float = 3.0  # the background's variance, over that of all micro-clusters together
    # The price of one more micro-cluster, in nats.
    price: float = 1.6  # times log(points)
    feature_price: float = 0.8  # the same, for each feature beyond two
    effect: float = 0.016  # for each feature beyond two and each point of the sample
    detail: float = (
        0.1  # overlapping ones are one if their variances are under this share of the background's
    )
    # The barrier between two micro-clusters, in standard deviations of separation.
    barrier: float = 3.35  # the height that parts them
    valley: float = 0.25  # added for each Poisson standard deviation of the valley's depth
    density_step: float = 1.0  # for the log of the ratio of their densities
    mass: float = 0.65  # for log(their points / 100)
    wide: float = 0.9  # for log(features / 2)
    many: float = 0.6  # taken off for log(micro-clusters)
    border: float = 0.7  # the log of how much fainter than two groups one must be not to bridge them
    patience: float = 0.15  # the share of a cluster's age for which a doubtful merge or split must last
    # Motion.
    motion_price: float = 22.0  # the squared error, in variances, by which a filter must beat the chosen one
    fastest: float = 0.25  # the gain of the fastest filter
    # Regimes.
    window: float = 7.0  # points that are compared with each regime, and in addition
    cycle: float = 0.2  # this times the steps that the regime takes to cross its own spread
    novelty: float = 0.32  # the divergence from every regime that opens a new one
    restless: float = 0.22  # added to that, for each unit of a regime's usual divergence
    hysteresis: float = 0.9  # another regime takes over below this share of the current one's divergence
    step_weight: float = 1.1  # of a difference in step size, against one in the mean
    floor: float = 0.035  # the share of a feature's usual variance that is added to every regime's
    jump: float = 1.85  # a squared step this many times the usual one, and more in few features, is a jump
    regime_edge: float = 4.5  # a regime ends at a squared distance of this times (features + 6)
