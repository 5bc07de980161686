"""UIClust's tuned numbers. `Model.tune` changes them without a compile."""

from driftnest.core.compiled import Parameters, link
from driftnest.core.stats.histograms import HistogramParameters
from driftnest.core.stats.valley import ValleyParameters


class RadiusParameters(Parameters):
    deviations: float = 4.0  # of the members' distances, beyond their mean
    small_sample: float = 5.0  # a radius is widened by this over its number of members
    smallest: float = 0.02


class TrackingParameters(Parameters):
    """How the main model follows calm periods."""

    shortest_memory: float = 64.0  # points that a centre rests on, however rare its cluster
    longest_memory: float = 50.0  # periods
    size_memory: float = 4.0  # periods that a cluster's size is a mean of, unless `horizon` is shorter
    fastest_rate: float = 0.7  # the most of a step that a centre takes in one period
    trend_rate: float = 0.25  # of the running means of those steps
    missed_points: float = 14.0  # a cluster that should have had this many, and had none, is gone
    new_feature_values: int = 4  # in one period, that give a cluster its first spread in a feature


class TrainingParameters(Parameters):
    """How a model is fitted to rows."""

    # Trends.
    trend_changes: int = 8  # a feature with fewer changes has no trend
    counter_reversals: float = 0.025  # the share of a counter's changes that may go the other way
    slow_step: float = 0.3  # a slow feature's mean change is under this share of its modes' deviation
    # Feature weights.
    continuous_step: float = 0.05  # a feature that changes by less than this is continuous, not a code
    rounded_steps: float = 1.5  # a feature is rounded if its largest change is over this many steps
    rounded_code_steps: float = 3.5  # the same when no feature is continuous
    most_weight: float = 64.0
    histogram: HistogramParameters
    # Overclustering. A quick search makes `quick_pieces` for each cluster, and `quick_spare_pieces` more.
    thorough_pieces: int = 4  # for each cluster
    fewest_pieces: int = 128
    fewest_pieces_given_k: int = 32
    most_pieces: int = 800
    quick_pieces: float = 1.5
    quick_spare_pieces: int = 8
    steps_with_missing_values: int = 3  # of Lloyd's, since such seeds were partly guessed
    # With a given k, Ward's method first leaves extra groups, of which the small ones are dropped.
    extra_groups_share: float = 0.5
    fewest_extra_groups: int = 12
    small_group_ratio: int = 8  # a small group has this many times fewer rows than the mean
    # Choosing k. `known` limits are for groups that the main model already tells apart.
    neighbours: int = 3  # that a group tries to join
    gap: float = 2.8
    known_gap: float = 0.0
    valley: float = 3.0
    known_valley: float = 0.5
    valley_test: ValleyParameters
    skew: float = 0.7
    known_skew: float = 0.3
    skew_errors: float = 4.0  # standard errors
    known_skew_errors: float = 2.0
    dominant_share: float = 0.6  # of the rows, in a group that may be cut into regimes
    smallest_regime: float = 0.04  # of the rows
    rows_to_split: int = 32
    split_steps: int = 8
    split_tolerance: float = 0.02
    # Lloyd's steps at the end, and the share of moved rows at which they stop.
    steps: int = 8
    quick_steps: int = 2
    tolerance: float = 0.01
    radius: RadiusParameters = link()
    # Pruning.
    smallest_cluster: int = 4  # rows
    wild_distance: float = 1000.0
    most_wild: float = 0.03  # of the rows
    most_background: float = 0.15  # of the rows
    background_width: float = 4.0  # times the radius of a cluster inside it
    artefact_missing: float = 0.35  # the share of its centre's features that an artefact's rows lack
    artefact_taken: float = 0.8  # the share of its rows that other groups reach
    largest_artefact: float = 0.25  # of the rows


class ScheduleParameters(Parameters):
    """When a model is trained, and on how many rows."""

    periods_sampled: float = 3.0
    most_period_rows: int = 4096  # that the sample grows to for a long period
    sampled_per_cluster: int = 14
    fewest_rows: int = 48  # to replace a model
    fewest_rows_per_cluster: int = 6
    quick_rows: int = 3  # times the fewest
    # The budget for thorough searches.
    points_per_row: float = 24.0  # points of the stream that pay for one row
    credit: float = 5.0  # whole samples that may be searched before they are paid for
    # Reasons to train while the stream is calm.
    outlier_factor: float = 1.5  # outliers are in excess above this times their usual share,
    outlier_margin: float = 0.005  # plus this share
    excess_outliers: float = 10.0
    excess_periods: int = 3
    widening: float = 2.0  # of a squared radius since the last training
    sample_growth: float = 1.5
    stream_growth: float = 3.0
    # A stream that was a skewed cloud is assumed to be one still, since a few quiet periods are not skewed.
    skew_trainings: int = 3
    most_regimes: int = 4  # with more clusters than this, it is not assumed


class SwapParameters(Parameters):
    """Whether a new model replaces the main one, and which ids carry over."""

    fewer_outliers: float = 5.0  # a better model has this many fewer,
    fewer_outliers_share: float = 0.01  # plus this share of the rows
    better_fit: float = 0.7  # or, with a given k, under this share of the squared error
    absent_rows: float = 8.0  # a group is absent from the newest rows if it should have this many there,
    absent_ratio: float = 10.0  # plus this times what it has
    gone_ratio: float = 10.0  # an old cluster is gone with this many times fewer rows than it should have
    farthest_move: float = 7.0  # in standard deviations; a cluster found farther away is another one
    smallest_deviation: float = 0.01  # that a cluster of duplicates counts as having
    unchanged: float = 0.85  # the Jaccard index of old and new rows at which a cluster keeps its centre
    # Old clusters with no rows all expire if the main model has over this many for each new one, plus spares.
    most_per_group: int = 2
    spare_clusters: int = 8
