"""Turns a point's readings into the features that a model learns, as `interface/encodings.py` lists them.

Later stages need know nothing of kinds. To a stream of plain numbers, this stage only screens and copies.
"""

import functools
import logging
from collections.abc import Sequence

import numpy as np

from driftnest.core.compiled import F32, F64, I32, U8, array, kernel
from driftnest.core.interface.categories import Words, word_of
from driftnest.core.interface.encodings import COSINE, OTHER, PLAIN, RATE, SECONDS_IN, SINE, VALUE, Encoding
from driftnest.core.interface.events import ModelEvent, Moment
from driftnest.core.interface.feature_names import FeatureNames
from driftnest.core.interface.stage import Stage
from driftnest.core.interface.stored import StoredFields
from driftnest.core.preprocess.counters import Counters
from driftnest.core.preprocess.kind_evidence import NOTHING, KindEvidence
from driftnest.core.preprocess.sentinels import TOLD_AT, Sentinels
from driftnest.core.settings import Kind, ModelSettings

MOST_VALUES = 24  # of a category, that get a feature each
ROLES: dict[Kind, int] = {"number": PLAIN, "counter": RATE, "angle": COSINE, "category": OTHER}

_LOG = logging.getLogger(__name__)


class FeatureEncoder(Stage):
    """A category keeps a spare VALUE at 0 for its next new value, which then has a past to differ from."""

    points: int = 0
    stale: bool = False  # whether Python must revise the features before the next point
    encoded: int = 0  # features that are not PLAIN
    derived: int = 0
    roles: U8 = array("feature")
    sources: I32 = array("feature")
    codes: F64 = array("feature", fill=np.nan)  # of each VALUE
    has_room: U8 = array("feature")  # 1 for a category until a value has had to be OTHER
    declared: U8 = array("feature")  # 1 where the settings give the kind
    sentinels: Sentinels
    counters: Counters
    evidence: KindEvidence

    def configure(self, settings: ModelSettings, names: FeatureNames) -> None:
        for feature, (role, source, word, code) in names.encodings.items():
            self.roles[feature], self.sources[feature], self.codes[feature] = role, source, code
            self.has_room[feature] = role == OTHER and not word
        self.encoded, self.derived = len(names.encodings), len(names) - len(names.inputs)
        self.declared[:], self.sentinels.exempt[:] = 0, self.roles == OTHER
        for feature, role in declared_roles(settings, names).items():
            self.declared[feature], self.evidence.tests[feature] = 1, NOTHING
            self.sentinels.exempt[feature] = role in (PLAIN, OTHER)
            self.stale |= role != names.role(feature)

    def restart_stream(self) -> None:
        self.counters.readings[:] = np.nan

    @kernel
    def needs_revision(self) -> bool:
        """Whether the gathered point must wait for Python."""
        for feature in range(len(self.roles) if self.derived and not self.point.frozen else 0):
            if self.has_room[feature] and self.is_unknown(feature):
                return True
        return self.stale

    @kernel
    def is_unknown(self, category: int) -> bool:
        code = self.point.readings[category]
        for feature in range(category + 1, len(self.codes)):
            if self.codes[feature] == code and self.sources[feature] == category:
                return False
        return not np.isnan(code)

    @kernel
    def prepare(self) -> None:
        self.points += 1
        self.sentinels.screen(self.point.readings, True)
        testing = self.evidence.testing and not self.point.frozen
        if testing and self.evidence.observe(self.point.readings, self.points):
            self.stale = True
        self.encode(True)

    @kernel
    def predict(self) -> None:
        self.sentinels.screen(self.point.readings, False)
        self.encode(False)

    @kernel
    def encode(self, learning: bool) -> None:
        point = self.point
        readings, values, missing = point.readings, point.values, 0
        for feature in range(len(values)):
            values[feature] = readings[feature]
            missing += np.isnan(readings[feature])
        point.missing, point.missing_inputs = missing, missing - self.derived
        if self.encoded:
            self.derive(learning)

    @kernel
    def derive(self, learning: bool) -> None:
        point, roles = self.point, self.roles
        readings, values, missing = point.readings, point.values, 0
        for feature in range(len(values)):
            role, source = roles[feature], self.sources[feature]
            reading = readings[source]
            if role == RATE:
                values[feature] = self.rate(feature) if learning else np.nan
            elif role == COSINE:
                values[feature] = np.cos(np.radians(reading % 360))
            elif role == SINE:
                values[feature], point.stuck[feature] = np.sin(np.radians(reading % 360)), point.stuck[source]
            elif role == OTHER:
                values[feature] = np.nan if np.isnan(reading) else 1.0
            elif role == VALUE:
                values[feature] = np.nan if np.isnan(reading) else 1.0 * (reading == self.codes[feature])
                values[source] -= values[feature]
        for feature in range(len(values)):
            missing += np.isnan(values[feature])
            if roles[feature] == OTHER:  # Its code is no measurement, and so cannot be stuck.
                readings[feature] *= 0
        point.missing = missing

    @kernel
    def rate(self, feature: int) -> float:
        counters = self.counters
        had_unit = not np.isnan(counters.intervals[feature])
        rate = counters.rate(feature, self.point.readings[feature], self.point.time, self.points)
        self.stale |= not (had_unit or np.isnan(counters.intervals[feature]))
        return rate

    @kernel
    def restate(self, features: I32, values: F64, centre: F32, origin: F64, gain: F64) -> None:
        """Tell an outlier's unusual angles in degrees, once each. `centre` is its nearest cluster's."""
        kept = 0
        for rank in range(len(features)):
            feature, value, usual = features[rank] - 1, values[rank, 0], values[rank, 1]
            features[rank] = 0
            if feature >= 0 and self.roles[feature] in (COSINE, SINE):
                feature = sine = self.sources[feature]
                while self.roles[sine] != SINE or self.sources[sine] != feature:
                    sine += 1
                x = centre[feature] / gain[feature] + origin[feature]
                y = centre[sine] / gain[sine] + origin[sine]
                value, usual = self.point.readings[feature], np.rint(np.degrees(np.arctan2(y, x))) % 360
            if feature >= 0 and feature + 1 not in features[:kept]:
                features[kept], values[kept, 0], values[kept, 1] = feature + 1, value, usual
                kept += 1

    def revised(self, names: FeatureNames, words: Words) -> FeatureNames:
        """With the gathered point's new values of categories, and the unit of each rate."""
        names = FeatureNames(names, names.encodings.items())
        for feature, encoding in [*names.encodings.items()]:
            if encoding.role == RATE and not np.isnan(interval := self.counters.intervals[feature]):
                names.encodings[feature] = encoding._replace(word=_unit_of(interval))
            elif self.has_room[feature] and self.is_unknown(feature):
                code = float(self.point.readings[feature])
                _add_value(names, feature, word_of(code, words), code)
        return names

    def inherit(self, earlier: "FeatureEncoder", features: list[int]) -> None:
        """Keep what another has seen of these features' readings, which are this one's first features."""
        for own, other in ((self.sentinels, earlier.sentinels), (self.evidence, earlier.evidence)):
            for field in own.header.arrays:
                getattr(own, field)[: len(features)] = getattr(other, field)[features]
        self.points = earlier.points

    def take_events(self, names: FeatureNames, at: Moment) -> Sequence[ModelEvent]:
        if self.sentinels.has_news:
            self.sentinels.has_news = False
            self.log_notes(names)
        return ()

    def notes(self, names: FeatureNames) -> list[str]:
        """What was taken unasked, and how to undo it."""
        sentinels, found = self.sentinels, []
        for feature, (role, _, word, _) in names.encodings.items():
            if role in _REASONS and not self.declared[feature]:
                found.append(f"{names[feature]!r} {_REASONS[role]}. {_undoing(names[feature])}")
            elif role == OTHER and word:
                found.append(f"{names[feature]!r} has over {MOST_VALUES} values. The rest count as {word}.")
        return found + [
            f"{sentinels.latest[feature]:.7g} in {names[feature]!r} is read as no value, since it is far "
            f"from the others. {_undoing(names[feature])}"
            for feature in np.flatnonzero((sentinels.counts >= TOLD_AT) & (sentinels.exempt == 0)).tolist()
        ]

    def log_notes(self, names: FeatureNames) -> None:
        for note in self.notes(names):
            _log_once(note)

    def migrate(self, stored: StoredFields) -> None:
        """A stored model is not young, so its features keep their kinds."""
        self.points = self.evidence.parameters.youth


