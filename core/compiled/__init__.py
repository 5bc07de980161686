"""How this package uses numba: cached kernels over state that lives in one buffer."""

from driftnest.core.compiled.cache import cache_folder
from driftnest.core.compiled.hooks import hook, overriding
from driftnest.core.compiled.kernels import kernel
from driftnest.core.compiled.primitives import (
    borrow,
    call_hook,
    needs_python,
    reserve,
    state_at,
    yield_to_python,
)
from driftnest.core.compiled.state import F32, F64, I32, I64, U8, Parameters, State, array, link

__all__ = [
    "F32",
    "F64",
    "I32",
    "I64",
    "U8",
    "Parameters",
    "State",
    "array",
    "borrow",
    "cache_folder",
    "call_hook",
    "hook",
    "kernel",
    "link",
    "needs_python",
    "overriding",
    "reserve",
    "state_at",
    "yield_to_python",
]
