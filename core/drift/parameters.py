"""The detector's tuned numbers. `python -m benchmarks.drift_ablation` measures what each is worth."""

from driftnest.core.compiled import Parameters


class DriftParameters(Parameters):
    # A limit is `margin` times the farthest earlier window, or times `deviations` standard deviations.
    margin: float = 1.3
    margin_per_log_width: float = 0.1  # more features give more chances of a false alarm
    deviations: float = 4.0
    few_windows: float = 9.0  # with this many independent windows behind it, `deviations` is doubled
    few_points: float = 150.0  # with this many points behind it, the margin is doubled
    least_windows: float = 4.0  # learned before a window of that length is judged
    least_effect: float = 1.4  # the smallest change that counts, in standard deviations of 16-point means
    memory: float = 20_000.0  # points over which the reference fades
    # Signals.
    spike: float = 7.0  # standard deviations at which a lone value is cut off
    least_inflation: float = 2.0  # 1 / (1 - R²) from which a feature counts as related to the others
    relation_memory: float = 400.0  # points over which relations follow the features' means
    gross_gain: float = 1.7  # the factor, of a gain or a typical step, that needs no margin in long windows
    gross_fading: float = 1.25  # the same for the loss of a cycle's strength: 2 is a reversal
    least_cycle: float = 0.1  # the share of a feature's variance that a cycle must explain
    # Groups.
    group_shift: float = 1.2  # the move, in a group's standard deviations, that its tests look for
    group_evidence: float = 13.0  # the log likelihood ratio that they need, plus log(width)
    common_tail: float = 0.4  # far points are no evidence once they are this share of their group
    creep: float = 3.0  # times its lag to the fourth, in spreads: how much faster a group's mean follows
    # Episodes.
    release: float = 0.5  # the part of its limit at which a change counts as still there
    habituation: float = 0.75  # how far the range widens towards an episode that has passed
    most_widening: float = 3.0  # and by what factor at most
    overlap: float = 3.0  # limits beyond an open episode's range at which a change opens another
