"""Compiled kernels on disk, found by the content of their sources.

numba's own cache watches only the file a function is written in, so a kernel would keep an old copy
of whatever it calls in other files. Here the key covers every file that the kernel's module imports,
directly or not, from driftnest or from its own package.
"""

import contextlib
import functools
import hashlib
import importlib.util
import re
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from driftnest.core.compiled.hooks import link_unit, units_called_by

_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)


def cache_folder() -> Path:
    """Where compiled kernels are kept: under NUMBA_CACHE_DIR, or the user's cache folder."""
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "driftnest" / "kernels"


class KernelCache(caching.NullCache):
    """One file for each signature, written whole, so that processes can share the folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, arguments: Any, codegen: Any) -> Path | None:
        """None for what a script or a notebook defines, which another process cannot import."""
        # An inherited method is compiled for the layout of a subclass, which may be in another package.
        module = self._function.__module__
        held = (name for each in arguments if hasattr(each, "cls") for name in _modules_of(each.cls))
        modules = {module, *held}
        if "__main__" in modules:
            return None
        versions = sys.implementation.cache_tag, numba.__version__, bool(numba.config.BOUNDSCHECK)
        digests = sorted(_read(name)[0] for name in sources_of(modules))
        key = hashlib.sha256(repr((arguments, digests, versions, codegen.magic_tuple())).encode())
        return cache_folder() / module / f"{self._function.__qualname__}-{key.hexdigest()[:24]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        path = self._path(sig, target_context.codegen())
        if path is None:
            return None
        try:
            units, result = serialize.loads(zlib.decompress(path.read_bytes()))
        except (OSError, zlib.error):
            return None
        for unit in units:
            link_unit(*unit)
        return CompileResult._rebuild(target_context, *result)

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        if path and not cres.library.has_dynamic_globals:
            stored = serialize.dumps((units_called_by(cres.library), cres._reduce()))
            partial = path.with_name(uuid.uuid4().hex)
            with contextlib.suppress(OSError):  # On a read-only or full disk the kernel runs uncached.
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(zlib.compress(stored, 1))
                partial.replace(path)


def sources_of(modules: set[str]) -> set[str]:
    """These modules, and all that they import."""
    found, new = set[str](), modules
    while new:
        found |= new
        new = {imported for name in new for imported in _read(name)[1]} - found
    return found


def _modules_of(state: Any) -> Iterator[str]:
    yield state.__module__
    for part in state.header.parts.values():
        yield from _modules_of(part.cls)


@functools.cache
def _read(name: str) -> tuple[str, list[str]]:
    """A module's digest, and the modules that it imports from driftnest or its own package."""
    module = sys.modules[name]
    text = Path(str(module.__file__)).read_text("utf-8")
    candidates = list[str]()
    for source, listed in _IMPORT.findall(text):
        names = re.findall(r"[\w.]+", listed)
        base = importlib.util.resolve_name(source, module.__package__)
        candidates += [base, *(f"{base}.{each}" for each in names)] if source else names
    ours = (each for each in candidates if each.partition(".")[0] in ("driftnest", name.partition(".")[0]))
    imported = [each for each in ours if getattr(sys.modules.get(each), "__file__", None)]
    return hashlib.sha256(f"{name}\0{text}".encode()).hexdigest(), imported
