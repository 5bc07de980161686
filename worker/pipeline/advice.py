"""Things worth saying once in the log. They never affect the output."""

import logging
from collections import Counter
from collections.abc import Sequence

from driftnest.core.batch import NO_DATA, Labels
from driftnest.schemas.dead_letters import DeadLetter
from driftnest.schemas.settings import PipelineSettings

log = logging.getLogger(__name__)

SAMPLE = 1000  # records to see before judging a stream's keys
FEW_KEYS = 50


class Advice:
    def __init__(self, place: str) -> None:
        self._place = place
        self._said: set[str] = set()
        self._keys: Counter[bytes | None] = Counter()
        self._empty = 0

    def consider(
        self,
        settings: PipelineSettings,
        keys: Sequence[bytes | None] | None,
        labels: Labels,
        dead_letters: list[DeadLetter],
    ) -> None:
        for letter in dead_letters:
            if letter.reason not in self._said:
                self._say(
                    letter.reason,
                    f"@{letter.offset} is a dead letter. {letter.message} "
                    f"Later ones for this reason ({letter.reason}) are not logged.",
                )
        if keys and not settings.per_key and (wanted := SAMPLE - self._keys.total()) > 0:
            self._keys.update(keys[:wanted])
            distinct = len(self._keys.keys() - {None})
            if distinct > 1 and self._keys.total() >= SAMPLE / FEW_KEYS * distinct:
                self._say(
                    "keys",
                    f" has {distinct} recurring keys that share one model. "
                    "If they are stations or devices, `model-per key` gives each its own.",
                )
        if settings.features and self._empty >= 0:
            self._empty = self._empty + len(labels.statuses) if (labels.statuses == NO_DATA).all() else -1
            if self._empty >= FEW_KEYS:
                self._say(
                    "empty",
                    f" has had no value for any of {list(settings.features)}. "
                    "Check the features setting against the records' field names.",
                )

    def _say(self, subject: str, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            log.warning("%s%s", self._place, text)
