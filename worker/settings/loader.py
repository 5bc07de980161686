"""Reads settings: a flag wins over a variable, which wins over the config file."""

import argparse
import dataclasses
import difflib
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from driftnest.core.errors import DriftnestError
from driftnest.worker.settings.kinds import Secret, Setting, settings_of

REPEATED = "; repeat for more"


def with_file_forms(groups: Iterable[type]) -> list[Setting]:
    """The groups' settings, each name once, and after each secret the setting for its file."""
    by_name: dict[str, Setting] = {}
    for setting in (setting for group in groups for setting in settings_of(group)):
        for form in (setting, setting.file_form()) if setting.kind is Secret else (setting,):
            by_name.setdefault(form.name, form)
    return list(by_name.values())


def add_flags(parser: argparse.ArgumentParser, groups: Iterable[type]) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    sections: dict[str, Any] = {}
    for setting in with_file_forms(groups):
        if setting.heading not in sections:
            sections[setting.heading] = parser.add_argument_group(setting.heading)
        options: dict[str, Any] = {"help": help_of(setting).replace("%", "%%"), "default": None}
        if setting.positional:
            options |= {"nargs": "*" if setting.shape else "?", "metavar": setting.name.upper()}
            sections[setting.heading].add_argument(setting.field, **options)
            continue
        if setting.kind is bool:
            options["action"] = argparse.BooleanOptionalAction if setting.default else "store_true"
        else:
            options["action"] = "append" if setting.shape else "store"
            choices = ("NAME=" if setting.shape is Mapping else "") + "|".join(setting.choices)
            options["metavar"] = choices if setting.choices else setting.name.rpartition("-")[2].upper()
        sections[setting.heading].add_argument(f"--{setting.name}", dest=setting.field, **options)


def help_of(setting: Setting) -> str:
    default = ", ".join(map(str, setting.default)) if isinstance(setting.default, tuple) else setting.default
    shown = default not in (None, "", {}, dataclasses.MISSING) and setting.kind not in (bool, Secret)
    repeated = REPEATED if setting.shape and not setting.positional else ""
    return setting.help + repeated + (f" (default: {default})" if shown else "")


def read_config(path: Path, known: Callable[[], list[Setting]]) -> dict[str, Any]:
    """One file can serve every command, so it may hold any command's settings."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DriftnestError(f"The config file {path} cannot be read ({error}). Give a TOML file.") from None
    table = {name.replace("_", "-"): value for name, value in table.items()}
    names = {setting.name for setting in known()}
    for name in sorted(table.keys() - names):
        near = difflib.get_close_matches(name, names)
        remedy = (
            f"Did you mean {' or '.join(near)}?" if near else "See `driftnest COMMAND --help` for the names."
        )
        raise DriftnestError(f"{path} sets {name!r}, which is not a setting. {remedy}")
    return table


@dataclasses.dataclass(frozen=True)
class Sources:
    flags: Mapping[str, Any]
    environment: Mapping[str, str]
    config: Mapping[str, Any]

    def build(self, group: type) -> Any:
        values = {}
        for setting in settings_of(group):
            value = self._value(setting)
            if value is None and setting.kind is Secret and (path := self._value(setting.file_form())):
                value = Secret(path.read_text(encoding="utf-8").rstrip("\r\n"))
            if value is not None:
                values[setting.field] = value
            elif setting.default is dataclasses.MISSING:
                how = (
                    setting.name.upper() if setting.positional else f"--{setting.name} or {setting.variable}"
                )
                raise DriftnestError(f"{setting.name} is not set. Give {how}: {setting.help}.")
        return group(**values)

    def _value(self, setting: Setting) -> Any:
        places: list[tuple[str, Any, Callable[[Any], Any]]] = [
            (f"--{setting.name}", self.flags.get(setting.field), setting.parse),
            (setting.variable, self.environment.get(setting.variable) or None, setting.from_variable),
            (f"{setting.name} in the config file", self.config.get(setting.name), setting.parse),
        ]
        for place, given, parse in places:
            if given is not None and given != []:
                try:
                    return parse(given)
                except (DriftnestError, ValueError) as error:
                    raise DriftnestError(f"{place} cannot be used. {error}") from None
        return None
