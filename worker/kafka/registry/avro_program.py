"""Compiles an Avro schema into the steps that turn one of its records into MessagePack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np

from driftnest.core.compiled import I64, U8

# A step is a row of three numbers: one of these, and its operands.
(
    LITERAL,  # start, end: write those bytes of `literals`
    BOOLEAN,
    LONG,
    FLOAT,
    DOUBLE,
    STRING,
    TIME,  # units in a second
    LEAF,  # width, code: wrap the value's bytes as an extension, for Python to read by `leaves[code]`
    BRANCH,  # count: read an index, and go to that one of the next `count` steps
    JUMP,  # target
    OPEN,  # MessagePack's tag for an array or a map
    NEXT,  # target: follows OPEN; go on to read an item, or to the target after the last
) = range(12)
VARINT, PREFIXED = -1, -2  # widths of a LEAF that is not fixed
ARRAY_32, MAP_32 = 0xDD, 0xDF

MAX_STEPS, MAX_LEAVES = 100_000, 128
_PRIMITIVES = {
    "boolean": BOOLEAN,
    "int": LONG,
    "long": LONG,
    "float": FLOAT,
    "double": DOUBLE,
    "string": STRING,
}
_TIME_UNITS = {"timestamp-millis": 1000, "timestamp-micros": 1_000_000}
_WIDTHS = {"int": VARINT, "long": VARINT, "bytes": PREFIXED, "string": PREFIXED}


class Unsupported(Exception):
    """The schema is recursive, or too large to unroll."""


@dataclass(frozen=True)
class Program:
    steps: I64
    literals: U8
    leaves: list[Any]  # schemas


def compile_schema(schema: Any) -> Program:
    """`schema` is as fastavro parses it: names are full, and each is defined before it is used."""
    compiler = _Compiler()
    compiler.add(schema)
    steps = np.array(compiler.steps, np.int64)
    return Program(steps, np.frombuffer(bytes(compiler.literals), np.uint8), compiler.leaves)


class _Compiler:
    def __init__(self) -> None:
        self.steps: list[list[int]] = []
        self.literals = bytearray()
        self.leaves: list[Any] = []
        self._finished: dict[str, Any] = {}  # A record that is still open is not here: that finds recursion.

    def add(self, schema: Any) -> None:
        if isinstance(schema, list):
            self._choice(self.add, schema)
        elif isinstance(schema, dict):
            self._described(schema)
            if "name" in schema:
                self._finished[schema["name"]] = schema
        elif schema == "null":
            self._constant(None)
        elif schema in _PRIMITIVES:
            self._step(_PRIMITIVES[schema])
        elif schema == "bytes":
            self._leaf(schema, PREFIXED)
        elif schema in self._finished:
            self.add(self._finished[schema])
        else:
            raise Unsupported

    def _described(self, schema: dict[str, Any]) -> None:
        kind, logical = schema["type"], schema.get("logicalType")
        if kind in ("record", "error"):
            self._literal(msgpack.Packer().pack_map_header(len(schema["fields"])))
            for field in schema["fields"]:
                self._constant(field["name"])
                self.add(field["type"])
        elif kind == "enum":
            self._choice(self._constant, schema["symbols"])
        elif kind == "array":
            self._collection(ARRAY_32, [schema["items"]])
        elif kind == "map":
            self._collection(MAP_32, ["string", schema["values"]])
        elif kind == "fixed":
            self._leaf(schema, schema["size"])
        elif kind == "long" and logical in _TIME_UNITS:
            self._step(TIME, _TIME_UNITS[logical])
        elif logical and kind in _WIDTHS:
            self._leaf(schema, _WIDTHS[kind])
        else:
            self.add(kind)

    def _choice(self, add: Callable[[Any], None], options: list[Any]) -> None:
        self._step(BRANCH, len(options))
        entries, exits = [self._step(JUMP) for _ in options], []
        for entry, option in zip(entries, options, strict=True):
            entry[1] = len(self.steps)
            add(option)
            exits.append(self._step(JUMP))
        for step in exits:
            step[1] = len(self.steps)

    def _collection(self, tag: int, parts: list[Any]) -> None:
        self._step(OPEN, tag)
        top, loop = len(self.steps), self._step(NEXT)
        for part in parts:
            self.add(part)
        self._step(JUMP, top)
        loop[1] = len(self.steps)

    def _leaf(self, schema: Any, width: int) -> None:
        if schema not in self.leaves:
            self.leaves.append(schema)
        self._step(LEAF, width, self.leaves.index(schema))

    def _constant(self, value: str | None) -> None:
        self._literal(msgpack.packb(value))

    def _literal(self, data: bytes) -> None:
        self._step(LITERAL, len(self.literals), len(self.literals) + len(data))
        self.literals += data

    def _step(self, operation: int, first: int = 0, second: int = 0) -> list[int]:
        if len(self.steps) >= MAX_STEPS or len(self.leaves) > MAX_LEAVES:
            raise Unsupported
        self.steps.append([operation, first, second])
        return self.steps[-1]
