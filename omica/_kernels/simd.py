"""A SIMD vector type for Numba, with arithmetic operators and an exponential.

Only portable LLVM operations are emitted, so the same kernels serve AVX2, AVX-512 and Arm.
Scalars in an expression are broadcast, and `a + b * c` becomes one fused instruction.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

#: Arm's 32 registers of 16 bytes hold as much as AVX2's 16 of 32, so both use 32.
REGISTER_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
#: Columns that the sparse kernels process at once.
PANEL = 32


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}x{lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _register_of(array: Any) -> Vector:
    return Vector(array.dtype, REGISTER_BYTES * 8 // array.dtype.bitwidth)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _loader(vector_of: Callable[[Any], Vector]) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        vector = vector_of(array)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, vector), align=4)

        return vector(array, index), emit

    return load


#: `load(array, index)`: one register of consecutive values, starting at `array[index]`.
load = _loader(_register_of)
#: `load_panel(array, index)`: `PANEL` consecutive values.
load_panel = _loader(lambda array: Vector(array.dtype, PANEL))


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=4)

    return types.void(array, index, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring a cache line into the second-level cache. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, args, _register_of(array)), cgutils.voidptr_t
        )
        call = [address, *map(ir.IntType(32), (0, 2, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in call])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), call)

    return types.void(array, index), emit


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's values fit in a register."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _register_of(array).lanes)


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A register of the array's dtype with `value` in every lane."""
    vector = _register_of(array)
    return vector(array, value), lambda context, builder, _, args: _broadcast(
        context, builder, args[1], value, vector
    )


def _define_operator(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            _broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(args, signature.args, strict=True)
        )
        return getattr(builder, instruction)(left, right, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.imul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _call(builder: Any, name: str, vector: Vector, result: Any, args: list[Any], flags: Any = ()) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, full_name), args, fastmath=flags
    )


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: _call(builder, "fabs", vector, args[0].type, args)


@intrinsic
def copysign(_: Any, vector: Any, sign: Any) -> Any:
    return vector(vector, sign), lambda _, builder, __, args: _call(
        builder, "copysign", vector, args[0].type, args
    )


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        return _call(builder, "vector.reduce.fadd", vector, element, [element(-0.0), *args], ["reassoc"])

    return vector.dtype(vector), emit


@intrinsic
def add_lane_sums(_: Any, out: Any, index: Any, vectors: Any) -> Any:
    """Add each vector's sum to consecutive values of `out`. Folding them together saves most shuffles."""
    target = Vector(out.dtype, vectors.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pick(left: Any, right: Any, positions: np.ndarray) -> Any:
            mask = ir.VectorType(ir.IntType(32), positions.size)(positions.ravel().tolist())
            return builder.shuffle_vector(left, right, mask)

        parts, width = list(cgutils.unpack_tuple(builder, args[2])), vectors.dtype.lanes
        while width > 1:
            pairs = list(zip(parts[::2], parts[1::2], strict=False))
            size = parts[0].type.count * (2 if pairs else 1)
            low, high = np.arange(size).reshape(-1, 2, width // 2).swapaxes(0, 1)
            parts = [
                builder.fadd(pick(*pair, low), pick(*pair, high)) for pair in pairs or [(parts[0], parts[0])]
            ]
            width //= 2
        address = _address(context, builder, signature, args, target)
        sums = builder.fpext(parts[0], context.get_value_type(target))
        builder.store(builder.fadd(builder.load(address, align=8), sums), address, align=8)

    return types.void(out, index, vectors), emit


@intrinsic
def lane_product(_: Any, vector: Any) -> Any:
    """The product of the lanes, in float64 so that it does not overflow."""
    wide = Vector(types.float64, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0] if vector == wide else builder.fpext(args[0], context.get_value_type(wide))
        double = ir.DoubleType()
        return _call(builder, "vector.reduce.fmul", wide, double, [double(1.0), value], ["reassoc"])

    return types.float64(vector), emit


def _exp2_coefficients(degree: int) -> list[float]:
    """Near-minimax polynomial for 2**f on [-1/2, 1/2], exact at 0, highest power first."""
    nodes = np.polynomial.chebyshev.chebpts1(64) / 2
    slope = np.polynomial.Chebyshev.fit(nodes, np.expm1(nodes * math.log(2)) / nodes, degree - 1)
    return [*slope.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist(), 1.0]


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """2**x for x <= 0. It levels off at 2**-64, which keeps slow subnormal numbers out of the sums."""
    bits = vector.dtype.bitwidth
    mantissa, degree = {32: (23, 5), 64: (52, 11)}[bits]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(bits), vector.lanes)

        def constant(value: float, kind: Any = floats) -> Any:
            return kind([kind.element(value)] * vector.lanes)

        x = builder.select(builder.fcmp_ordered(">", args[0], constant(-64.0)), args[0], constant(-64.0))
        # Adding 1.5 * 2**mantissa rounds x and leaves that integer in the low bits.
        rounder = constant(1.5 * 2**mantissa)
        rounded = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(rounded, rounder))
        power, *rest = map(constant, _exp2_coefficients(degree))
        for coefficient in rest:
            power = _call(builder, "fmuladd", vector, floats, [power, fraction, coefficient])
        exponent = builder.shl(builder.bitcast(rounded, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), floats)

    return vector(vector), emit
