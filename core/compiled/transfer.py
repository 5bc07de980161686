"""Moves a state's arrays into a buffer of another layout, in one compiled pass."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from driftnest.core.compiled.kernels import compiled_as, kernel

MOST_AXES = 4


@kernel
def move_arrays(target: Any, new: Any, source: Any, old: Any, defaults: Any) -> None:
    """Every index that an array has in both buffers keeps its value. Other cells get its default.

    Row i of `new` and `old` is array i's start, then its shape with the last axis in bytes.
    `target` is zeroed. `defaults[i]` is 8 bytes of the array's default.
    """
    words = target.view(np.int64)
    for array in range(len(new)):
        to, new_a, new_b, new_c, new_row = new[array]
        start, old_a, old_b, old_c, old_row = old[array]
        if defaults[array] != 0:
            words[to // 8 : (to + new_a * new_b * new_c * new_row + 7) // 8] = defaults[array]
        if new_row == old_row:  # The rows lie end to end in both, so they are copied as one.
            new_c, new_row, old_c, old_row = 1, new_c * new_row, 1, old_c * old_row
        for a in range(min(new_a, old_a)):
            for b in range(min(new_b, old_b)):
                for c in range(min(new_c, old_c)):
                    into = to + ((a * new_b + b) * new_c + c) * new_row
                    out_of = start + ((a * old_b + b) * old_c + c) * old_row
                    _copy(target[into:], source[out_of:], min(new_row, old_row))


@intrinsic
def _memcpy(_context: Any, target: Any, source: Any, _length: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        to, start = (context.make_array(target)(context, builder, each).data for each in args[:2])
        cgutils.raw_memcpy(builder, to, start, args[2], 1)
        return context.get_dummy_value()

    return types.none(target, source, types.int64), lower


@compiled_as(_memcpy)
def _copy(target: Any, source: Any, length: int) -> None:
    target[:length] = source[:length]
