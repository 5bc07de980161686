"""`State`: a class whose fields live in one buffer that Python and kernels both use.

Handing a state to a kernel passes one pointer, a snapshot is one copy, and a new feature or
more room is one generic resize.

    class Tally(State):
        AXES = {"bin": 4}                    # first sizes of named axes
        total: int = 0                       # int, float or bool
        sums: F64 = array("bin", "feature")  # named or fixed axes
        recent: Window                       # a part: another state, held inside this one
        scaler: Scaler = link()              # a part that is held elsewhere in the outermost state

        @kernel
        def add(self, bin: int, row: F32) -> None: ...

Kernels cannot resize. They keep headroom with `reserve(self, "bin", n)`, and Python calls
`grow` before the next point. An axis name has one size throughout the outermost state.
"""

import typing
import weakref
from typing import Any, ClassVar, Self

import numba
import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled.layout import (
    ATTENTION_WORD,
    RESERVED,
    ArraySpec,
    BufferLayout,
    Header,
    layout_of,
)
from driftnest.core.compiled.lowering import StateType

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]

_DTYPES: dict[Any, Any] = {F32: np.float32, F64: np.float64, I32: np.int32, I64: np.int64, U8: np.uint8}
_LINK = object()
_PLAIN_PYTHON = bool(numba.config.DISABLE_JIT)
# With the JIT off, scalars are read as NumPy's, which divide by zero and widen float32 as machine code does.
_READ_AS: dict[type, Any] = {int: np.int64, float: np.float64} if _PLAIN_PYTHON else {}
BY_ADDRESS: weakref.WeakValueDictionary[int, "State"] = weakref.WeakValueDictionary()  # with the JIT off


def array(*axes: str | int, fill: float = 0) -> Any:
    """Declare an array field. New cells, at the start and after growth, hold `fill`."""
    return ArraySpec(axes, fill)


def link() -> Any:
    """Declare a reference to the outermost state's part of this class. If it has none, one is added."""
    return _LINK


class State:
    AXES: ClassVar[dict[str, int]] = {}
    TUNED: ClassVar[bool] = False
    header: ClassVar[Header]
    _numba_type_: ClassVar[StateType]
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        hints = typing.get_type_hints(cls)
        hints = {name: hint for name, hint in hints.items() if typing.get_origin(hint) is not ClassVar}
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in hints if name in vars(cls)}
        scalars, arrays = {}, {}
        parts: dict[str, Header] = {}
        links: dict[str, Header] = {}
        for name, hint in hints.items():
            if hint in (int, float, bool):
                scalars[name] = hint(cls._defaults.get(name, 0))
                setattr(cls, name, _scalar(name, hint))
            elif hint in _DTYPES:
                arrays[name] = ArraySpec(cls._defaults[name].axes, cls._defaults[name].fill, _DTYPES[hint])
                setattr(cls, name, _array(name))
            else:
                (links if cls._defaults.get(name) is _LINK else parts)[name] = hint.header
                setattr(cls, name, _part(name, hint))
        sizes = {"feature": 0}
        for base in reversed(cls.__mro__):
            sizes |= vars(base).get("AXES", {})
        cls.header = Header(cls, scalars, arrays, parts, links, sizes)
        cls._numba_type_ = StateType(cls)

    def __init__(self, **sizes: int) -> None:
        layout = self.layout_for(sizes)
        self.adopt(layout, layout.blank())

    @classmethod
    def layout_for(cls, sizes: dict[str, int]) -> BufferLayout:
        first = cls.header.first_sizes
        return layout_of(cls.header, tuple((axis, sizes.get(axis, first[axis])) for axis in sorted(first)))

    @classmethod
    def over(cls, layout: BufferLayout, buffer: U8) -> Self:
        state = cls.__new__(cls)
        state.adopt(layout, buffer)
        return state

    def adopt(self, layout: BufferLayout, buffer: U8) -> None:
        self.layout, self.buffer = layout, buffer
        self.address: int = buffer.__array_interface__["data"][0]
        self._words: Any = buffer.data.cast("q")
        self._word = 0
        self._outermost: State | None = None
        if _PLAIN_PYTHON:
            BY_ADDRESS[self.address] = self

    @property
    def path(self) -> str:
        """What the dotted paths of this part's fields begin with."""
        return self.layout.paths[self._word]

    @property
    def parts(self) -> tuple[Any, ...]:
        """In the order they are declared. A kernel loops over them with `numba.literal_unroll`."""
        return tuple(getattr(self, name) for name in self.header.parts)

    def copy(self) -> Self:
        return self.over(self.layout, self.buffer.copy())

    def resize(self, **sizes: int) -> None:
        """Give axes these sizes, and the others the room that kernels reserved.

        The outermost state may move to a new buffer. Arrays and other parts read earlier then go stale.
        """
        outermost, path = self._outermost or self, self.path
        sizes = outermost.layout.sizes | outermost._reserved_sizes() | sizes
        if sizes != outermost.layout.sizes:
            layout = outermost.layout_for(sizes)
            outermost.adopt(layout, layout.moved_from(outermost.layout, outermost.buffer))
            if self is not outermost:
                self._lie_in(outermost, next(word for word, each in layout.paths.items() if each == path))

    def grow(self) -> None:
        """Make the room that kernels reserved, and let them go on."""
        if self._words[ATTENTION_WORD] & RESERVED:
            self.resize()
        self._words[ATTENTION_WORD] = 0

    def _reserved_sizes(self) -> dict[str, int]:
        sizes, wanted = self.layout.sizes, dict[str, int]()
        for axis, word in self.layout.wanted_words if self._words[ATTENTION_WORD] & RESERVED else ():
            while wanted.get(axis, sizes[axis]) < self._words[word]:
                wanted[axis] = max(1, 2 * wanted.get(axis, sizes[axis]))
        return wanted

    def _lie_in(self, outermost: "State", word: int) -> None:
        self.layout, self.buffer, self._words = outermost.layout, outermost.buffer, outermost._words
        self.address, self._word, self._outermost = outermost.address + 8 * word, word, outermost


def _scalar(name: str, kind: type) -> property:
    read_as = _READ_AS.get(kind, kind)

    def read(state: State) -> Any:
        word = state._word + state.header.words[name]
        return read_as(state.buffer.data.cast("d")[word] if kind is float else state._words[word])

    def write(state: State, value: Any) -> None:
        words: Any = state.buffer.data.cast("d") if kind is float else state._words
        words[state._word + state.header.words[name]] = float(value) if kind is float else int(value)

    return property(read, write)


def _array(name: str) -> property:
    return property(lambda state: state.layout.locations[state.path + name].view(state.buffer))


def _part(name: str, kind: type[State]) -> property:
    def read(state: State) -> State:
        distance = state._words[state._word + state.header.words[name]]
        part = kind.__new__(kind)
        part._lie_in(state._outermost or state, state._word + distance // 8)
        return part

    return property(read)


class Parameters(State):
    """Tuned numbers, as scalar fields. Kernels read them from the buffer, so a trial needs no compile.

    Snapshots do not hold the defaults: an opened model has those of the release that opens it.
    """

    TUNED = True
