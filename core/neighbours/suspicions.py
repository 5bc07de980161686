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
from driftnest.core.neighbours.shared import Changes, SharedEpisodes, lead_of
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
        held = {place: each.events[0] for place, each in self._known.items() if each.held}
        alike = Counter(name for _, name in {(key, lead_of(event)) for (key, _), event in held.items()})
        others = []
        for place, event in held.items():
            if not last and CLOSED <= window.place_of(event.at) < CLOSED + AHEAD:
                continue
            feature, onset = self._locate(window, event)
            found = None if feature is None else changes.shared(place[0], feature, onset)
            if found or 2 * alike[lead_of(event)] > window.keys_reporting >= 3:
                episode, told = self.shared.add(window, place[0], event, found, alike[lead_of(event)], at)
                self._absorb(place, episode)
                yield from ((GROUP, each) for each in told)
            else:
                others.append(place)
        for place in others:
            yield from ((place[0], each) for each in self._decide_alone(window, place, at, last))
        counted, self._counted = self._counted, []
        for episode, verdict in counted:
            if ending := self.shared.count_verdict(window, episode, replace(verdict, at=at)):
                yield GROUP, ending

    def _decide_alone(
        self, window: Window, place: tuple[int, int], at: Moment, last: bool
    ) -> list[DriftEvent]:
        """What to tell of a change that most keys do not have half of."""
        key, departures, event = place[0], self._departures, self._known[place].events[0]
        feature, onset = self._locate(window, event)
        if feature is not None and departures.covers(window, key, feature, onset):
            self._absorb(place)
            return []
        if feature is not None and event.causes[:1] != ("feature_spread",):
            if opened := departures.confirm(window, key, feature, onset, at):
                self._absorb(place)
                return [opened]
            if onset == CLOSED - 1 and not last:  # It may have begun too late in its slot to show there.
                return []
        if (episode := self.shared.join(window, event)) is not None:  # It only has more of it.
            self._absorb(place, episode)
            return []
        return [replace(each, at=at) for each in self._known.pop(place).events]

    def _locate(self, window: Window, event: DriftEvent) -> tuple[int | None, int]:
        """Its first feature, if that can be compared, and its onset's place in the window."""
        name, onset = lead_of(event), max(window.place_of(event.since), CLOSED // 2)
        return self._names.index(name) if name in self._names and onset < CLOSED else None, onset

    def _absorb(self, place: tuple[int, int], shared_in: int | None = None) -> None:
        """Another episode stands for this one from now on."""
        suspicion = self._known[place]
        suspicion.held, suspicion.shared_in = False, shared_in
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
