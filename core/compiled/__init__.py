"""How this package uses numba: cached kernels over state that lives in one buffer."""

from driftnest.core.compiled.kernels import cache_folder, kernel
from driftnest.core.compiled.primitives import (
    borrow,
    copy_state,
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
    "copy_state",
    "kernel",
    "link",
    "needs_python",
    "reserve",
    "state_at",
    "yield_to_python",
]
