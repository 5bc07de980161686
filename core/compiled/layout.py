"""Where each field of a `State` lies in its buffer.

The buffer starts with a header of 8-byte words for the state and for each of its parts: the words below,
a size and a wanted size for each axis, each scalar, then the distance to each array, part and link.
All the arrays follow, so only they move when an axis changes its size.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from driftnest.core.compiled.transfer import MOST_AXES, move_arrays

ROOT_WORD = 0  # bytes back to the outermost state
ATTENTION_WORD = 1  # in the outermost state: a kernel has left work for Python
YIELDED, RESERVED = 1, 2  # its bits
ALIGNMENT = 16

Axis = str | int


class FieldLocation(NamedTuple):
    """One scalar or array, by its position in the whole buffer."""

    start: int
    dtype: str
    shape: tuple[int, ...]

    def view(self, buffer: Any) -> Any:
        return np.ndarray(self.shape, self.dtype, buffer, self.start)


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
        self.axis_words = {axis: 2 + 2 * index for index, axis in enumerate(dict.fromkeys(named))}
        first = 2 + 2 * len(self.axis_words)
        self.words = {name: first + index for index, name in enumerate([*scalars, *arrays, *parts, *links])}
        self.length = first + len(self.words)  # in words


class FieldTable:
    """All that an outermost state's layout has in common at every size. Fields go by dotted path."""

    def __init__(self, header: Header) -> None:
        self.paths: dict[int, str] = {}  # of each part, by the word it starts at
        self.scalars: dict[str, FieldLocation] = {}
        self.parameters: dict[str, FieldLocation] = {}  # the scalars that belong to `Parameters`
        self.arrays: dict[int, tuple[str, ArraySpec]] = {}  # by the word that holds the distance to each
        self._words: list[int] = []
        self._axes: list[tuple[int, str]] = []  # each word that holds a size, and its axis
        self._array_owners: list[int] = []
        self._first_of: dict[Header, int] = {}  # where the first part of each class starts
        self._links: list[tuple[Header, str, int, int]] = []  # target, path, word, and its owner's start
        self._lay(header, "")
        for target, path, word, start in self._links:
            if target not in self._first_of:
                self._lay(target, path)
            self._words[word] = 8 * (self._first_of[target] - start)
        self.blank_words = np.array(self._words, np.int64)
        self.axis_names = sorted(header.first_sizes)
        self.size_words = np.array([word for word, _ in self._axes], np.intp)
        self.wanted_words = self.size_words + 1
        self.size_axes = np.array([self.axis_names.index(axis) for _, axis in self._axes], np.intp)
        stored = [each.start // 8 for each in self.scalars.values()]
        self.fixed_words = np.delete(np.arange(len(self._words)), stored)  # those that no snapshot sets
        self.array_words = np.array(list(self.arrays), np.intp)
        self.stamped_words = np.concatenate(
            [self.size_words, self.wanted_words, self.array_words, [ATTENTION_WORD]]
        )
        self.array_owners = 8 * np.array(self._array_owners, np.int64)
        specs = [spec for _, spec in self.arrays.values()]
        self.defaults = np.array([np.full(8, s.fill, s.dtype).view(np.int64)[0] for s in specs], np.int64)
        # An array's extents are `factors` times the sizes of the axes that `named` numbers from 1.
        self.named = np.zeros((len(specs), MOST_AXES), np.intp)
        self.factors = np.ones((len(specs), MOST_AXES), np.int64)
        for row, spec in enumerate(specs):
            for column, axis in enumerate(spec.axes, -len(spec.axes)):
                if isinstance(axis, str):
                    self.named[row, column] = 1 + self.axis_names.index(axis)
                else:
                    self.factors[row, column] = axis
            self.factors[row, -1] *= np.dtype(spec.dtype).itemsize

    def layout(self, sizes: dict[str, int]) -> "BufferLayout":
        return _layout_of(self, tuple(map(sizes.__getitem__, self.axis_names)))

    def _lay(self, header: Header, path: str) -> int:
        start = len(self._words)
        self._words += [0] * header.length
        self._words[start + ROOT_WORD], self.paths[start] = 8 * start, path
        self._first_of.setdefault(header, start)
        self._axes += [(start + word, axis) for axis, word in header.axis_words.items()]
        for name, word in header.words.items():
            word += start
            if name in header.scalars:
                dtype = "<f8" if isinstance(header.scalars[name], float) else "<i8"
                self._words[word] = int(np.array(header.scalars[name], dtype).view(np.int64))
                (self.parameters if header.tuned else self.scalars)[path + name] = FieldLocation(
                    8 * word, dtype, ()
                )
            elif name in header.arrays:
                self.arrays[word] = path + name, header.arrays[name]
                self._array_owners.append(start)
            elif name in header.parts:
                self._words[word] = 8 * (self._lay(header.parts[name], f"{path}{name}.") - start)
            else:
                self._links.append((header.links[name], f"{path}{name}.", word, start))
        return start


class BufferLayout:
    """A state class laid out for given axis sizes."""

    def __init__(self, table: FieldTable, sizes: tuple[int, ...]) -> None:
        self.table, self.sizes = table, dict(zip(table.axis_names, sizes, strict=True))
        extents = np.array([1, *sizes], np.int64)[table.named] * table.factors
        lengths = np.concatenate([[table.blank_words.nbytes], extents.prod(axis=1)])
        bounds = np.cumsum(-(-lengths // ALIGNMENT) * ALIGNMENT)
        self.length = int(bounds[-1])
        self._places = np.column_stack([bounds[:-1], extents])  # as `move_arrays` takes them
        # Kernels find their arrays by the sizes and distances in these words.
        self._size_values = np.array(sizes, np.int64)[table.size_axes]
        distances = bounds[:-1] - table.array_owners
        self._stamped = np.concatenate([self._size_values, self._size_values, distances, [0]])
        self._views: dict[int, tuple[tuple[int, ...], Any, int]] = {}

    def array(self, buffer: Any, word: int) -> Any:
        """The array whose distance is in this word."""
        if (place := self._views.get(word)) is None:
            spec, row = self.table.arrays[word][1], self.table.array_words.tolist().index(word)
            place = self._views[word] = (
                spec.shape(self.sizes),
                np.dtype(spec.dtype),
                int(self._places[row, 0]),
            )
        return np.ndarray(place[0], place[1], buffer, place[2])

    def locations(self) -> dict[str, FieldLocation]:
        """Of every field that is not a parameter."""
        starts = zip(self.table.arrays.values(), self._places[:, 0].tolist(), strict=True)
        return self.table.scalars | {
            path: FieldLocation(start, np.dtype(spec.dtype).str, spec.shape(self.sizes))
            for (path, spec), start in starts
        }

    def blank(self) -> Any:
        """A new buffer, with every field at its default."""
        return self._filled(self.table.blank_words.view(np.uint8), np.zeros_like(self._places))

    def moved_from(self, old: "BufferLayout", source: Any) -> Any:
        """A new buffer with the fields of `source`, a state of the same class at other sizes."""
        return self._filled(source, old._places)

    def _filled(self, source: Any, places: Any) -> Any:
        buffer, headers = np.zeros(self.length, np.uint8), self.table.blank_words.nbytes
        buffer[:headers] = source[:headers]
        move_arrays(buffer, self._places, source, places, self.table.defaults)
        buffer.view(np.int64)[self.table.stamped_words] = self._stamped
        return buffer

    def copy_of(self, stored: Any) -> Any:
        """A new buffer with the fields of one that was stored at this layout, and the default parameters."""
        buffer, table = stored.copy(), self.table
        words = buffer.view(np.int64)
        words[table.fixed_words] = table.blank_words[table.fixed_words]
        words[table.stamped_words] = self._stamped
        return buffer

    def reserved_sizes(self, buffer: Any) -> dict[str, int]:
        """The axes that kernels have reserved more of, each doubled until it has that room."""
        table, grown = self.table, dict[str, int]()
        wanted = buffer.view(np.int64)[table.wanted_words]
        for index in (wanted > self._size_values).nonzero()[0].tolist():
            axis = table.axis_names[table.size_axes[index]]
            while (size := grown.get(axis, self.sizes[axis])) < wanted[index]:
                grown[axis] = max(1, 2 * size)
        return grown


table_of = functools.cache(FieldTable)
_layout_of = functools.lru_cache(maxsize=1024)(BufferLayout)
