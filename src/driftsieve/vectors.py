"""Short vectors of floats for kernels, which stay in registers where arrays would not.

Each lane is rounded as the same scalar code would be, so every processor computes the same bits.
LLVM cuts a vector to the width that the processor has. These work only inside kernels, which must
see to it that every lane of a `load` or `store` lies inside its array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from driftsieve.compiled import step_kernel

Vector = Any
"""Has + - * / with vectors or numbers of its own precision, and < or > for `where`."""

_LANE = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def _literal_intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return compiled


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, len(lanes))(lanes))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _VectorType) -> Any:
    """A vector as it is, or a number in every lane."""
    if given == kind:
        return value
    number = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(ir.VectorType(number.type, 1)(ir.Undefined), number, _LANE(0))
    return _pick(builder, first, [0] * kind.lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _VectorType) -> Any:
    array_type, *index_types = signature.args[:3]
    array = context.make_array(array_type)(context, builder, arguments[0])
    pairs = zip(arguments[1:3], index_types, strict=True)
    index = [context.cast(builder, value, given, types.intp) for value, given in pairs]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(kind).as_pointer())


def _is_table(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.ndim, array.layout) == (2, "C")


@_literal_intrinsic
def load(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`table[row, column : column + lanes]`. `lanes` is a constant."""
    if not (_is_table(table) and isinstance(lanes, types.IntegerLiteral)):
        return None
    kind = _VectorType(table.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, kind)
        return builder.load(address, align=4, typ=context.get_value_type(kind))

    return kind(table, row, column, lanes), build


@_literal_intrinsic
def store(_: Any, table: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""
    if not (_is_table(table) and table.dtype == vector.dtype):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments, vector), 4)

    return types.void(table, row, column, vector), build


@_literal_intrinsic
def filled(_: Any, number: Any, lanes: Any) -> Any:
    """A number in each of `lanes`, a constant."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = _VectorType(number, lanes.literal_value)
    return kind(number, lanes), lambda c, b, _, values: _spread(c, b, values[0], number, kind)


@_literal_intrinsic
def where(_: Any, holds: Any, first: Any, second: Any) -> Any:
    """In each lane `first` if a comparison holds there, and else `second`."""
    kind = first if isinstance(first, _VectorType) else _VectorType(first, holds.lanes)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(arguments[0], *(_spread(context, builder, *p, kind) for p in pairs))

    return kind(holds, first, second), build


@_literal_intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(root, arguments)

    return vector(vector), build


@_literal_intrinsic
def widened(_: Any, vector: Any) -> Any:
    """In double precision."""
    kind = _VectorType(types.float64, vector.lanes)
    return kind(vector), lambda c, b, _, values: b.fpext(values[0], c.get_value_type(kind))


@_literal_intrinsic
def part(_: Any, vector: Any, first: Any, lanes: Any, step: Any) -> Any:
    """`lanes` lanes from `first` on, `step` apart. All three are constants."""
    if not all(isinstance(each, types.IntegerLiteral) for each in (first, lanes, step)):
        return None
    picked = list(range(first.literal_value, vector.lanes, step.literal_value))
    picked = picked[: lanes.literal_value]
    signature = _VectorType(vector.dtype, len(picked))(vector, first, lanes, step)
    return signature, lambda _, builder, __, values: _pick(builder, values[0], picked)


def _define(operators: tuple[Any, ...], build: Callable[..., Any], *, compares: bool) -> None:
    @_literal_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, _VectorType) else right

        def lanewise(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return build(builder, *(_spread(context, builder, *pair, kind) for pair in pairs))

        return (_VectorType(types.boolean, kind.lanes) if compares else kind)(left, right), lanewise

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, _VectorType) or isinstance(right, _VectorType):
            return lambda left, right: apply(left, right)
        return None

    for each in operators:
        overload(each, strict=False)(implement)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd, compares=False)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub, compares=False)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul, compares=False)
_define((operator.truediv,), ir.IRBuilder.fdiv, compares=False)
_define((operator.lt,), lambda builder, *pair: builder.fcmp_ordered("<", *pair), compares=True)
_define((operator.gt,), lambda builder, *pair: builder.fcmp_ordered(">", *pair), compares=True)


@_literal_intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """The number in one lane."""
    return vector.dtype(vector, index), lambda _, builder, __, values: builder.extract_element(
        *values
    )


@step_kernel
def at_least(values: Vector, floor: Vector) -> Vector:
    """`floor` also takes the place of NaN."""
    return where(values > floor, values, floor)


@step_kernel
def at_most(values: Vector, ceiling: Vector) -> Vector:
    return where(values < ceiling, values, ceiling)
