"""Reads a batch of Avro records by rewriting it as MessagePack, which C code turns into dicts in one call."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import msgpack
import numpy as np

from driftnest.core.compiled import I64, U8, kernel
from driftnest.worker.kafka.registry.avro_program import (
    ARRAY_32,
    BOOLEAN,
    BRANCH,
    DOUBLE,
    FLOAT,
    JUMP,
    LEAF,
    LITERAL,
    LONG,
    NEXT,
    OPEN,
    STRING,
    TIME,
    VARINT,
    Program,
    compile_schema,
)
from driftnest.worker.kafka.registry.readers import read_each

MAX_DOCUMENT_BYTES = 64 * 2**20  # A small record can name the same long field again and again.
_MALFORMED, _FULL = -1, -2
_ROOM = 16  # bytes that a step may write, beyond those it copies
# MessagePack's tags.
_NEVER_USED, _FALSE, _EXT_8, _EXT_32 = 0xC1, 0xC2, 0xC7, 0xC9
_FLOAT_32, _FLOAT_64, _INT_64, _STR_32 = 0xCA, 0xCB, 0xD3, 0xDB
_TIMESTAMP_96 = _EXT_8 << 16 | 12 << 8 | 0xFF
_AS_DATETIME = 3


class Transcoder:
    def __init__(self, program: Program, frame_bytes: int, read_leaf: Callable[[int, bytes], Any]) -> None:
        self._program, self._frame_bytes = program, frame_bytes
        self._unpack = functools.partial(msgpack.unpackb, ext_hook=read_leaf, timestamp=_AS_DATETIME)

    def __call__(self, values: Sequence[bytes]) -> list[Any]:
        packed, bounds = self._transcode(values)
        with contextlib.suppress(Exception):  # The records at fault are found one by one.
            return self._unpack(packed[: bounds[-1]])
        return read_each(self._unpack, [packed[start:end] for start, end in itertools.pairwise(bounds)])

    def _transcode(self, values: Sequence[bytes]) -> tuple[memoryview, I64]:
        steps, literals = self._program.steps, self._program.literals
        data = np.frombuffer(b"".join(values), np.uint8)
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        ends, bounds = np.cumsum(lengths), np.empty(len(values) + 1, np.int64)
        starts = ends - lengths + self._frame_bytes
        out = np.empty(2 * len(data) + min(len(literals), 1024) * len(values) + _ROOM, np.uint8)
        while not _write_all(steps, literals, data, starts, ends, out, bounds):
            out = np.empty(4 * len(out), np.uint8)
        return out.data, bounds


def compile_ahead() -> None:
    Transcoder(compile_schema("null"), 0, msgpack.ExtType)([b""])


@kernel
def _write_all(steps: I64, literals: U8, data: U8, starts: I64, ends: I64, out: U8, bounds: I64) -> bool:
    """One array of all records, with a byte that no reader takes for each bad one. False if `out` is full."""
    loops = np.zeros((len(steps), 3), np.int64)
    out[0] = ARRAY_32
    bounds[0] = _put(out, 1, len(starts), 4)
    for record in range(len(starts)):
        to = _write(steps, literals, data, starts[record], ends[record], out, bounds[record], loops)
        if to == _FULL:
            return False
        bounds[record + 1] = _put(out, bounds[record], _NEVER_USED, 1) if to == _MALFORMED else to
    return True


@kernel
def _write(steps: I64, literals: U8, data: U8, at: int, end: int, out: U8, to: int, loops: I64) -> int:
    """Run the program on data[at:end], and give the end of its output.

    Row i of `loops` is for the collection at step i: where its count goes, its items so far, and
    the items left in its block.
    """
    step, limit = 0, to + MAX_DOCUMENT_BYTES
    while step < len(steps):
        operation, first, second = steps[step, 0], steps[step, 1], steps[step, 2]
        step += 1
        if to + _ROOM + (second - first if operation == LITERAL else end - at) > len(out):
            return _FULL
        if operation == LITERAL:
            to = _copy(literals, first, second, out, to)
        elif operation == JUMP:
            step = first
        elif operation in (DOUBLE, FLOAT):
            width = 8 if operation == DOUBLE else 4
            if at + width > end:
                return _MALFORMED
            out[to] = _FLOAT_64 if operation == DOUBLE else _FLOAT_32
            for byte in range(width):
                out[to + width - byte] = data[at + byte]
            at, to = at + width, to + width + 1
        elif operation == BRANCH:
            index, at = _varint(data, at, end)
            if not 0 <= index < first:
                return _MALFORMED
            step = steps[step + index, 1]
        elif operation == LONG:
            number, at = _varint(data, at, end)
            to = _put(out, _put(out, to, _INT_64, 1), number, 8)
        elif operation == TIME:
            number, at = _varint(data, at, end)
            to = _put(out, _put(out, to, _TIMESTAMP_96, 3), number % first * (10**9 // first), 4)
            to = _put(out, to, number // first, 8)
        elif operation == BOOLEAN:
            at, to = at + 1, _put(out, to, _FALSE + (at < end and data[at] != 0), 1)
        elif operation == STRING:
            start, at = _prefixed(data, at, end)
            if at <= end:
                to = _copy(data, start, at, out, _put(out, to, _STR_32 << 32 | at - start, 5))
        elif operation == LEAF:
            start, at = at, _leaf_end(data, at, end, first)
            if at <= end:
                to = _copy(data, start, at, out, _put(out, to, _EXT_32 << 40 | at - start << 8 | second, 6))
        elif operation == OPEN:
            loops[step, 0], loops[step, 1], loops[step, 2] = to + 1, 0, 0
            to = _put(out, to, first << 32, 5)
        elif operation == NEXT:
            loop = step - 1
            if loops[loop, 2] == 0:
                loops[loop, 2], at = _block_count(data, at, end)
                loops[loop, 1] += loops[loop, 2]
            if loops[loop, 2] == 0:
                _put(out, loops[loop, 0], loops[loop, 1], 4)
                step = first
            loops[loop, 2] -= 1
        if at > end or to > limit:
            return _MALFORMED
    return to


@kernel
def _varint(data: U8, at: int, end: int) -> tuple[int, int]:
    """A zigzag number and the place after it. On failure that is past `end`, here and below."""
    bits: Any = 0
    for shift in range(0, 70, 7):
        if at >= end:
            break
        byte = np.int64(data[at])
        bits, at = bits | (byte & 0x7F) << shift, at + 1
        if byte < 0x80:
            return (bits >> 1 & 2**63 - 1) ^ -(bits & 1), at
    return 0, end + 1


@kernel
def _prefixed(data: U8, at: int, end: int) -> tuple[int, int]:
    """The start and end of bytes that follow their length."""
    length, at = _varint(data, at, end)
    return at, at + length if 0 <= length <= end - at else end + 1


@kernel
def _leaf_end(data: U8, at: int, end: int, width: int) -> int:
    if width >= 0:
        return at + width
    return _varint(data, at, end)[1] if width == VARINT else _prefixed(data, at, end)[1]


@kernel
def _block_count(data: U8, at: int, end: int) -> tuple[int, int]:
    """A negative count is followed by the block's size in bytes."""
    count, at = _varint(data, at, end)
    if count < 0:
        count, at = -count, _varint(data, at, end)[1]
    return (count, at) if 0 <= count <= MAX_DOCUMENT_BYTES else (0, end + 1)


@kernel
def _put(out: U8, to: int, number: int, width: int) -> int:
    """Big-endian."""
    for byte in range(width):
        out[to + byte] = number >> 8 * (width - 1 - byte) & 0xFF
    return to + width


@kernel
def _copy(source: U8, start: int, end: int, out: U8, to: int) -> int:
    for byte in range(end - start):
        out[to + byte] = source[start + byte]
    return to + end - start
