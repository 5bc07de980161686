"""Where each field of a `State` lies in its buffer.

A state's region starts with a header of 8-byte words: the words below, a size and a wanted size
for each axis, each scalar, then the distance to each array, part and link. Distances are
relative, so a region can be copied as plain bytes.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftnest.core.compiled.transfer import FieldLocation, as_table, copy_runs, runs_between

ROOT_WORD = 0  # bytes back to the outermost state
SIZE_WORD = 1  # bytes in this region, parts included
ATTENTION_WORD = 2  # in the outermost state: a kernel has left work for Python
YIELDED, RESERVED = 1, 2  # its bits
ALIGNMENT = 16
_PATTERN = 128  # bytes of a default that are copied at a time

Axis = str | int
Sizes = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class ArraySpec:
    axes: tuple[Axis, ...]
    fill: float
    dtype: Any = None

    def shape(self, sizes: dict[str, int]) -> tuple[int, ...]:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.axes)


class Header:
    """A state class's fields, and the header word of each."""

    def __init__(
        self,
        cls: Any,
        scalars: dict[str, bool | int | float],
        arrays: dict[str, ArraySpec],
        parts: dict[str, "Header"],
        links: dict[str, "Header"],
        first_sizes: dict[str, int],
    ) -> None:
        self.cls, self.scalars, self.arrays, self.parts, self.links = cls, scalars, arrays, parts, links
        self.tuned: bool = cls.TUNED
        self.first_sizes = dict(first_sizes)
        for part in (parts | links).values():
            self.first_sizes = part.first_sizes | self.first_sizes
        named = (axis for spec in arrays.values() for axis in spec.axes if isinstance(axis, str))
        self.axis_words = {axis: 3 + 2 * index for index, axis in enumerate(dict.fromkeys(named))}
        first = 3 + 2 * len(self.axis_words)
        self.words = {name: first + index for index, name in enumerate([*scalars, *arrays, *parts, *links])}
        self.length = 8 * (first + len(self.words))


class BufferLayout:
    """A state class laid out for given axis sizes. Fields go by dotted path."""

    def __init__(self, header: Header, sizes: Sizes) -> None:
        self.sizes = dict(sizes)
        self.locations: dict[str, FieldLocation] = {}
        self.parameters: dict[str, FieldLocation] = {}  # the locations that belong to `Parameters`
        self.paths: dict[int, str] = {}  # of each part, by the word it starts at
        self.wanted_words: list[tuple[str, int]] = []
        self._fills: dict[str, float] = {}
        self._words: dict[int, int] = {}
        self._starts: dict[Header, int] = {}  # of the first part of each class
        self._links: list[tuple[Header, str, int, int]] = []  # target, path, word, and its owner's start
        self.length = self._lay(header, "", 0)
        for target, path, word, start in self._links:
            if target not in self._starts:
                self.length = self._lay(target, path, self.length)
            self._words[word] = self._starts[target] - start
        self._word_numbers = np.array(list(self._words))
        self._word_values = np.array(list(self._words.values()))

    def _lay(self, header: Header, path: str, start: int) -> int:
        word = start // 8
        self.paths[word] = path
        self._starts.setdefault(header, start)
        for axis, index in header.axis_words.items():
            self._words[word + index] = self._words[word + index + 1] = self.sizes[axis]
            self.wanted_words.append((axis, word + index + 1))
        for name, value in header.scalars.items():
            dtype = "<f8" if isinstance(value, float) else "<i8"
            self.locations[path + name] = FieldLocation(start + 8 * header.words[name], dtype, ())
            if header.tuned:
                self.parameters[path + name] = self.locations[path + name]
                self._words[word + header.words[name]] = int(np.array(value, dtype).view(np.int64))
            else:
                self._fills[path + name] = value
        end = _aligned(start + header.length)
        for name, spec in header.arrays.items():
            location = FieldLocation(end, np.dtype(spec.dtype).str, spec.shape(self.sizes))
            self.locations[path + name], self._fills[path + name] = location, spec.fill
            self._words[word + header.words[name]] = end - start
            end = _aligned(end + location.bytes_from_axis(0))
        for name, part in header.parts.items():
            self._words[word + header.words[name]] = end - start
            end = self._lay(part, f"{path}{name}.", end)
        for name, target in header.links.items():
            self._links.append((target, f"{path}{name}.", word + header.words[name], start))
        self._words |= {word + ROOT_WORD: start, word + SIZE_WORD: end - start, word + ATTENTION_WORD: 0}
        return end

    def blank(self) -> Any:
        """A new buffer, with every field at its default."""
        buffer = np.zeros(self.length, np.uint8)
        copy_runs(buffer, *self._defaults)
        self.stamp(buffer)
        return buffer

    @functools.cached_property
    def _defaults(self) -> tuple[Any, Any]:
        """The bytes of the defaults that are not zero, and the runs that spread them."""
        patterns, runs = bytearray(), []
        for path, fill in self._fills.items():
            if fill != 0:
                location = self.locations[path]
                whole, rest = divmod(location.bytes_from_axis(0), _PATTERN)
                runs.append((location.start, len(patterns), _PATTERN, whole, _PATTERN, 0))
                runs.append((location.start + whole * _PATTERN, len(patterns), rest, 1, 0, 0))
                patterns += np.full(_PATTERN, fill, location.dtype).tobytes()[:_PATTERN]
        return np.array(patterns, np.uint8), as_table(runs)

    def stamp(self, buffer: Any) -> None:
        """Write the sizes and distances that kernels find their way by, and the default parameters."""
        buffer.view(np.int64)[self._word_numbers] = self._word_values

    def moved_from(self, old: "BufferLayout", source: Any) -> Any:
        """A new buffer with the fields of `source`, a state of the same class at other sizes."""
        buffer = self.blank()
        copy_runs(buffer, source, _runs(self, old))
        return buffer


@functools.lru_cache(maxsize=1024)
def _runs(new: BufferLayout, old: BufferLayout) -> Any:
    return as_table(
        [
            run
            for path, location in new.locations.items()
            for run in runs_between(location, old.locations[path])
        ]
    )


@functools.lru_cache(maxsize=512)
def layout_of(header: Header, sizes: Sizes) -> BufferLayout:
    return BufferLayout(header, sizes)


def _aligned(position: int) -> int:
    return -(-position // ALIGNMENT) * ALIGNMENT
