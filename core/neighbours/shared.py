"""Episodes of the whole group. Each stands for the suspicions of several keys that saw the same change."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.interface.events import DriftEvent, DriftEventType, FeatureChange, Moment, Severity
from driftnest.core.interface.wording import change, number, when
from driftnest.core.neighbours.medians import mean, median, scatter
from driftnest.core.neighbours.parameters import PERIOD
from driftnest.core.neighbours.slots import CLOSED
from driftnest.core.neighbours.window import Window

CLEAR = 2.0  # standard errors, beyond which a key's own change is more than its noise
ENDED_KEPT = 8


class SharedChange(NamedTuple):
    feature: int
    onset: int  # a place in the window
    in_spread: bool  # or else in level
    side: int
    keys: int  # that have it
    among: int


class Changes:
    """How each key's level and spread have changed since some slot. Equal onsets share the work."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self._known: dict[tuple[int, int, bool], tuple[F64, F64, F64]] = {}

    def shared(self, key: int, feature: int, onset: int) -> SharedChange | None:
        """The key's clearest change, if most keys have at least half of it. A shared level comes first."""
        clarity = [np.nan_to_num(self._of(feature, onset, each)[1][key]) for each in (False, True)]
        level, spread = (self._shared(key, feature, onset, each) for each in (False, True))
        return spread and (level or spread) if clarity[1] > clarity[0] else level

    def _shared(self, key: int, feature: int, onset: int, in_spread: bool) -> SharedChange | None:
        changes, clarity, ordered = self._of(feature, onset, in_spread)
        if not clarity[key] > CLEAR or len(ordered) < 3:
            return None
        below = int(np.searchsorted(ordered, changes[key] / 2))
        side, keys = (1, len(ordered) - below) if changes[key] > 0 else (-1, below)
        return (
            SharedChange(feature, onset, in_spread, side, keys, len(ordered))
            if 2 * keys > len(ordered)
            else None
        )

    def _of(self, feature: int, onset: int, in_spread: bool) -> tuple[F64, F64, F64]:
        """Each key's change, the same in standard errors, and the changes in order."""
        if (feature, onset, in_spread) not in self._known:
            values = (self.window.deviations if in_spread else self.window.scaled)[:, feature]
            before, after = values[:, max(0, onset - 4 * PERIOD) : onset], values[:, onset:]
            usual = median(before)
            changes = mean(after - usual)
            errors = scatter(before - usual)[:, 0] / np.sqrt((~np.isnan(after)).sum(axis=1))
            if in_spread:  # Keys differ in size.
                changes, errors = (each / mean(values) for each in (changes, errors))
            self._known[feature, onset, in_spread] = (
                changes,
                abs(changes) / errors,
                np.sort(changes[~np.isnan(changes)]),
            )
        return self._known[feature, onset, in_spread]


@dataclass
class SharedEpisode:
    episode: int
    feature: int | None  # None if only the keys' suspicions show that it is shared
    in_spread: bool
    side: int
    since: Moment
    severity: Severity
    before: float | None  # the keys' median level or spread
    suspicions: int = 0
    sustained: int = 0
    temporary: int = 0
    ended: int | None = None  # a time


