"""Distances and projections, which are where both engines spend their time.

Without fastmath, LLVM may not reorder a sum, so it adds one feature at a time. Here the order is
spelled out as eight running sums: as fast as fastmath, with the same result on every processor.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from driftnest.core.compiled.kernels import compiled_as
from driftnest.core.compiled.state import F32

_LANES = 8
_WORD, _LANE = ir.IntType(64), ir.IntType(32)
_BLOCK = ir.VectorType(ir.FloatType(), _LANES)
_ROW = types.Array(types.float32, 1, "C")


def _lanes(kind: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(kind, _LANES), [kind(value) for value in values])


def _load(builder: Any, row: Any, start: Any, wanted: Any = None) -> Any:
    """The block at `start`. Lanes that are not wanted are zero, and their memory is not touched."""
    address = builder.bitcast(builder.gep(row.data, [start]), _BLOCK.as_pointer())
    if wanted is None:
        return builder.load(address, align=4)
    kind = ir.FunctionType(_BLOCK, [address.type, _LANE, wanted.type, _BLOCK])
    load = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v8f32.p0")
    return builder.call(load, [address, _LANE(4), wanted, _BLOCK(None)])


def _first_lanes(builder: Any, count: Any) -> Any:
    one = builder.insert_element(_lanes(_LANE, [0] * _LANES), builder.trunc(count, _LANE), _LANE(0))
    counts = builder.shuffle_vector(one, one, _lanes(_LANE, [0] * _LANES))
    return builder.icmp_signed("<", _lanes(_LANE, range(_LANES)), counts)


def _sum_of_lanes(builder: Any, block: Any) -> Any:
    for half in (4, 2, 1):
        swapped = _lanes(_LANE, [lane ^ half for lane in range(_LANES)])
        block = builder.fadd(block, builder.shuffle_vector(block, block, swapped))
    return builder.extract_element(block, _LANE(0))


def _sum_of_terms(context: Any, builder: Any, args: Any, term: Callable[..., Any]) -> Any:
    """Add up `term` of the rows in `args`, feature by feature, leaving out NaNs."""
    rows = [context.make_array(_ROW)(context, builder, arg) for arg in args]
    sums = cgutils.alloca_once_value(builder, _BLOCK(None))

    def add(start: Any, wanted: Any = None) -> None:
        terms = term(*(_load(builder, row, start, wanted) for row in rows))
        known = builder.select(builder.fcmp_ordered("ord", terms, terms), terms, _BLOCK(None))
        builder.store(builder.fadd(builder.load(sums), known), sums)

    rest = builder.and_(rows[0].nitems, _WORD(_LANES - 1))
    whole = builder.sub(rows[0].nitems, rest)
    with cgutils.for_range_slice(builder, _WORD(0), whole, _WORD(_LANES)) as (start, _):
        add(start)
    with builder.if_then(cgutils.is_not_null(builder, rest)):
        add(whole, _first_lanes(builder, rest))
    return builder.fpext(_sum_of_lanes(builder, builder.load(sums)), ir.DoubleType())


@intrinsic
def _squared_distance(_context: Any, _a: Any, _b: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def term(a: Any, b: Any) -> Any:
            gaps = builder.fsub(a, b)
            return builder.fmul(gaps, gaps)

        return _sum_of_terms(context, builder, args, term)

    return types.float64(_ROW, _ROW), lower


@intrinsic
def _weighted_product(_context: Any, _a: Any, _b: Any, _origin: Any, _weights: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def term(a: Any, b: Any, origin: Any, weights: Any) -> Any:
            return builder.fmul(builder.fmul(weights, builder.fsub(a, origin)), builder.fsub(b, origin))

        return _sum_of_terms(context, builder, args, term)

    return types.float64(_ROW, _ROW, _ROW, _ROW), lower


@intrinsic
def _flat(_context: Any, array: Any) -> Any:
    if array.layout != "C":
        return None
    kind = array.copy(ndim=1)

    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        source, row = (
            context.make_array(array)(context, builder, args[0]),
            context.make_array(kind)(context, builder),
        )
        size = source.itemsize
        context.populate_array(
            row, data=source.data, shape=[source.nitems], strides=[size], itemsize=size, meminfo=None
        )
        return row._getvalue()

    return kind(array), lower


@compiled_as(_flat)
def flat(array: Any) -> Any:
    """In a kernel: a contiguous array as one row, which must not outlive it. `ravel` costs a library call."""
    return array.reshape(-1)


@intrinsic
def _projection(_context: Any, _a: Any, _origin: Any, _direction: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def term(a: Any, origin: Any, direction: Any) -> Any:
            return builder.fmul(direction, builder.fsub(a, origin))

        return _sum_of_terms(context, builder, args, term)

    return types.float64(_ROW, _ROW, _ROW), lower


@compiled_as(_squared_distance)
def squared_distance(a: F32, b: F32) -> float:
    """In a kernel: over the features that both rows have."""
    return _sum_in_lanes((a - b) * (a - b))


@compiled_as(_weighted_product)
def weighted_product(a: F32, b: F32, origin: F32, weights: F32) -> float:
    """In a kernel: the sum of weights * (a - origin) * (b - origin), over the features that all rows have."""
    return _sum_in_lanes(weights * (a - origin) * (b - origin))


@compiled_as(_projection)
def projection(a: F32, origin: F32, direction: F32) -> float:
    """In a kernel: the sum of direction * (a - origin), over the features that all rows have."""
    return _sum_in_lanes(direction * (a - origin))


def _sum_in_lanes(terms: F32) -> float:
    """The sum that `_sum_of_terms` compiles, in the same order."""
    sums = np.zeros(_LANES, np.float32)
    for start in range(0, len(terms), _LANES):
        block = terms[start : start + _LANES]
        sums[: len(block)] += np.where(np.isnan(block), 0, block)
    for half in (4, 2, 1):
        sums = sums[:half] + sums[half:]
    return np.float64(sums[0])
