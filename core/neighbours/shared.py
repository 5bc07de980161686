"""Episodes of the whole group. Each stands for the suspicions of several keys that saw the same change."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from driftnest.core.compiled import F64
from driftnest.core.interface.events import DriftEvent, DriftEventType, FeatureChange, Moment, Severity
from driftnest.core.interface.wording import change, number, when
from driftnest.core.neighbours.medians import mean, median, scatter
from driftnest.core.neighbours.parameters import PERIOD
from driftnest.core.neighbours.slots import CLOSED
from driftnest.core.neighbours.window import Window

CLEAR = 2.0  # standard errors, beyond which a key's own change is more than its noise
QUORUM = 1 / 3  # of the keys must suspect a shared change. With fewer, it is within the group's usual range.
ENDED_KEPT = 8

Measure = Literal["feature_level", "feature_spread"]
LEVEL, SPREAD = get_args(Measure)
_VERBS = {LEVEL: ("fell", "rose"), SPREAD: ("became steadier", "became more variable"), None: ("changed",)}


class SharedChange(NamedTuple):
    feature: int
    onset: int  # a place in the window
    measure: Measure
    side: int
    keys: int  # that have it
    among: int


class Changes:
    """How each key's level and spread have changed since some slot. Equal onsets share the work."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self._known: dict[tuple[int, int, Measure], tuple[F64, F64, F64]] = {}

    def shared(self, key: int, feature: int, onset: int) -> SharedChange | None:
        """The key's clearest change, if most keys have at least half of it. A shared level comes first."""
        clarity = [np.nan_to_num(self._of(feature, onset, each)[1][key]) for each in (LEVEL, SPREAD)]
        level, spread = (self._shared(key, feature, onset, each) for each in (LEVEL, SPREAD))
        return spread and (level or spread) if clarity[1] > clarity[0] else level

    def _shared(self, key: int, feature: int, onset: int, measure: Measure) -> SharedChange | None:
        changes, clarity, ordered = self._of(feature, onset, measure)
        if not clarity[key] > CLEAR or len(ordered) < 3:
            return None
        below = int(np.searchsorted(ordered, changes[key] / 2))
        side, keys = (1, len(ordered) - below) if changes[key] > 0 else (-1, below)
        return (
            SharedChange(feature, onset, measure, side, keys, len(ordered))
            if 2 * keys > len(ordered)
            else None
        )

    def _of(self, feature: int, onset: int, measure: Measure) -> tuple[F64, F64, F64]:
        """Each key's change, the same in standard errors, and the changes in order."""
        if (feature, onset, measure) not in self._known:
            values = (self.window.spreads if measure == SPREAD else self.window.scaled)[:, feature]
            before, after = values[:, max(0, onset - 4 * PERIOD) : onset], values[:, onset:]
            usual = median(before)
            changes = mean(after - usual)
            errors = scatter(before - usual)[:, 0] / np.sqrt((~np.isnan(after)).sum(axis=1))
            if measure == SPREAD:  # Keys differ in size.
                changes, errors = (each / mean(values) for each in (changes, errors))
            self._known[feature, onset, measure] = (
                changes,
                abs(changes) / errors,
                np.sort(changes[~np.isnan(changes)]),
            )
        return self._known[feature, onset, measure]


@dataclass
class SharedEpisode:
    episode: int
    name: str | None  # of its feature
    measure: Measure | None  # None if only the keys' suspicions show that it is shared
    side: int
    since: Moment
    severity: Severity
    before: float | None = None  # the keys' median level
    told: bool = False
    suspicions: int = 1
    sustained: int = 0
    temporary: int = 0
    ended: int | None = None  # a time

    def takes_in(self, other: "SharedEpisode", period: int) -> bool:
        """Whether the other is one more sign of this change: it began with it, or goes on with it."""
        since, same_feature = other.since.time or 0, other.name == self.name
        opposed = same_feature and other.measure == self.measure and other.side != self.side
        together = abs(since - (self.since.time or 0)) <= period
        return not opposed and (together or same_feature) and (self.ended is None or since < self.ended)


