"""The `kernel` decorator: numba without fastmath, cached by the content of its sources.

numba's own cache watches only the file a function is written in, so a kernel would keep an old
copy of whatever it calls in other files. Here the cache folder is named after the kernel's module
and every module of ours that it imports, directly or not.
"""

import contextlib
import functools
import hashlib
import re
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from driftnest.core.compiled.calls import OPTIONS, callee_type

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(rb"^from (driftnest[.\w]+) import", re.MULTILINE)


def cache_folder() -> Path:
    """Where compiled kernels are kept: under NUMBA_CACHE_DIR, or the user's cache folder."""
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "driftnest" / "kernels"


@functools.cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


@functools.cache
def _fingerprint(module: str) -> str:
    found = [module]
    for name in found:
        imported = (match.decode() for match in _IMPORT.findall(_source(name)))
        found.extend(other for other in dict.fromkeys(imported) if other not in found)
    versions = f"{sys.implementation.cache_tag} {numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(b"".join([versions, *map(_source, sorted(found))])).hexdigest()[:16]


class _Cache(caching.NullCache):
    """One file for each signature, written whole, so that processes can share the folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, arguments: Any, codegen: Any) -> Path:
        # An inherited method is compiled for the layout of a subclass, which its module does not import.
        classes = [_fingerprint(each.cls.__module__) for each in arguments if hasattr(each, "cls")]
        key = hashlib.sha256(repr((arguments, classes, codegen.magic_tuple())).encode()).hexdigest()[:16]
        module = self._function.__module__
        return cache_folder() / f"{module}-{_fingerprint(module)}" / f"{self._function.__qualname__}-{key}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            stored = zlib.decompress(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, zlib.error):
            return None
        return CompileResult._rebuild(target_context, *serialize.loads(stored))

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        partial = path.with_name(uuid.uuid4().hex)
        if not cres.library.has_dynamic_globals:
            with contextlib.suppress(OSError):  # On a read-only or full disk the kernel runs uncached.
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(zlib.compress(serialize.dumps(cres._reduce()), 1))
                partial.replace(path)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=OPTIONS | {"nogil": True})
        self._cache = _Cache(function)

    @property
    def _numba_type_(self) -> Any:
        return callee_type(self.py_func)


def kernel(function: Function) -> Function:
    """Compile a function, or a method of a `State`, on first use. Division follows numpy's rules."""
    return cast(Function, _Kernel(function))