_REASONS = {RATE: "is read as a counter, by its rate", COSINE: "is read as an angle, in degrees"}


def declared_roles(settings: ModelSettings, names: FeatureNames) -> dict[int, int]:
    """By each input's own feature."""
    inputs = (feature for feature in range(len(names) if settings.kind else 0) if names.role(feature) < SINE)
    return {feature: ROLES[kind] for feature in inputs if (kind := settings.kind_of(names[feature]))}


def with_inputs(names: FeatureNames, roles: dict[str, int]) -> FeatureNames:
    """With these inputs added, and after them the features that they derive."""
    names = FeatureNames([*names, *roles], names.encodings.items())
    for feature, role in enumerate(roles.values(), len(names) - len(roles)):
        if role != PLAIN:
            names.encodings[feature] = Encoding(role, feature)
        if role in (COSINE, OTHER):
            _derive(names, SINE if role == COSINE else VALUE, feature)
    return names


def _derive(names: FeatureNames, role: int, source: int) -> None:
    names.encodings[len(names)] = Encoding(role, source)
    names.append(names[source])


def _add_value(names: FeatureNames, category: int, word: str, code: float) -> None:
    *known, last = names.family(category)
    if names.encodings[last].word:
        names.encodings[category] = Encoding(OTHER, category, "(other)")
        return
    names[last], names.encodings[last] = f"{names[category]}={word}", Encoding(VALUE, category, word, code)
    if len(known) < MOST_VALUES:
        _derive(names, VALUE, category)


def _unit_of(interval: float) -> str:
    """The longest that is about as short as the time between readings."""
    fitting = [unit for unit in ("day", "hour", "minute") if SECONDS_IN[unit] < 2 * interval]
    return "point" if interval == 0 else [*fitting, "second"][0]


def _undoing(name: str) -> str:
    return f"To read it as it is, set kind to {name + '=number'!r}."


@functools.lru_cache(maxsize=1024)
def _log_once(note: str) -> None:
    """However many models have it."""
    _LOG.warning("%s", note)
