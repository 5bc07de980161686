"""The `kernel` decorator: numba without fastmath, cached by the content of its sources.

Under NUMBA_DISABLE_JIT=1 kernels run as plain Python, where a debugger can step through them.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher

from driftnest.core.compiled.cache import KernelCache
from driftnest.core.compiled.calls import OPTIONS, WholeProgramCompiler, callee_type

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(
            function, targetoptions=OPTIONS | {"nogil": True}, pipeline_class=WholeProgramCompiler
        )
        self._cache = KernelCache(function)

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
