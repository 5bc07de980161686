"""Loops that stand in for numpy calls, which take seconds to compile."""

import numpy as np

from driftnest.core.compiled import F32, F64, I32, I64, kernel


@kernel
def filled(length: int, value: float) -> F32:
    row = np.empty(length, np.float32)
    for index in range(length):
        row[index] = value
    return row


@kernel
def counting(length: int) -> I64:
    row = np.empty(length, np.int64)
    for index in range(length):
        row[index] = index
    return row


@kernel
def copy_row(target: F32 | I32, source: F32 | I32) -> None:
    for index in range(len(target)):
        target[index] = source[index]


@kernel
def descending(keys: F64) -> I64:
    """The order of the keys from the highest down, by Shell sort."""
    order, gap = counting(len(keys)), len(keys)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for start in range(gap, len(keys)):
            moving, place = order[start], start
            while place >= gap and keys[order[place - gap]] < keys[moving]:
                order[place], place = order[place - gap], place - gap
            order[place] = moving
    return order


@kernel
def root(parents: I64, member: int) -> int:
    """The head of a member's set, in a union-find forest."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member
