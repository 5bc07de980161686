"""Keeps librdkafka's log readable: in an outage it says the same thing many times a second."""

import logging
import re

QUIET_SECONDS = 30
# The first comes from any broker that has just started. The second is about a property that we chose.
_HARMLESS = re.compile("Coordinator load in progress|is experimental")


class Repeats(logging.Filter):
    """Lets through one line of each kind, named by its first word, in each QUIET_SECONDS."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        kind = message.partition(" ")[0]
        if _HARMLESS.search(message) or record.created < self._logged_at.get(kind, 0) + QUIET_SECONDS:
            return False
        self._logged_at[kind] = record.created
        return True
