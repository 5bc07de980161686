"""The `kernel` decorator: numba without fastmath, cached by the content of its sources.

numba's own cache watches only the file a function is written in, so a kernel would keep an old
copy of whatever it calls in other files. Here the cache folder is named after every source file of
`core`, and of the package that the kernel is in.

Under NUMBA_DISABLE_JIT=1 kernels run as plain Python, where a debugger can step through them.
"""

import contextlib
import functools
import hashlib
import itertools
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from driftnest.core.compiled.calls import OPTIONS, WholeProgramCompiler, callee_type

Function = TypeVar("Function", bound=Callable[..., Any])

_CORE = Path(__file__).resolve().parents[1]


def cache_folder() -> Path:
    """Where compiled kernels are kept: under NUMBA_CACHE_DIR, or the user's cache folder."""
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "driftnest" / "kernels"


@functools.cache
def _digest_of_package(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(f"\0{path.relative_to(folder)}\0".encode() + path.read_bytes())
    return digest.digest()


@functools.cache
def _fingerprint(module: str) -> str:
    path = Path(str(sys.modules[module].__file__)).resolve()
    packages = list(itertools.takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents))
    own = _digest_of_package(packages[-1]) if packages else path.read_bytes()
    versions = f"{sys.implementation.cache_tag} {numba.__version__} {numba.config.BOUNDSCHECK}".encode()
    return hashlib.sha256(versions + _digest_of_package(_CORE) + own).hexdigest()[:16]


class _Cache(caching.NullCache):
    """One file for each signature, written whole, so that processes can share the folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, arguments: Any, codegen: Any) -> Path | None:
        """None for what a script or a notebook defines, which another process cannot import."""
        # An inherited method is compiled for the layout of a subclass, which may be in another package.
        module = self._function.__module__
        owners = [each.cls.__module__ for each in arguments if hasattr(each, "cls")]
        if "__main__" in (module, *owners):
            return None
        classes = list(map(_fingerprint, owners))
        key = hashlib.sha256(repr((arguments, classes, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return cache_folder() / _fingerprint(module) / f"{module}.{self._function.__qualname__}-{key}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        path = self._path(sig, target_context.codegen())
        if path is None:
            return None
        try:
            stored = zlib.decompress(path.read_bytes())
        except (OSError, zlib.error):
            return None
        return CompileResult._rebuild(target_context, *serialize.loads(stored))

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        if path and not cres.library.has_dynamic_globals:
            partial = path.with_name(uuid.uuid4().hex)
            with contextlib.suppress(OSError):  # On a read-only or full disk the kernel runs uncached.
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(zlib.compress(serialize.dumps(cres._reduce()), 1))
                partial.replace(path)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(
            function, targetoptions=OPTIONS | {"nogil": True}, pipeline_class=WholeProgramCompiler
        )
        self._cache = _Cache(function)

    @property
    def _numba_type_(self) -> Any:
        return callee_type(self.py_func)


def kernel(function: Function) -> Function:
    """Compile a function, or a method of a `State`, on first use. Division follows numpy's rules."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    return cast(Function, _Kernel(function))


def compiled_as(intrinsic: Any) -> Callable[[Function], Function]:
    """For a function whose machine code is written by hand: its body runs only when the JIT is off."""
    return lambda function: function if numba.config.DISABLE_JIT else intrinsic
