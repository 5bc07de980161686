"""What a setting is, and how text becomes its value."""

import dataclasses
import inspect
import json
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from driftnest.core.errors import DriftnestError

POSITIONAL = object()
"""A third item in `Annotated`: the setting is given without a flag."""

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_KIND_WORDS = {int: "a whole number", float: "a number"}


class Secret:
    """Text that never shows in a log or a repr. Setting NAME can also be read from NAME-file."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "<secret>"


@dataclasses.dataclass(frozen=True)
class Setting:
    """`kind` is that of one value: a list or a NAME=VALUE table (its `shape`) holds several."""

    field: str
    help: str
    kind: Any
    shape: Any
    default: Any
    positional: bool
    heading: str

    @property
    def name(self) -> str:
        return self.field.strip("_").replace("_", "-")

    @property
    def variable(self) -> str:
        return "DRIFTNEST_" + self.name.upper().replace("-", "_")

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    def file_form(self) -> "Setting":
        text = f"a file that holds {self.name}"
        return dataclasses.replace(self, field=f"{self.field}_file", help=text, kind=Path, default=None)

    def from_variable(self, text: str) -> Any:
        """Several values are separated by commas, or are a JSON array if they hold commas."""
        if self.shape is None:
            return self.parse(text)
        return self.parse(
            json.loads(text) if text.startswith('["') else [part.strip() for part in text.split(",")]
        )

    def parse(self, given: Any) -> Any:
        if self.shape is None:
            return self._one(given)
        items = given if isinstance(given, list | dict) else [given]
        if self.shape is tuple:
            return tuple(map(self._one, items))
        pairs = items.items() if isinstance(items, dict) else [str(item).rsplit("=", 1) for item in items]
        if any(len(pair) != 2 for pair in pairs):
            raise DriftnestError("Write each one as NAME=VALUE.")
        return {_checked_text(name): self._one(value) for name, value in pairs}

    def _one(self, given: Any) -> Any:
        if isinstance(given, list | dict):
            raise DriftnestError("It takes one value, not several.")
        text = str(given) if self.kind is Path else _checked_text(str(given))
        if self.kind is bool or self.choices:
            allowed: Mapping[str, Any] = (
                _TRUTH if self.kind is bool else {each: each for each in self.choices}
            )
            by_lower_case = {word.lower(): value for word, value in allowed.items()}
            if text.lower() not in by_lower_case:
                raise DriftnestError(f"{text!r} is not one of {', '.join(allowed)}.")
            return by_lower_case[text.lower()]
        try:
            return getattr(self.kind, "parse", self.kind)(text)
        except ValueError:
            raise DriftnestError(f"{text!r} is not {_KIND_WORDS.get(self.kind, 'valid here')}.") from None


def _checked_text(text: str) -> str:
    if text != text.encode(errors="replace").decode():
        raise DriftnestError(
            "It has bytes that are not UTF-8. Check the terminal's or the script's encoding."
        )
    return text


def settings_of(group: Any) -> list[Setting]:
    hints = typing.get_type_hints(group, include_extras=True)
    settings = []
    for field in dataclasses.fields(group):
        kind, text, *marks = typing.get_args(hints[field.name])
        if typing.get_origin(kind) in (typing.Union, types.UnionType):
            kind = typing.get_args(kind)[0]
        shape = typing.get_origin(kind) if typing.get_origin(kind) in (tuple, Mapping) else None
        if shape is not None:
            kind = typing.get_args(kind)[shape is Mapping]
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        owner = next(base for base in group.__mro__ if field.name in inspect.get_annotations(base))
        settings.append(
            Setting(field.name, text, kind, shape, default, POSITIONAL in marks, owner.__doc__ or "")
        )
    return settings
