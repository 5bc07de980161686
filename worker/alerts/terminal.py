"""Events as lines on a terminal."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from driftnest.worker.logs import printable

_WIDEST_TYPE = len("cluster.returned")
_ALARM, _WARNING, _RELIEF = "1;31", "33", "32"
_COLOURS = {
    "drift.sustained": _ALARM,
    "data.gap": _ALARM,
    "data.stuck": _ALARM,
    "drift.suspected": _WARNING,
    "drift.temporary": _RELIEF,
    "data.restored": _RELIEF,
}


def sentence(event: Mapping[str, Any], with_model: bool = True) -> str:
    """'2015-03-03 08:00  drift.sustained   points/0  NO2 rose from 21 to 58 ...', with the time in UTC."""
    when = str(event["time"])[:16].replace("T", " ") if event.get("time") else f"offset {event.get('offset')}"
    kind = printable(event["type"]).ljust(_WIDEST_TYPE)
    if event["type"] in _COLOURS and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        kind = f"\x1b[{_COLOURS[event['type']]}m{kind}\x1b[0m"
    about = [event["model"]] * with_model + [event["summary"]]
    return "  ".join([printable(when).ljust(16), kind, *map(printable, about)])


def json_line(body: Mapping[str, Any]) -> str:
    """ASCII only, which also escapes the control characters that JSON itself would let through."""
    return json.dumps(body, separators=(",", ":"))


def show(line: str) -> None:
    """In one write, as several threads may print."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()
