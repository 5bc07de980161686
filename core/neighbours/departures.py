"""Episodes in which one key has left its neighbours."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from driftnest.core.compiled import I64
from driftnest.core.interface.events import DriftEvent, DriftEventType, FeatureChange, Moment, Severity
from driftnest.core.interface.wording import number, when
from driftnest.core.neighbours.parameters import PERIOD
from driftnest.core.neighbours.window import Levels, Window

LASTING = 3 * PERIOD  # slots
MOST_FEATURES = 8
CLEAR = 3.5  # standard errors, for a shift that is judged from a few slots
MEDIUM, HIGH = 1.4, 3.5  # shifts, in limits
PLAIN_RATIO = 1.35  # One nearer to 1 reads better as a difference.


@dataclass
class Departure:
    key: int
    features: list[int]  # the first decides the verdict
    side: int
    episode: int
    since: Moment
    severity: Severity
    by_ratio: bool  # how it is worded
    before: Levels
    during: Levels

    def contrast(self, levels: Levels) -> float:
        return levels.own / levels.neighbours if self._is_ratio(levels) else levels.own - levels.neighbours

    def words(self, levels: Levels) -> str:
        """'2.0 times', or '3.1 above'."""
        contrast = self.contrast(levels)
        if self._is_ratio(levels):
            return f"{number(contrast, contrast)} times"
        return (
            f"{number(abs(contrast), abs(self.contrast(self.during)))} {'below' if contrast < 0 else 'above'}"
        )

    def _is_ratio(self, levels: Levels) -> bool:
        return self.by_ratio and levels.neighbours > 0 <= levels.own


class Departures:
    def __init__(
        self, names: Sequence[str], key_name: Callable[[int], str], new_episode: Callable[[], int]
    ) -> None:
        self._names, self._key_name, self._new_episode = names, key_name, new_episode
        self.open: dict[tuple[int, int], Departure] = {}  # by key and feature
        self._sustained: dict[tuple[int, int], Departure] = {}  # the last of each, which another may undo

    def find(self, window: Window, at: Moment) -> Iterator[tuple[int, DriftEvent]]:
        """Open an episode for each key that has newly departed, with its clearest feature first."""
        sizes, limits, _, departed = window.shifts
        for key in np.flatnonzero(departed.any(axis=1)).tolist():
            features = [
                each for each in np.flatnonzero(departed[key]).tolist() if (key, each) not in self.open
            ]
            features.sort(key=lambda each: -abs(sizes[key, each]) / limits[key, each])
            if features and (
                event := self._begin(window, key, features, _likeliest_onset(window, key, features[0]), at)
            ):
                yield key, event

    def confirm(self, window: Window, key: int, feature: int, onset: int, at: Moment) -> DriftEvent | None:
        """Open one for a change that began inside this slot, if it shows from there or from the next."""
        return self._begin(window, key, [feature], onset, at) or self._begin(
            window, key, [feature], onset + 1, at
        )

    def covers(self, window: Window, key: int, feature: int, onset: int) -> bool:
        """Whether a change from this slot on has been told already."""
        last = self._sustained.get((key, feature))
        return (key, feature) in self.open or (
            last is not None and abs(window.place_of(last.since) - onset) <= PERIOD
        )

    def verdicts(self, window: Window, at: Moment) -> Iterator[tuple[int, DriftEvent]]:
        for (key, feature), departure in [*self.open.items()]:
            if feature == departure.features[0] and (event := self._verdict(window, departure, at)):
                for each in departure.features:
                    del self.open[key, each]
                yield key, event

    def forget(self, key: int) -> None:
        for feature in range(len(self._names)):
            self._sustained.pop((key, feature), None)

    def as_metadata(self) -> list[Any]:
        return [
            [astuple(each) for (_, feature), each in table.items() if feature == each.features[0]]
            for table in (self.open, self._sustained)
        ]

    def restore(self, metadata: list[Any]) -> None:
        opened, sustained = ([*map(_restored, each)] for each in metadata)
        self.open = {(each.key, feature): each for each in opened for feature in each.features}
        self._sustained = {(each.key, each.features[0]): each for each in sustained}

    def _begin(
        self, window: Window, key: int, features: list[int], onset: int, at: Moment
    ) -> DriftEvent | None:
        """None unless the first feature is beyond its limit from this place in the window."""
        lead = features[0]
        before, during = _split(window.compared(key, lead), onset)
        if not (len(before) and len(during)):
            return None
        residuals = window.residuals[key, lead] - np.median(window.residuals[key, lead, before])
        shift, limit = float(np.median(residuals[during])), window.shifts.limits[key, lead]
        if not (
            abs(shift) > limit and abs(shift) > CLEAR * window.shifts.noise[key, lead] / len(during) ** 0.5
        ):
            return None
        during = during[np.argmax(residuals[during] / shift > 0.5) :]
        departure = Departure(
            key=key,
            features=features[:MOST_FEATURES],
            side=1 if shift > 0 else -1,
            episode=self._new_episode(),
            since=window.start_of(key, during[0]),
            severity="high"
            if abs(shift) > HIGH * limit
            else "medium"
            if abs(shift) > MEDIUM * limit
            else "low",
            by_ratio=bool(window.by_ratio[lead]) and abs(shift) > math.log(PLAIN_RATIO),
            before=window.levels(key, lead, before),
            during=window.levels(key, lead, during),
        )
        self.open |= {(key, feature): departure for feature in departure.features}
        return self._event("drift.suspected", window, departure, self._sentence(departure), at)

    def _verdict(self, window: Window, departure: Departure, at: Moment) -> DriftEvent | None:
        key, lead, onset = departure.key, departure.features[0], _onset(window, departure)
        subject, since = f"{self._names[lead]} at {self._key_name(key)}", when(departure.since)
        before, during = _split(window.compared(key, lead), onset)
        if not (len(before) and len(during)):
            summary = (
                f"{subject} has had too few readings beside its neighbours' since {since} to be compared."
            )
            return self._event("drift.temporary", window, departure, summary, at)
        if len(during) < PERIOD:
            return None
        residuals, latest = window.residuals[key, lead], during[-PERIOD:]
        remaining = departure.side * (np.median(residuals[latest]) - np.median(residuals[before]))
        if remaining < window.shifts.limits[key, lead] / 2:
            window.set_aside(key, departure.features, slice(onset, None))
            summary = (
                f"{subject} is back in line. It had read {departure.words(departure.during)} its neighbours' "
                f"from {since}, against {departure.words(departure.before)} before."
            )
            return self._event("drift.temporary", window, departure, summary, at)
        departure.during = window.levels(key, lead, during)
        if during[-1] - onset + 1 < LASTING:
            return None
        window.set_aside(key, departure.features, slice(onset))
        summary, reverts = self._sentence(departure), self._undone_by(departure)
        self._sustained[key, lead] = departure
        return self._event("drift.sustained", window, departure, summary, at, reverts)

    def _undone_by(self, departure: Departure) -> int | None:
        earlier = self._sustained.get((departure.key, departure.features[0]))
        if earlier is None or earlier.side == departure.side:
            return None
        now, before, during = map(earlier.contrast, (departure.during, earlier.before, earlier.during))
        return earlier.episode if abs(now - before) < abs(during - before) / 2 else None

    def _sentence(self, departure: Departure) -> str:
        name = self._key_name(departure.key)
        lead, *others = (self._names[each] for each in departure.features)
        own, neighbours = departure.during
        gap = max(abs(own - neighbours), abs(departure.before.own - departure.before.neighbours))
        own_text, neighbours_text = (
            number(each, min(gap, abs(each)) if departure.by_ratio else gap) for each in (own, neighbours)
        )
        return (
            f"{lead} at {name} has read {departure.words(departure.during)} its neighbours' since "
            f"{when(departure.since)} ({own_text} against {neighbours_text}), "
            f"after {departure.words(departure.before)} before"
            + (f"; {' and '.join(others)} left theirs too." if others else ".")
        )

    def _event(
        self,
        kind: DriftEventType,
        window: Window,
        departure: Departure,
        summary: str,
        at: Moment,
        reverts: int | None = None,
    ) -> DriftEvent:
        lead, *others = departure.features
        levels = {lead: (departure.before, departure.during)}
        for feature in others:
            before, during = _split(window.compared(departure.key, feature), _onset(window, departure))
            if len(before) and len(during):
                levels[feature] = (
                    window.levels(departure.key, feature, before),
                    window.levels(departure.key, feature, during),
                )
        return DriftEvent(
            type=kind,
            at=at,
            summary=summary,
            episode=departure.episode,
            since=departure.since,
            causes=("neighbours",),
            severity=departure.severity,
            features=tuple(FeatureChange(self._names[each], a.own, b.own) for each, (a, b) in levels.items()),
            neighbours=tuple(
                FeatureChange(self._names[each], a.neighbours, b.neighbours)
                for each, (a, b) in levels.items()
            ),
            reverts=reverts,
        )


def _likeliest_onset(window: Window, key: int, feature: int) -> int:
    """The place from which the residuals are most often nearer the shifted level than the earlier one."""
    places, shift = window.compared(key, feature), window.shifts.sizes[key, feature]
    residuals = window.residuals[key, feature, places]
    baseline = np.median(residuals[: max(PERIOD, len(places) - 2 * PERIOD)])
    votes = np.clip((residuals[-LASTING:] - baseline) / shift, 0, 1) - 0.5
    return int(places[-1 - np.cumsum(votes[::-1]).argmax()])


def _onset(window: Window, departure: Departure) -> int:
    return max(0, window.place_of(departure.since))


def _split(places: I64, onset: int) -> tuple[I64, I64]:
    """The four periods before an onset, and all after it."""
    return places[places < onset][-4 * PERIOD :], places[places >= onset]


def _restored(fields: list[Any]) -> Departure:
    key, features, side, episode, since, severity, by_ratio, before, during = fields
    return Departure(
        key, features, side, episode, Moment(*since), severity, by_ratio, Levels(*before), Levels(*during)
    )
