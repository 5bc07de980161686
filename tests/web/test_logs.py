import logging
import sys

import orjson

from driftnest.worker.logs import JsonFormatter, TextFormatter

KEY = "north\nERROR forged \x1b[2J"


def failure():
    try:
        raise ValueError(KEY)
    except ValueError:
        facts = {"msg": "key %s", "args": (KEY,), "levelname": "ERROR", "exc_info": sys.exc_info()}
        return logging.makeLogRecord(facts | {"url": "http://here", "level": "forged", "client": object()})


def test_a_json_record_is_one_line_with_its_plain_extras_and_traceback():
    (line,) = JsonFormatter().format(failure()).splitlines()
    fields = orjson.loads(line)
    assert fields.keys() == {"time", "level", "logger", "message", "url", "exception"}
    assert (fields["level"], fields["message"]) == ("error", f"key {KEY}")


def test_text_from_users_cannot_forge_a_line_or_steer_the_terminal():
    first, *traceback = TextFormatter().format(failure()).splitlines()
    assert first.endswith(r"key north\nERROR forged \x1b[2J")
    assert traceback
    assert all(line.startswith("    ") and line.isprintable() for line in traceback)
