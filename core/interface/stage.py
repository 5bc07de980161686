"""One step of a model. `model/chain.py` lists the stages, and calls each hook on all of them in turn.

A stage must be a pure function of those calls: no wall clock, and no unseeded randomness.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from driftnest.core.compiled import F32, F64, U8, State, array, hook, link
from driftnest.core.interface.batch import NO_TIME
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.stored import StoredFields
from driftnest.core.settings import ModelSettings

if TYPE_CHECKING:  # so that a change of wording compiles nothing
    from driftnest.core.interface.feature_names import FeatureNames

NOT_READY = -1  # in place of a cluster's slot, while there are no clusters or the point has no usable value

# The drift detector's verdict on a period. A drifted period is SUSPECTED the first time, then UNSETTLED until
# the episode ends: TEMPORARY (this period is as before) or SUSTAINED (this period is the new normal).
CALM, SUSPECTED, UNSETTLED, TEMPORARY, SUSTAINED = range(5)


class Point(State):
    """The point that is passing through the chain. Each stage reads what the earlier ones wrote."""

    offset: int = 0
    time: int = NO_TIME
    late: bool = False
    frozen: bool = False  # whether the model only labels and judges, and learns nothing
    # From the encoder, in the model's order of features. NaN is missing.
    readings: F64 = array("feature", fill=np.nan)  # as sent, but 0 for a category; NaN for a derived feature
    values: F64 = array("feature")  # the features, before scaling
    missing: int = 0  # how many values are NaN
    missing_inputs: int = 0  # and how many of the user's own fields
    stuck: U8 = array("feature")  # 1 where the value is that of a stuck sensor
    # From the scaler.
    row: F32 = array("feature")  # `values`, scaled; NaN also where a feature has no scale yet
    scaled: bool = False  # whether `row` holds at least one number; if not, it is not to be read
    complete: bool = False  # whether `row` has no NaN
    rescaled: bool = False  # whether this point changed the scale
    # From the engine.
    slot: int = NOT_READY  # in the cluster registry, or NO_CLUSTER for an outlier
    cluster: int = -1  # that slot's id
    score: float = 0.0  # 0 at a cluster's centre, 0.5 at its edge, below 1


class Stage(State):
    """A hook is skipped unless a stage overrides it. From `prepare` to `open_period`, with a `@kernel`.

    A stage's fields are its part of the snapshot. It keeps its tuned numbers in a `Parameters` part,
    and reads other stages through `link()` fields.
    """

    point: Point = link()

    @hook
    def configure(self, settings: ModelSettings, names: "FeatureNames") -> None:
        """Take settings and feature names: at the first point, and whenever either changes."""

    @hook
    def add_features(self, first: int) -> None:
        """The features from number `first` on have just joined. Their cells hold the fields' defaults."""

    @hook
    def drop_features(self, features: list[int]) -> None:
        """The settings no longer select these features, so from now on they are missing."""

    @hook
    def restart_stream(self) -> None:
        """On another stream from now on: forget offsets, times and open episodes, but keep the rest."""

    @hook
    def prepare(self) -> None:
        """See an on-time point before any stage learns it, even if all its values are missing."""

    @hook
    def rescale(self, factor: F32, shift: F32) -> None:
        """The scale has changed: what was at x in scaled units is now at x * factor + shift."""

    @hook
    def learn(self) -> None:
        """Learn an on-time point that has at least one value."""

    @hook
    def predict(self) -> None:
        """Help to label a point that is late or only asked about, and learn nothing from it."""

    @hook
    def judge_period(self) -> int:
        """Look at an ended period before any stage closes it. The chain takes the highest verdict."""
        return CALM

    @hook
    def close_period(self, verdict: int) -> None:
        """Act on the period and its verdict. This and `judge_period` skip periods with no scaled point."""

    @hook
    def open_period(self) -> None:
        """Start the next period."""

    @hook
    def take_events(self, names: "FeatureNames", at: Moment) -> Sequence[ModelEvent]:
        """After a point at which any kernel yielded to Python: do work put off, and word the events."""
        return ()

    def migrate(self, stored: StoredFields) -> None:
        """Claim this stage's fields from a snapshot of an earlier format, after the stages before it."""
        stored.fill(self)
