"""The `driftnest` command."""

import argparse
import gc
import importlib
import io
import logging
import os
import pkgutil
import signal
import sys
import typing
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from driftnest.core.errors import DriftnestError
from driftnest.worker import commands
from driftnest.worker.logs import printable
from driftnest.worker.settings.kinds import Setting
from driftnest.worker.settings.loader import Sources, add_flags, read_config, with_file_forms

_ABOUT = "Stream clustering and concept-drift alerts beside a Kafka cluster."
_SETTINGS = "Each flag is also a DRIFTNEST_* variable, and a key in the --config file."


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # No matrix here is large, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A batch makes thousands of objects and no cycles, so collecting as often as usual doubles its cost.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        if not arguments or arguments[0] not in command_names():
            _overview().parse_args(arguments or ["--help"])
        return _run(arguments[0], arguments[1:])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (DriftnestError, OSError) as error:
        print("driftnest:", "\n  ".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def groups_of(name: str) -> list[type]:
    return [kind for each, kind in typing.get_type_hints(_module(name).main).items() if each != "return"]


def all_settings() -> list[Setting]:
    return with_file_forms(group for name in command_names() for group in groups_of(name))


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}")


def _run(name: str, arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        f"driftnest {name}", "%(prog)s [options]", _module(name).__doc__, _SETTINGS, allow_abbrev=False
    )
    groups = groups_of(name)
    add_flags(parser, groups)
    places = [
        f"{each.name.upper()}{'...' * bool(each.shape)}"
        for each in with_file_forms(groups)
        if each.positional
    ]
    parser.usage = " ".join(["%(prog)s [options]", *places])
    flags = vars(parser.parse_intermixed_args(arguments))
    config = flags["config"] or os.environ.get("DRIFTNEST_CONFIG")
    sources = Sources(flags, os.environ, read_config(Path(config), all_settings) if config else {})
    return _module(name).main(*map(sources.build, groups))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"driftnest {version('driftnest')}")
        parser.exit()


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("driftnest", description=_ABOUT, epilog=_SETTINGS)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in command_names():
        listing.add_parser(name, help=str(_module(name).__doc__).splitlines()[0])
    return parser
