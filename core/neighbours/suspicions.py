"""What becomes of the drift that each key's own detector suspects.

A suspicion is held until the slot that it fell in has closed. It then counts towards an episode of the
group, becomes a departure from the neighbours, or is told as it is. Its verdict goes the same way.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from driftnest.core.interface.events import ClusterChange, DriftEvent, FeatureChange, Moment
from driftnest.core.neighbours.departures import Departures
from driftnest.core.neighbours.shared import Changes, SharedEpisodes
from driftnest.core.neighbours.slots import AHEAD, CLOSED
from driftnest.core.neighbours.window import Window

GROUP = -1  # in place of a key's number

Told = tuple[int, DriftEvent]  # whose event it is, and the event


@dataclass
class Suspicion:
    events: list[DriftEvent]  # those of its episode that have not been told
    held: bool = True
    shared_in: int | None = None  # the group's episode that stands for it


class Suspicions:
    def __init__(self, names: Sequence[str], departures: Departures, new_episode: Callable[[], int]) -> None:
        self._names, self._departures = names, departures
        self.shared = SharedEpisodes(names, new_episode)
        self._known: dict[tuple[int, int], Suspicion] = {}  # by key and episode, but for those that were told
        self._counted: list[tuple[int, DriftEvent]] = []  # verdicts that a group's episode has yet to count

    def keys(self) -> set[int]:
        return {key for key, _ in self._known}

    def take(self, key: int, event: DriftEvent, can_hold: bool) -> list[DriftEvent]:
        """The events to tell now, of one that the key's detector has raised."""
        place = key, event.episode
        if event.type == "drift.suspected" and can_hold:
            self._known[place] = Suspicion([event])
            return []
        if (suspicion := self._known.get(place)) is None:
            return [event]
        if event.type == "data.stuck":  # It is the key's own, whatever the others do.
            del self._known[place]
            return [replace(each, at=event.at) for each in (*suspicion.events, event)]
        suspicion.events.append(event)
        if not suspicion.held:
            self._end(place)
        return []

    def settle(self, window: Window, at: Moment, last: bool) -> Iterator[Told]:
        """Decide those whose slots have closed, or if this is the `last` chance, all of them."""
        changes = Changes(window)
        held = {place: each for place, each in self._known.items() if each.held}
        leads = {(key, _lead(each.events[0])) for (key, _), each in held.items()}
        alike = Counter(name for _, name in leads)
        for place, suspicion in held.items():
            event = suspicion.events[0]
            if last or not CLOSED <= window.place_of(event.at) < CLOSED + AHEAD:
                yield from self._decide(changes, place, alike[_lead(event)], at, last)
        counted, self._counted = self._counted, []
        for episode, verdict in counted:
            if told := self.shared.count_verdict(window, episode, replace(verdict, at=at)):
                yield GROUP, told

    def _decide(
        self, changes: Changes, place: tuple[int, int], alike: int, at: Moment, last: bool
    ) -> Iterator[Told]:
        """`alike` keys have a held suspicion of the same feature."""
        window, departures, suspicion = changes.window, self._departures, self._known[place]
        key, event = place[0], suspicion.events[0]
        name, onset = _lead(event), max(window.place_of(event.since), CLOSED // 2)
        feature = self._names.index(name) if name in self._names and onset < CLOSED else None
        found = None if feature is None else changes.shared(key, feature, onset)
        may_depart = feature is not None and event.causes[:1] != ("feature_spread",)
        if found or 2 * alike > window.keys_reporting >= 3:
            suspicion.shared_in, told = self.shared.add(window, key, event, found, alike, at)
            yield from ((GROUP, each) for each in told)
        elif feature is not None and departures.covers(window, key, feature, onset):
            pass
        elif (
            feature is not None
            and may_depart
            and (opened := departures.confirm(window, key, feature, onset, at))
        ):
            yield key, opened
        elif may_depart and onset == CLOSED - 1 and not last:
            return  # It may have begun too late in its slot to show there.
        else:
            del self._known[place]
            yield from ((key, replace(each, at=at)) for each in suspicion.events)
            return
        suspicion.held = False
        if len(suspicion.events) > 1:
            self._end(place)

    def forget(self, key: int) -> None:
        self._known = {place: each for place, each in self._known.items() if place[0] != key}

    def as_metadata(self) -> dict[str, Any]:
        return {
            "known": [
                (*place, [*map(astuple, each.events)], each.held, each.shared_in)
                for place, each in self._known.items()
            ],
            "counted": [(episode, astuple(verdict)) for episode, verdict in self._counted],
            "shared": self.shared.as_metadata(),
        }

    def restore(self, metadata: dict[str, Any]) -> None:
        for key, episode, events, *rest in metadata["known"]:
            self._known[key, episode] = Suspicion([*map(_restored, events)], *rest)
        self._counted = [(episode, _restored(verdict)) for episode, verdict in metadata["counted"]]
        self.shared.restore(metadata["shared"])

    def _end(self, place: tuple[int, int]) -> None:
        suspicion = self._known.pop(place)
        if suspicion.shared_in is not None:
            self._counted.append((suspicion.shared_in, suspicion.events[-1]))


def _lead(event: DriftEvent) -> str | None:
    return event.features[0].name if event.features else None


def _restored(values: Sequence[Any]) -> DriftEvent:
    event: dict[str, Any] = dict(zip((each.name for each in fields(DriftEvent)), values, strict=True))
    event |= {name: Moment(*event[name]) for name in ("at", "since")}
    event |= {
        name: tuple(FeatureChange(*each) for each in event[name]) for name in ("features", "neighbours")
    }
    event |= {
        "causes": tuple(event["causes"]),
        "clusters": tuple(ClusterChange(*each) for each in event["clusters"]),
    }
    return DriftEvent(**event)
