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

import ctypes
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
    table_of,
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


def array(*axes: str | int, fill: float = 0) -> Any:
    """Declare an array field. New cells, at the start and after growth, hold `fill`."""
    return ArraySpec(axes, fill)


def link() -> Any:
    """Declare a reference to the outermost state's part of this class. If it has none, one is added."""
    return _LINK


class _Memory:
    """The buffer that an outermost state shares with its parts, so that they all follow a resize."""

    __slots__ = ("__weakref__", "address", "buffer", "floats", "layout", "words")

    def __init__(self, layout: BufferLayout, buffer: U8) -> None:
        self.hold(layout, buffer)

    def hold(self, layout: BufferLayout, buffer: U8) -> None:
        self.layout, self.buffer = layout, buffer
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))
        self.words: Any = buffer.data.cast("q")
        self.floats: Any = buffer.data.cast("d")
        if _PLAIN_PYTHON:
            BY_ADDRESS[self.address] = self


BY_ADDRESS = weakref.WeakValueDictionary[int, _Memory]()  # with the JIT off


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
            elif hint in _DTYPES:
                arrays[name] = ArraySpec(cls._defaults[name].axes, cls._defaults[name].fill, _DTYPES[hint])
            else:
                (links if cls._defaults.get(name) is _LINK else parts)[name] = hint.header
        sizes = {"feature": 0}
        for base in reversed(cls.__mro__):
            sizes |= vars(base).get("AXES", {})
        cls.header = Header(cls, scalars, arrays, parts, links, sizes)
        cls._numba_type_ = StateType(cls)
        for name, word in cls.header.words.items():
            if name in arrays:
                setattr(cls, name, _array(word))
            else:
                setattr(cls, name, (_scalar if name in scalars else _part)(word, hints[name]))

    def __init__(self, **sizes: int) -> None:
        layout = self.layout_for(sizes)
        self._memory = _Memory(layout, layout.blank())
        self._word = 0  # at which its header starts

    @classmethod
    def layout_for(cls, sizes: dict[str, int]) -> BufferLayout:
        return table_of(cls.header).layout(cls.header.first_sizes | sizes)

    @classmethod
    def over(cls, layout: BufferLayout, buffer: U8) -> Self:
        return cls.within(_Memory(layout, buffer))

    @classmethod
    def within(cls, memory: _Memory, word: int = 0) -> Self:
        state = object.__new__(cls)
        state._memory, state._word = memory, word
        return state

    @property
    def layout(self) -> BufferLayout:
        return self._memory.layout

    @property
    def buffer(self) -> U8:
        return self._memory.buffer

    @property
    def address(self) -> int:
        return self._memory.address + 8 * self._word

    @property
    def path(self) -> str:
        """What the dotted paths of this part's fields begin with."""
        return self.layout.table.paths[self._word]

    def copy(self) -> Self:
        return self.over(self.layout, self.buffer.copy())

    def resize(self, **sizes: int) -> None:
        """Give axes these sizes, and the others the room that kernels reserved.

        The outermost state may move to a new buffer. Arrays that were read earlier then go stale.
        """
        memory = self._memory
        old, reserved = memory.layout, memory.words[ATTENTION_WORD] & RESERVED
        sizes = old.sizes | (old.reserved_sizes(memory.buffer) if reserved else {}) | sizes
        if sizes != old.sizes:
            layout = old.table.layout(sizes)
            memory.hold(layout, layout.moved_from(old, memory.buffer))

    def grow(self) -> None:
        """Make the room that kernels reserved, and let them go on."""
        if self._memory.words[ATTENTION_WORD] & RESERVED:
            self.resize()
        self._memory.words[ATTENTION_WORD] = 0


def _scalar(word: int, kind: type) -> property:
    read_as = _READ_AS.get(kind, kind)

    def read(state: State) -> Any:
        return read_as((state._memory.floats if kind is float else state._memory.words)[state._word + word])

    def write(state: State, value: Any) -> None:
        if kind is float:
            state._memory.floats[state._word + word] = float(value)
        else:
            state._memory.words[state._word + word] = int(value)

    return property(read, write)


def _array(word: int) -> property:
    return property(lambda state: state._memory.layout.array(state._memory.buffer, state._word + word))


def _part(word: int, kind: Any) -> property:
    def read(state: State) -> Any:
        memory, start = state._memory, state._word
        return kind.within(memory, start + memory.words[start + word] // 8)

    return property(read)


class Parameters(State):
    """Tuned numbers, as scalar fields. Kernels read them from the buffer, so a trial needs no compile.

    Snapshots do not hold the defaults: an opened model has those of the release that opens it.
    """

    TUNED = True
