"""Warnings about the input, each logged once. They never affect the output."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from driftnest.core.interface.batch import FIRST_REFUSAL, NO_DATA, Labels
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.documents import parse_one
from driftnest.schemas.records import Records
from driftnest.schemas.roles import is_site
from driftnest.schemas.settings import PipelineSettings

log = logging.getLogger(__name__)

SAMPLE = 1000  # records to see before judging a stream
FEW_KEYS = 50
EMPTY_POINTS = 50  # at the start, before the features setting is doubted

_TYPE_FIELDS = ("type", "kind", "event", "event_type", "eventType")


def _labels(document: Any, depth: int = 3) -> Iterator[tuple[str, str | int]]:
    """The paths and values of its text and whole numbers."""
    for name, value in document.items() if depth and type(document) is dict else ():
        if type(value) in (str, int):
            yield name, value
        yield from ((f"{name}.{path}", inner) for path, inner in _labels(value, depth - 1))


def _place_of(letter: DeadLetter) -> str:
    return ": the input's record [{}]@{}".format(*letter.origin) if letter.origin else f"@{letter.offset}"


class InputWarnings:
    def __init__(self, name: str) -> None:
        self._name = name
        self._warned: set[str] = set()
        self._keys: Counter[bytes | None] = Counter()
        self._empty = 0  # -1 once a point has had a value
        self._was_healthy = False
        self._looked_at = 0  # records
        self._shapes: dict[
            str, dict[str, set[frozenset[str]]]
        ] = {}  # the fields seen with each value of a field
        self._accepted = 0
        self._rejected: Counter[str] = Counter()  # by reason; both start again after each sample

    def check(
        self,
        settings: PipelineSettings,
        keys: Sequence[bytes | None] | None,
        labels: Labels,
        dead_letters: list[DeadLetter],
    ) -> None:
        self._check_rejections(dead_letters, int((labels.statuses < FIRST_REFUSAL).sum()))
        if keys and not settings.per_key:
            self._check_keys(keys)
        if settings.features and self._empty >= 0:
            self._empty = self._empty + len(labels.statuses) if (labels.statuses == NO_DATA).all() else -1
            if self._empty >= EMPTY_POINTS:
                self._warn_once(
                    "empty",
                    f" has had no value for any of {list(settings.features)}. "
                    "Check the features setting against the records' field names.",
                )

    def check_fields(self, settings: PipelineSettings, records: Records) -> None:
        """Whether the first JSON records are of several sites or types that no setting tells apart."""
        count = max(0, SAMPLE - self._looked_at)
        self._looked_at += len(records.values)
        for document, key in zip(map(parse_one, records.values[:count]), records.keys, strict=False):
            for path, value in _labels(document):
                name = path.rpartition(".")[2]
                if (is_site(name) and not (settings.key or key)) or (
                    name in _TYPE_FIELDS and not settings.where
                ):
                    self._shapes.setdefault(path, {}).setdefault(str(value), set()).add(frozenset(document))
        for path, by_value in self._shapes.items() if count else ():
            if len(by_value) > 1 and is_site(path.rpartition(".")[2]):
                self._warn_once(
                    "sites", f" has several values of {path} in one model. `key {path}` gives each its own."
                )
            elif len({frozenset(shapes) for shapes in by_value.values()}) > 1:
                self._warn_once(
                    "types", f" has records of several types in one model. `where {path}=VALUE` keeps one."
                )

    def frozen_without_model(self) -> None:
        self._warn_once(
            "frozen",
            " has points with no model, and freeze lets none be learned, so they stay warming_up. "
            "Give start-from a file that has their model, or leave freeze out.",
        )

    def _check_rejections(self, letters: list[DeadLetter], accepted: int) -> None:
        """A stray record long ago must not use up the one warning for a stream that has now gone bad."""
        for letter in letters:
            self._rejected[letter.reason] += 1
            if letter.reason not in self._warned:
                self._warn_once(
                    letter.reason,
                    f"{_place_of(letter)} is a dead letter. {letter.message} "
                    f"Later ones for this reason ({letter.reason}) are not logged.",
                )
        self._accepted += accepted
        if self._accepted + self._rejected.total() < SAMPLE:
            return
        if self._rejected.total() < self._accepted:
            self._was_healthy = True
        elif self._was_healthy and letters:
            worst = max(reversed(letters), key=lambda letter: self._rejected[letter.reason])
            self._warn_once("most", f"{_place_of(worst)}: most records are now dead letters. {worst.message}")
        self._accepted = 0
        self._rejected.clear()

    def _check_keys(self, keys: Sequence[bytes | None]) -> None:
        if (wanted := SAMPLE - self._keys.total()) > 0:
            self._keys.update(keys[:wanted])
            distinct = len(self._keys.keys() - {None})
            if distinct > 1 and self._keys.total() >= SAMPLE / FEW_KEYS * distinct:
                self._warn_once(
                    "keys",
                    f" has {distinct} recurring keys that share one model. "
                    "If they are stations or devices, `model-per key` gives each its own.",
                )

    def _warn_once(self, subject: str, text: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning("%s%s", self._name, text)
