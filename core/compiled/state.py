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
        self.adopt(layout, layout.blank())

    @classmethod
    def layout_for(cls, sizes: dict[str, int]) -> BufferLayout:
        table, sizes = table_of(cls.header), cls.header.first_sizes | sizes
        return layout_of(table, tuple(map(sizes.__getitem__, table.axis_names)))

    @classmethod
    def over(cls, layout: BufferLayout, buffer: U8) -> Self:
        state = cls.__new__(cls)
        state.adopt(layout, buffer)
        return state

    def adopt(self, layout: BufferLayout, buffer: U8) -> None:
        self.layout, self.buffer = layout, buffer
        self.address: int = buffer.__array_interface__["data"][0]
        self._words: Any = buffer.data.cast("q")
        self._floats: Any = buffer.data.cast("d")
        self._word = 0
        self._outermost: State | None = None
        if _PLAIN_PYTHON:
            BY_ADDRESS[self.address] = self

    @property
    def path(self) -> str:
        """What the dotted paths of this part's fields begin with."""
        return self.layout.table.paths[self._word]

    def copy(self) -> Self:
        return self.over(self.layout, self.buffer.copy())

    def resize(self, **sizes: int) -> None:
        """Give axes these sizes, and the others the room that kernels reserved.

        The outermost state may move to a new buffer. Arrays and other parts read earlier then go stale.
        """
        outermost = self._outermost or self
        old = outermost.layout
        layout = outermost.layout_for(old.sizes | old.reserved_sizes(outermost.buffer) | sizes)
        if layout.sizes != old.sizes:
            outermost.adopt(layout, layout.moved_from(old, outermost.buffer))
            if self is not outermost:
                self._lie_in(outermost, self._word)

    def grow(self) -> None:
        """Make the room that kernels reserved, and let them go on."""
        if self._words[ATTENTION_WORD] & RESERVED:
            self.resize()
        self._words[ATTENTION_WORD] = 0

    def _lie_in(self, outermost: "State", word: int) -> None:
        self.layout, self.buffer = outermost.layout, outermost.buffer
        self._words, self._floats = outermost._words, outermost._floats
        self.address, self._word, self._outermost = outermost.address + 8 * word, word, outermost


def _scalar(word: int, kind: type) -> property:
    read_as = _READ_AS.get(kind, kind)

    def read(state: State) -> Any:
        return read_as((state._floats if kind is float else state._words)[state._word + word])

    def write(state: State, value: Any) -> None:
        if kind is float:
            state._floats[state._word + word] = float(value)
        else:
            state._words[state._word + word] = int(value)

    return property(read, write)


def _array(word: int) -> property:
    return property(lambda state: state.layout.array(state.buffer, state._word + word))


def _part(word: int, kind: Any) -> property:
    def read(state: State) -> State:
        part: State = kind.__new__(kind)
        part._lie_in(state._outermost or state, state._word + state._words[state._word + word] // 8)
        return part

    return property(read)


class Parameters(State):
    """Tuned numbers, as scalar fields. Kernels read them from the buffer, so a trial needs no compile.

    Snapshots do not hold the defaults: an opened model has those of the release that opens it.
    """

    TUNED = True
