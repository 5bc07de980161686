"""Hooks: methods that a state calls on all its parts in turn.

Each override is a unit with its own machine code and cache entry, which the caller reaches by a symbol.
So states that have parts in common share their code, and an edit compiles only the parts it touches.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import binding
from numba.core import cgutils
from numba.core.types.misc import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])
Unit = tuple[str, tuple[Any, ...]]  # a method's name, and the numba types of `self` and its arguments

_HOOKS: set[Callable[..., Any]] = set()
_UNITS: dict[str, Unit] = {}  # by symbol


def hook(function: Function) -> Function:
    """Declare a method that is skipped unless a subclass overrides it."""
    _HOOKS.add(function)
    return function


@functools.cache
def overriding(header: Any, method: str) -> list[str]:
    """The names of the parts of a state class that override a hook."""
    return [name for name, part in header.parts.items() if getattr(part.cls, method) not in _HOOKS]


def link_unit(method: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    """Load or compile a unit. Gives its symbol and its signature."""
    kernel, arguments = getattr(arguments[0].cls, method), tuple(map(unliteral, arguments))
    kernel.compile(arguments)
    result, symbol = kernel.overloads[arguments], f"unit.{method}{arguments}"
    binding.add_symbol(symbol, result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    _UNITS[symbol] = method, arguments
    return symbol, result.signature


def units_called_by(library: Any) -> list[Unit]:
    return [_UNITS[each.name] for each in library._final_module.functions if each.name in _UNITS]


def call_unit(convention: Any, builder: Any, symbol: str, signature: Any, args: list[Any]) -> Any:
    kind = convention.get_function_type(signature.return_type, signature.args)
    callee = cgutils.get_or_insert_function(builder.module, kind, symbol)
    status, result = convention.call_function(builder, callee, signature.return_type, signature.args, args)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
