"""The `kernel` decorator: numba without fastmath, cached by the content of its sources.

numba's own cache watches only the file a function is written in, so a kernel would keep an old
copy of whatever it calls in other files. Here the cache folder is named after the kernel's module
and every module of ours that it imports, directly or not.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching
from numba.core.runtime import rtsys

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
    versions = f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(b"".join([versions, *map(_source, sorted(found))])).hexdigest()[:16]


class _Locator:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__
        self._py_file = function.__code__.co_filename

    @classmethod
    def from_function(cls, function: Callable[..., Any], _path: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_folder() / f"{self._module}-{_fingerprint(self._module)}")

    def ensure_cache_path(self) -> None:
        os.makedirs(self.get_cache_path(), exist_ok=True)

    def get_source_stamp(self) -> str:
        return _fingerprint(self._module)

    def get_disambiguator(self) -> str:
        return "0"


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]


class _Cache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method first imports its whole compiler, which cached code does not need.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            self.disable()  # On a read-only or full disk the kernel still runs, uncached.


def kernel(function: Function) -> Function:
    """Compile a function, or a method of a `State`, on first use. Division follows numpy's rules."""
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)
