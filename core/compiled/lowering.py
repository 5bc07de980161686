"""Teaches numba to read a `State` through a bare pointer, with no reference counts."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.dispatcher import Dispatcher
from numba.core.types.containers import Tuple
from numba.core.typing import templates
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.np.arrayobj import populate_array

from driftnest.core.compiled.calls import callee_type
from driftnest.core.compiled.hooks import call_unit, link_unit, overriding
from driftnest.core.compiled.layout import ATTENTION_WORD, RESERVED, ROOT_WORD, YIELDED

_WORD = ir.IntType(64)
_SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}


class StateType(types.Type):
    def __init__(self, cls: Any) -> None:
        super().__init__(f"{cls.__module__}.{cls.__qualname__}")
        self.cls = cls
        self.fields: dict[str, Any] = {
            name: _SCALARS[type(value)] for name, value in cls.header.scalars.items()
        }
        for name, spec in cls.header.arrays.items():
            self.fields[name] = types.Array(numba.from_dtype(spec.dtype), len(spec.axes), "C")
        for name, part in (cls.header.parts | cls.header.links).items():
            self.fields[name] = part.cls._numba_type_

    def __reduce__(self) -> Any:
        return getattr, (self.cls, "_numba_type_")


register_model(StateType)(models.OpaqueModel)


@unbox(StateType)
def _unbox(_type: StateType, state: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(state, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        if name in state.fields:
            return state.fields[name]
        method = getattr(state.cls, name, None)
        return callee_type(method.py_func, state) if isinstance(method, Dispatcher) else None


def _word(builder: Any, state: Any, index: int, kind: Any = _WORD) -> Any:
    return builder.gep(builder.bitcast(state, kind.as_pointer()), [_WORD(index)])


def _invariant(builder: Any, load: Any) -> Any:
    """Sizes, distances and parameters never change during a call, so loops need not load them again."""
    load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return load


def _layout_word(builder: Any, state: Any, index: int) -> Any:
    return _invariant(builder, builder.load(_word(builder, state, index)))


def _attention(builder: Any, state: Any) -> Any:
    root = builder.gep(state, [builder.neg(_layout_word(builder, state, ROOT_WORD))])
    return _word(builder, root, ATTENTION_WORD)


def _call_attention(builder: Any, state: Any, bit: int) -> None:
    word = _attention(builder, state)
    builder.store(builder.or_(builder.load(word), _WORD(bit)), word)


def _read(context: Any, builder: Any, state_type: StateType, state: Any, name: str) -> Any:
    header, kind = state_type.cls.header, state_type.fields[name]
    index = header.words[name]
    if name in header.scalars:
        stored = types.float64 if kind == types.float64 else types.int64
        value = builder.load(_word(builder, state, index, context.get_value_type(stored)))
        return context.cast(builder, _invariant(builder, value) if header.tuned else value, stored, kind)
    start = builder.gep(state, [_layout_word(builder, state, index)])
    if name not in header.arrays:
        return start
    shape = [
        _layout_word(builder, state, header.axis_words[axis]) if isinstance(axis, str) else _WORD(axis)
        for axis in header.arrays[name].axes
    ]
    item = context.get_data_type(kind.dtype)
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    result = context.make_array(kind)(context, builder)
    populate_array(result, builder.bitcast(start, item.as_pointer()), shape, strides, strides[-1], None)
    return result._getvalue()


imputils.lower_getattr_generic(StateType)(_read)


@imputils.lower_setattr_generic(StateType)
def _write(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (state_type, given), (state, value) = signature.args, args
    if name not in state_type.cls.header.scalars:
        raise TypeError(f"{state_type}.{name} is not a scalar: write into it with [:] instead")
    kind = state_type.fields[name]
    stored = types.float64 if kind == types.float64 else types.int64
    value = context.cast(builder, context.cast(builder, value, given, kind), kind, stored)
    builder.store(value, _word(builder, state, state_type.cls.header.words[name], value.type))


@intrinsic
def state_at(_context: Any, like: Any, _address: Any) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], args[0].type)

    return like(like, types.int64), lower


@intrinsic
def yield_to_python(_context: Any, state: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        _call_attention(builder, args[0], YIELDED)
        return context.get_dummy_value()

    return types.none(state), lower


@intrinsic
def needs_python(_context: Any, state: Any) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return cgutils.is_not_null(builder, builder.load(_attention(builder, args[0])))

    return types.boolean(state), lower


@intrinsic(prefer_literal=True)
def reserve(_context: Any, state: Any, axis: Any, _size: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        wanted = _word(builder, args[0], state.cls.header.axis_words[axis.literal_value] + 1)
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", args[2], builder.load(wanted))):
            builder.store(args[2], wanted)
            _call_attention(builder, args[0], RESERVED)
        return context.get_dummy_value()

    return types.none(state, axis, types.int64), lower


@intrinsic(prefer_literal=True)
def call_hook(_context: Any, state: Any, method: Any, arguments: Any) -> Any:
    if not hasattr(method, "literal_value"):  # numba's second try, after a stage has failed to compile
        return None
    name = method.literal_value
    units = {
        part: link_unit(name, (state.fields[part], *arguments)) for part in overriding(state.cls.header, name)
    }
    kind = Tuple([signature.return_type for _, signature in units.values()])

    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        given = cgutils.unpack_tuple(builder, args[2], len(arguments))
        results = [
            call_unit(
                context.call_conv, builder, *unit, [_read(context, builder, state, args[0], part), *given]
            )
            for part, unit in units.items()
        ]
        return context.make_tuple(builder, kind, results)

    return kind(state, method, arguments), lower


@intrinsic
def borrow(_context: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return array(array), lower
