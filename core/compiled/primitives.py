"""What kernels can do to a state, beyond reading and writing its fields.

The bodies here run under NUMBA_DISABLE_JIT=1. `lowering` has the machine code for each.
"""

from typing import Any, TypeVar

from driftnest.core.compiled import lowering
from driftnest.core.compiled.hooks import overriding
from driftnest.core.compiled.kernels import compiled_as
from driftnest.core.compiled.layout import ATTENTION_WORD, RESERVED, YIELDED
from driftnest.core.compiled.state import BY_ADDRESS, State

S = TypeVar("S", bound=State)
A = TypeVar("A")


@compiled_as(lowering.state_at)
def state_at(like: S, address: int) -> S:
    """The outermost state of `like`'s class at an address that Python keeps alive."""
    return like.within(BY_ADDRESS[address])


@compiled_as(lowering.yield_to_python)
def yield_to_python(state: State) -> None:
    """Stop after this point, because there is something to report."""
    state._memory.words[ATTENTION_WORD] |= YIELDED


@compiled_as(lowering.needs_python)
def needs_python(state: State) -> bool:
    """Whether any part of the outermost state has yielded or reserved."""
    return state._memory.words[ATTENTION_WORD] != 0


@compiled_as(lowering.reserve)
def reserve(state: State, axis: str, size: int) -> None:
    """Before the next point, make this axis at least `size` long."""
    wanted = state._word + state.header.axis_words[axis] + 1
    if size > state._memory.words[wanted]:
        state._memory.words[wanted] = int(size)
        state._memory.words[ATTENTION_WORD] |= RESERVED


@compiled_as(lowering.call_hook)
def call_hook(state: State, method: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Call a hook on each part that overrides it, in the order of the parts, and give their results."""
    parts = (getattr(state, name) for name in overriding(state.header, method))
    return tuple(getattr(part, method)(*arguments) for part in parts)


@compiled_as(lowering.borrow)
def borrow(array: A) -> A:
    """A view of an array that Python passed in, whose slices count no references. Never return it."""
    return array
