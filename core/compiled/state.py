"""`State`: a class whose fields live in one buffer that Python and kernels both use.

Handing a state to a kernel passes one pointer, a snapshot is one copy, and a new feature or
more room is one generic resize.

    class Tally(State):
        AXES = {"bin": 4}                    # first sizes of named axes
        total: int = 0                       # int, float or bool
        sums: F64 = array("bin", "feature")  # named or fixed axes
        clock: Clock                         # another state, held inside this one

        @kernel
        def add(self, bin: int, row: F32) -> None: ...

Kernels cannot resize. They keep headroom with `reserve(self, "bin", n)`, and Python calls
`grow` before the next point. An axis name has one size throughout the outermost state.
"""

import typing
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from driftnest.core.compiled.layout import ATTENTION_WORD, RESERVED, ArraySpec, Header, Layout, layout_of
from driftnest.core.compiled.lowering import StateType

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]

_DTYPES: dict[Any, Any] = {F32: np.float32, F64: np.float64, I32: np.int32, I64: np.int64, U8: np.uint8}


def array(*axes: str | int, fill: float = 0) -> Any:
    """Declare an array field. New cells, at the start and after growth, hold `fill`."""
    return ArraySpec(axes, fill)


class State:
    AXES: ClassVar[dict[str, int]] = {}
    header: ClassVar[Header]
    _numba_type_: ClassVar[StateType]
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        hints = typing.get_type_hints(cls)
        hints = {name: hint for name, hint in hints.items() if typing.get_origin(hint) is not ClassVar}
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in hints if name in vars(cls)}
        scalars, arrays, parts = {}, {}, {}
        for name, hint in hints.items():
            if hint in (int, float, bool):
                scalars[name] = hint(cls._defaults.get(name, 0))
                setattr(cls, name, _scalar(name, hint))
            elif hint in _DTYPES:
                arrays[name] = ArraySpec(cls._defaults[name].axes, cls._defaults[name].fill, _DTYPES[hint])
                setattr(cls, name, _array(name))
            else:
                parts[name] = hint
                setattr(cls, name, _part(name, hint))
        sizes = {"feature": 0}
        for base in reversed(cls.__mro__):
            sizes |= vars(base).get("AXES", {})
        cls.header = Header(scalars, arrays, {name: part.header for name, part in parts.items()}, sizes)
        cls._numba_type_ = StateType(cls, parts)

    def __init__(self, **sizes: int) -> None:
        layout = self.layout_for(sizes)
        self.adopt(layout, layout.blank())

    @classmethod
    def layout_for(cls, sizes: dict[str, int]) -> Layout:
        first = cls.header.first_sizes
        return layout_of(cls.header, tuple((axis, sizes.get(axis, first[axis])) for axis in sorted(first)))

    @classmethod
    def over(cls, layout: Layout, buffer: U8) -> Self:
        state = cls.__new__(cls)
        state.adopt(layout, buffer)
        return state

    def adopt(self, layout: Layout, buffer: U8) -> None:
        self.layout, self.buffer = layout, buffer
        self.address: int = buffer.__array_interface__["data"][0]
        self._words: Any = buffer.data.cast("q")
        self._path, self._word = "", 0

    def copy(self) -> Self:
        return self.over(self.layout, self.buffer.copy())

    def resize(self, **sizes: int) -> None:
        """Move the outermost state to a new buffer. Arrays and parts read earlier go stale."""
        layout = self.layout_for(self.layout.sizes | sizes)
        self.adopt(layout, layout.moved_from(self.layout, self.buffer))

    def grow(self) -> None:
        """Give the outermost state the room its kernels reserved, and let them go on."""
        reserved, self._words[ATTENTION_WORD] = self._words[ATTENTION_WORD] & RESERVED, 0
        if not reserved:
            return
        sizes = self.layout.sizes
        wanted: dict[str, int] = {}
        for axis, word in self.layout.wanted_words:
            while wanted.get(axis, sizes[axis]) < self._words[word]:
                wanted[axis] = max(1, 2 * wanted.get(axis, sizes[axis]))
        if wanted:
            self.resize(**wanted)


def _scalar(name: str, kind: type) -> property:
    def read(state: State) -> Any:
        word = state._word + state.header.words[name]
        return state.buffer.data.cast("d")[word] if kind is float else kind(state._words[word])

    def write(state: State, value: Any) -> None:
        words: Any = state.buffer.data.cast("d") if kind is float else state._words
        words[state._word + state.header.words[name]] = float(value) if kind is float else int(value)

    return property(read, write)


def _array(name: str) -> property:
    return property(lambda state: state.layout.places[state._path + name].view(state.buffer))


def _part(name: str, kind: type[State]) -> property:
    def read(state: State) -> State:
        distance = state._words[state._word + state.header.words[name]]
        part = kind.__new__(kind)
        part.layout, part.buffer, part._words = state.layout, state.buffer, state._words
        part.address = state.address + distance
        part._path, part._word = f"{state._path}{name}.", state._word + distance // 8
        return part

    return property(read)