class SharedEpisodes:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._episodes: dict[int, SharedEpisode] = {}

    def joined_by(self, window: Window, suspicion: DriftEvent, found: SharedChange | None) -> int | None:
        """The episode that a shared suspicion is one more sign of: it began with it, or goes on with it."""
        since = suspicion.since.time or 0
        for each in self._episodes.values():
            together = abs(since - (each.since.time or 0)) <= PERIOD * window.length
            same_feature = found is not None and found.feature == each.feature
            opposed = (
                found is not None
                and same_feature
                and found.in_spread == each.in_spread
                and found.side != each.side
            )
            if not opposed and (together or same_feature) and (each.ended is None or since < each.ended):
                each.suspicions += 1
                return each.episode
        return None

    def begin(
        self, window: Window, suspicion: DriftEvent, found: SharedChange, key: int, episode: int, at: Moment
    ) -> DriftEvent:
        first = found.onset + int(np.argmax(window.counts[key, found.feature, found.onset :] > 0))
        since = window.start_of(key, first)
        places = slice(max(0, found.onset - 4 * PERIOD), found.onset)
        before = _median_level(window, found.feature, found.in_spread, places)
        shared = SharedEpisode(
            episode, found.feature, found.in_spread, found.side, since, suspicion.severity, before, 1
        )
        self._episodes[episode] = shared
        verbs = ("became steadier", "became more variable") if found.in_spread else ("fell", "rose")
        opening = (
            f"{self._names[found.feature]} {verbs[found.side > 0]} at {found.keys:,} of {found.among:,} keys"
        )
        return self._event("drift.suspected", window, shared, f"{opening} since {when(since)}", at)

    def begin_by_count(
        self, window: Window, suspicion: DriftEvent, keys: int, among: int, episode: int, at: Moment
    ) -> DriftEvent:
        """For a change that shows in neither level nor spread, but that most keys suspect at once."""
        shared = SharedEpisode(episode, None, False, 0, suspicion.since, suspicion.severity, None, 1)
        self._episodes[episode] = shared
        named = f", in {suspicion.features[0].name} at the first of them" if suspicion.features else ""
        summary = f"{keys:,} of {among:,} keys changed together since {when(shared.since)}{named}"
        return self._event("drift.suspected", window, shared, summary, at)

    def count_verdict(self, window: Window, episode: int, verdict: DriftEvent) -> DriftEvent | None:
        """The group's verdict is that of most of the suspicions that it stands for."""
        shared = self._episodes.get(episode)
        if shared is None or shared.ended is not None:
            return None
        shared.sustained += verdict.type == "drift.sustained"
        shared.temporary += verdict.type == "drift.temporary"
        lasted = 2 * shared.sustained > shared.suspicions
        if not lasted and 2 * shared.temporary < shared.suspicions:
            return None
        shared.ended = verdict.at.time or 0
        for old in [each.episode for each in self._episodes.values() if each.ended is not None][:-ENDED_KEPT]:
            del self._episodes[old]
        what = "" if shared.feature is None else f" in {self._names[shared.feature]}"
        summary = f"The change{what} that most keys shared from {when(shared.since)} has "
        summary += "lasted" if lasted else "passed"
        return self._event(
            "drift.sustained" if lasted else "drift.temporary", window, shared, summary, verdict.at
        )

    def as_metadata(self) -> list[Any]:
        return list(map(astuple, self._episodes.values()))

    def restore(self, metadata: list[Any]) -> None:
        for fields in metadata:
            shared = self._episodes[fields[0]] = SharedEpisode(*fields)
            shared.since = Moment(*shared.since)

    def _event(
        self, kind: DriftEventType, window: Window, shared: SharedEpisode, summary: str, at: Moment
    ) -> DriftEvent:
        features: tuple[FeatureChange, ...] = ()
        if shared.feature is not None:
            passed, onset = kind == "drift.temporary", window.place_of(shared.since.time or 0)
            places = slice(max(CLOSED - PERIOD, onset) if passed else max(0, onset), None)
            before, after = shared.before, _median_level(window, shared.feature, shared.in_spread, places)
            measure = "their median standard deviation" if shared.in_spread else "their median"
            if before is not None and after is not None and passed:
                gap = max(abs(after - before), abs(before) / 10)
                summary += f"; {measure} is now {number(after, gap)}, and was {number(before, gap)} before"
            elif before is not None and after is not None:
                summary += f"; {measure} went {change(before, after)}"
            means = (None, None) if shared.in_spread else (before, after)
            features = (FeatureChange(self._names[shared.feature], *means),)
        cause = () if shared.feature is None else ("feature_spread" if shared.in_spread else "feature_level",)
        return DriftEvent(
            type=kind,
            at=at,
            summary=f"{summary}.",
            episode=shared.episode,
            since=shared.since,
            causes=("shared", *cause),
            severity=shared.severity,
            features=features,
        )


def _median_level(window: Window, feature: int, of_spread: bool, places: slice) -> float | None:
    """The median, over the keys, of each one's mean in these slots."""
    level = median(mean((window.deviations if of_spread else window.means)[:, feature, places])).item()
    return level if np.isfinite(level) else None
