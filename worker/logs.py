"""The log of `worker` and `watch`, on standard error: a JSON object a line, or text for a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from driftnest.worker.settings.web import LogSettings

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logs(settings: LogSettings) -> None:
    """Libraries log only their warnings, unless the level is debug."""
    form = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if form == "json" else TextFormatter())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    libraries = level if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.getLogger("driftnest").setLevel(level)
    # At debug, aiokafka prints its requests, and a SASL request holds the password.
    logging.getLogger("aiokafka").setLevel(max(libraries, logging.INFO))
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    """Plain values that a call passes as `extra` become fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        extras = {
            name: value
            for name, value in vars(record).items()
            if name not in _STANDARD_FIELDS and isinstance(value, str | int | float)
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | extras | line)


class TextFormatter(logging.Formatter):
    """Control characters are escaped, so that a key can neither forge a line nor steer a terminal."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        """A traceback's lines are indented under their message."""
        return "\n    ".join(map(printable, super().format(record).split("\n")))


def printable(text: str) -> str:
    """Text with its control characters written as escapes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
