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
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.open: dict[tuple[int, int], Departure] = {}  # by key and feature
        self._sustained: dict[tuple[int, int], Departure] = {}  # the last of each, which another may undo

    def begin(
        self, window: Window, key: int, features: Sequence[int], onset: int, new_episode: Callable[[], int]
    ) -> Departure | None:
        """Open an episode, if the key's first feature is beyond its limit from this place in the window."""
        lead = features[0]
        before, during = _split(window.compared(key, lead), onset)
        if not (len(before) and len(during)):
            return None
        residuals, limit = window.residuals[key, lead], window.shifts.limits[key, lead]
        shift = float(np.median(residuals[during]) - np.median(residuals[before]))
        if not abs(shift) > limit:
            return None
        during = during[np.argmax((residuals[during] - np.median(residuals[before])) / shift > 0.5) :]
        levels = [window.levels(key, lead, each) for each in (before, during)]
        severity: Severity = (
            "high" if abs(shift) > HIGH * limit else "medium" if abs(shift) > MEDIUM * limit else "low"
        )
        by_ratio = bool(window.by_ratio[lead]) and abs(shift) > math.log(PLAIN_RATIO)
        since, side = window.start_of(key, during[0]), 1 if shift > 0 else -1
        departure = Departure(
            key, [*features[:MOST_FEATURES]], side, new_episode(), since, severity, by_ratio, *levels
        )
        self.open |= {(key, feature): departure for feature in departure.features}
        return departure

    def begin_near(
        self, window: Window, key: int, feature: int, onset: int, new_episode: Callable[[], int]
    ) -> Departure | None:
        """The same for a change that began inside this slot, and so may show only from the next."""
        return self.begin(window, key, [feature], onset, new_episode) or self.begin(
            window, key, [feature], onset + 1, new_episode
        )

    def found(self, window: Window) -> Iterator[tuple[int, list[int], int]]:
        """Each key that has newly departed, with those features, the clearest first, and the onset."""
        sizes, limits, departed = window.shifts
        for key in np.flatnonzero(departed.any(axis=1)).tolist():
            features = [
                each for each in np.flatnonzero(departed[key]).tolist() if (key, each) not in self.open
            ]
            if features:
                features.sort(key=lambda each: -abs(sizes[key, each]) / limits[key, each])
                yield key, features, onset_of(window, key, features[0], sizes[key, features[0]])

    def suspicion(self, window: Window, departure: Departure, name: str, at: Moment) -> DriftEvent:
        return self._event("drift.suspected", window, departure, self._sentence(departure, name), at)

    def verdicts(
        self, window: Window, name_of: Callable[[int], str], at: Moment
    ) -> Iterator[tuple[int, DriftEvent]]:
        for (key, feature), departure in [*self.open.items()]:
            if feature == departure.features[0] and (
                event := self._verdict(window, departure, name_of(key), at)
            ):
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

    def _verdict(self, window: Window, departure: Departure, name: str, at: Moment) -> DriftEvent | None:
        key, lead, onset = departure.key, departure.features[0], _onset(window, departure)
        subject, since = f"{self._names[lead]} at {name}", when(departure.since)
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
        summary, reverts = self._sentence(departure, name), self._undone_by(departure)
        self._sustained[key, lead] = departure
        return self._event("drift.sustained", window, departure, summary, at, reverts)

    def _undone_by(self, departure: Departure) -> int | None:
        earlier = self._sustained.get((departure.key, departure.features[0]))
        if earlier is None or earlier.side == departure.side:
            return None
        now, before, during = map(earlier.contrast, (departure.during, earlier.before, earlier.during))
        return earlier.episode if abs(now - before) < abs(during - before) / 2 else None

    def _sentence(self, departure: Departure, name: str) -> str:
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


def onset_of(window: Window, key: int, feature: int, shift: float) -> int:
    """The place from which the residuals are most often nearer the shifted level than the earlier one."""
    places = window.compared(key, feature)
    residuals = window.residuals[key, feature, places]
    baseline = np.median(residuals[: max(PERIOD, len(places) - 2 * PERIOD)])
    votes = np.clip((residuals[-LASTING:] - baseline) / shift, 0, 1) - 0.5
    return int(places[-1 - np.cumsum(votes[::-1]).argmax()])


def _onset(window: Window, departure: Departure) -> int:
    return max(0, window.place_of(departure.since.time or 0))


def _split(places: I64, onset: int) -> tuple[I64, I64]:
    """The four periods before an onset, and all after it."""
    return places[places < onset][-4 * PERIOD :], places[places >= onset]


def _restored(fields: list[Any]) -> Departure:
    key, features, side, episode, since, severity, by_ratio, before, during = fields
    return Departure(
        key, features, side, episode, Moment(*since), severity, by_ratio, Levels(*before), Levels(*during)
    )