class SharedEpisodes:
    def __init__(self, names: Sequence[str], new_episode: Callable[[], int]) -> None:
        self._names, self._new_episode = names, new_episode
        self._episodes: dict[int, SharedEpisode] = {}

    def add(
        self,
        window: Window,
        key: int,
        suspicion: DriftEvent,
        found: SharedChange | None,
        alike: int,
        at: Moment,
    ) -> tuple[int, list[DriftEvent]]:
        """The episode that stands for a key's suspicion, and its first event once there is a quorum.

        With no change `found` in level or spread, it is shared because `alike` keys suspect it at once.
        """
        name = lead_of(suspicion)
        shared = SharedEpisode(0, name, None, 0, suspicion.since, suspicion.severity)
        keys, among = alike, window.keys_reporting
        if found:
            first = found.onset + int(np.argmax(window.counts[key, found.feature, found.onset :] > 0))
            shared.measure, shared.side, shared.since = found.measure, found.side, window.start_of(key, first)
            keys, among = found.keys, found.among
        earlier = next(
            (each for each in self._episodes.values() if each.takes_in(shared, PERIOD * window.length)), None
        )
        if earlier and earlier.told:
            earlier.suspicions += 1
            return earlier.episode, []
        shared.episode = earlier.episode if earlier else self._new_episode()
        if earlier:
            shared.suspicions, shared.sustained, shared.temporary = (
                earlier.suspicions + 1,
                earlier.sustained,
                earlier.temporary,
            )
        self._episodes[shared.episode] = shared
        if shared.suspicions < max(2, QUORUM * window.keys_reporting):
            return shared.episode, []
        onset = window.place_of(shared.since)
        shared.told, shared.before = (
            True,
            self._level(window, shared, slice(max(0, onset - 4 * PERIOD), onset)),
        )
        verb = _VERBS[shared.measure][shared.side > 0]
        summary = (
            f"{name or 'The mix of points'} {verb} at {keys:,} of {among:,} keys since {when(shared.since)}"
        )
        return shared.episode, [self._event("drift.suspected", window, shared, summary, at)]

    def join(self, window: Window, suspicion: DriftEvent) -> int | None:
        """The episode of the same feature that began with this suspicion, if there is one."""
        for each in self._episodes.values():
            together = abs(window.place_of(each.since) - window.place_of(suspicion.since)) <= 1
            if each.told and each.ended is None and together and each.name == lead_of(suspicion):
                each.suspicions += 1
                return each.episode
        return None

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
        if not shared.told:
            del self._episodes[episode]
            return None
        shared.ended = verdict.at.time or 0
        for old in [each.episode for each in self._episodes.values() if each.ended is not None][:-ENDED_KEPT]:
            del self._episodes[old]
        what = f" in {shared.name}" if shared.name else ""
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
        passed, onset = kind == "drift.temporary", window.place_of(shared.since)
        before = shared.before
        after = self._level(window, shared, slice(max(onset, CLOSED - PERIOD if passed else 0), None))
        if before is not None and after is not None:
            gap = max(abs(after - before), abs(before) / 10)
            now = f"is now {number(after, gap)}, and was {number(before, gap)} before"
            summary += f"; their median {now if passed else f'went {change(before, after)}'}"
        return DriftEvent(
            type=kind,
            at=at,
            summary=f"{summary}.",
            episode=shared.episode,
            since=shared.since,
            causes=("shared", shared.measure) if shared.measure else ("shared",),
            severity=shared.severity,
            features=(FeatureChange(shared.name, before, after),) if shared.name else (),
        )

    def _level(self, window: Window, shared: SharedEpisode, places: slice) -> float | None:
        """For a change of level: the median, over the keys, of each one's mean in these slots."""
        if shared.measure != LEVEL:
            return None
        level = median(mean(window.means[:, self._names.index(shared.name), places])).item()
        return level if np.isfinite(level) else None


def lead_of(event: DriftEvent) -> str | None:
    return event.features[0].name if event.features else None
