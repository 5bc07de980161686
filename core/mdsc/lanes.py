"""MDSC's distance and projection, over the eight lanes of `core.vectors`."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from driftnest.core.vectors import _BLOCK, _LANES, _ROW, _WORD, _first_lanes, _load, _sum_of_lanes


@intrinsic
def _weighted_product(_context: Any, _a: Any, _b: Any, _origin: Any, _weights: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        rows = [context.make_array(_ROW)(context, builder, arg) for arg in args]
        sums = cgutils.alloca_once_value(builder, _BLOCK(None))

        def add(start: Any, wanted: Any = None) -> None:
            a, b, origin, weights = (_load(builder, row, start, wanted) for row in rows)
            terms = builder.fmul(builder.fmul(weights, builder.fsub(a, origin)), builder.fsub(b, origin))
            known = builder.select(builder.fcmp_ordered("ord", terms, terms), terms, _BLOCK(None))
            builder.store(builder.fadd(builder.load(sums), known), sums)

        rest = builder.and_(rows[0].nitems, _WORD(_LANES - 1))
        whole = builder.sub(rows[0].nitems, rest)
        with cgutils.for_range_slice(builder, _WORD(0), whole, _WORD(_LANES)) as (start, _):
            add(start)
        with builder.if_then(cgutils.is_not_null(builder, rest)):
            add(whole, _first_lanes(builder, rest))
        return builder.fpext(
            _sum_of_lanes(builder, builder.load(sums)), context.get_value_type(types.float64)
        )

    return types.float64(_ROW, _ROW, _ROW, _ROW), lower


weighted_product: Any = _weighted_product
