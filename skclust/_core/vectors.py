"""Explicit SIMD for kernels. The width comes from the processor that numba compiles for.

Lane counts are compile-time constants: a global, a literal or ``lanes_of(array)``. An index is
an integer or a tuple, and the lanes run along the last axis. A scalar operand fills every lane.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from skclust._core.vector_type import (
    Vector,
    broadcast,
    call_llvm,
    compare,
    shuffle,
    vector_among,
)

_chosen_features = getattr(numba.config, "CPU_FEATURES", None)
FEATURES = (get_host_cpu_features() if _chosen_features is None else _chosen_features).split(",")
# Processors with 16-byte registers run a 32-byte vector as two.
VECTOR_BYTES = 64 if "+avx512bw" in FEATURES else 32
LANES = VECTOR_BYTES // 4  # Of float32 and int32.
DOUBLE_LANES = VECTOR_BYTES // 8

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_primitive: Callable[..., Any] = intrinsic(prefer_literal=True)


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple that holds ``count``."""
    return -(-count // multiple) * multiple


@_primitive
def lanes_of(_: Any, array: Any) -> Any:
    """Return how many of the array's elements fill a register."""
    lanes = VECTOR_BYTES * 8 // array.dtype.bitwidth
    return types.literal(lanes)(array), lambda context, *_: context.get_constant(types.intp, lanes)


@_primitive
def local_array(_: Any, size: Any, dtype: Any) -> Any:
    """Return an aligned, uninitialised array of constant size on the stack."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        data = cgutils.alloca_once(builder, element, size=size.literal_value)
        data.align = 64
        array = context.make_array(array_type)(context, builder)
        itemsize = _INT64(context.get_abi_sizeof(element))
        populate_array(array, data, [_INT64(size.literal_value)], [itemsize], itemsize, None)
        return array._getvalue()

    return array_type(size, dtype), emit


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Any) -> Any:
    """Emit the address of ``array[index]``, the first two arguments, for ``lanes`` elements."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type))
    else:
        parts = [(values[1], index_type)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], builder.sub(lanes, _INT64(1)))]
        with builder.if_then(builder.icmp_signed(">", lanes, _INT64(0))):
            for end in (index, last):
                cgutils.get_item_pointer(context, builder, array_type, array, end, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _first_lanes(context: Any, builder: Any, count: Any, source: Any, lanes: int) -> Any:
    """Emit ``count`` clipped to the vector, and the mask of that many lanes."""
    count = context.cast(builder, count, source, types.intp)
    count = builder.select(builder.icmp_signed("<", count, _INT64(lanes)), count, _INT64(lanes))
    limit = broadcast(context, builder, count, types.intp, Vector(types.int32, lanes))
    return count, builder.icmp_signed("<", ir.Constant(limit.type, list(range(lanes))), limit)


@_primitive
def element(_: Any, array: Any, index: Any) -> Any:
    """Read ``array[index]`` without numba's test for a negative index."""
    return array.dtype(array, index), lambda context, builder, signature, values: builder.load(
        _address(context, builder, signature, values, _INT64(1))
    )


@_primitive
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read ``lanes`` elements from ``array[index]`` on."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _INT64(vector.lanes))
        pointer = builder.bitcast(address, context.get_value_type(vector).as_pointer())
        return builder.load(pointer, align=1)

    return vector(array, index, lanes), emit


@_primitive
def load_first(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Read at most ``count`` elements; the other lanes are zero."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        used, mask = _first_lanes(context, builder, values[3], count, vector.lanes)
        result = context.get_value_type(vector)
        address = _address(context, builder, signature, values, used)
        pointer = builder.bitcast(address, result.as_pointer())
        arguments = [pointer, _INT32(1), mask, ir.Constant(result, None)]
        slot = cgutils.alloca_once(builder, result)
        # Masked accesses are slower, so whole vectors branch round them.
        with builder.if_else(builder.icmp_signed("==", used, _INT64(vector.lanes))) as (
            whole,
            part,
        ):
            with whole:
                builder.store(builder.load(pointer, align=1), slot)
            with part:
                overloads = [result, pointer.type]
                builder.store(call_llvm(builder, "masked.load", overloads, result, arguments), slot)
        return builder.load(slot)

    return vector(array, index, lanes, count), emit


@_primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes from ``array[index]`` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _INT64(vector.lanes))
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return (types.none(array, index, vector), emit) if array.dtype == vector.dtype else None


@_primitive
def store_first(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write at most ``count`` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        used, mask = _first_lanes(context, builder, values[3], count, vector.lanes)
        address = _address(context, builder, signature, values, used)
        pointer = builder.bitcast(address, values[2].type.as_pointer())
        arguments = [values[2], pointer, _INT32(1), mask]
        with builder.if_else(builder.icmp_signed("==", used, _INT64(vector.lanes))) as (
            whole,
            part,
        ):
            with whole:
                builder.store(values[2], pointer, align=1)
            with part:
                overloads = [values[2].type, pointer.type]
                call_llvm(builder, "masked.store", overloads, ir.VoidType(), arguments)

    return (types.none(array, index, vector, count), emit) if array.dtype == vector.dtype else None


@_primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of ``array[index]``. The index may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _INT64(0))
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        arguments = [pointer, _INT32(0), _INT32(3), _INT32(1)]  # Read, keep, data.
        call_llvm(builder, "prefetch", [pointer.type], ir.VoidType(), arguments)

    return types.none(array, index), emit


def _permute(builder: Any, value: Any, picks: Any) -> Any:
    """Emit the lanes of ``value`` that ``picks`` names, modulo ``LANES``. Lanes are 32 bits."""
    if "+avx2" in FEATURES:
        name = "x86.avx512.permvar.si.512" if VECTOR_BYTES == 64 else "x86.avx2.permd"
        moved = call_llvm(
            builder, name, [], picks.type, [builder.bitcast(value, picks.type), picks]
        )
        return builder.bitcast(moved, value.type)
    moved = value
    for lane in map(_INT32, range(LANES)):
        pick = builder.and_(builder.extract_element(picks, lane), _INT32(LANES - 1))
        moved = builder.insert_element(moved, builder.extract_element(value, pick), lane)
    return moved


@_primitive
def permute(_: Any, vector: Any, picks: Any) -> Any:
    """Return ``vector[picks % LANES]``, for float32 or int32."""
    return vector(vector, picks), lambda _, builder, __, values: _permute(builder, *values)


@_primitive
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """Copy a scalar to every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, values: broadcast(
        context, builder, values[0], value, vector
    )


@_primitive
def lane_numbers(_: Any, lanes: Any) -> Any:
    """Return 0, 1, 2, ... as int32."""
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), lambda context, *_: ir.Constant(
        context.get_value_type(vector), list(range(vector.lanes))
    )


@_primitive
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane to a dtype, such as ``np.float32`` or ``array.dtype``."""
    result = Vector(dtype.dtype, vector.lanes)
    widens = result.dtype.bitwidth > vector.dtype.bitwidth
    instruction = {
        (True, True): "fpext" if widens else "fptrunc",
        (False, False): "sext" if widens else "trunc",
        (True, False): "fptosi",
        (False, True): "sitofp",
    }[vector.is_float, result.is_float]
    return result(vector, dtype), lambda context, builder, _, values: getattr(builder, instruction)(
        values[0], context.get_value_type(result)
    )


@_primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """Read the same bits as another dtype."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


def _lane_wise(operands: Any, emit: Callable[..., Any]) -> Any:
    """Type and lower a function of vectors and scalars that gives a vector of the same type."""
    vector = vector_among(operands)
    if any(isinstance(operand, Vector) and operand != vector for operand in operands):
        return None
    return vector(*operands), lambda context, builder, _, values: emit(
        builder, *(broadcast(context, builder, *pair, vector) for pair in zip(values, operands))
    )


def _llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, *values: call_llvm(
        builder, name, [values[0].type], values[0].type, values
    )


def _keep(symbol: str, vector: Vector) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(compare(builder, symbol, vector, a, b), a, b)


@_primitive
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, fused where the processor can."""
    return _lane_wise((a, b, c), _llvm_function("fmuladd"))


@_primitive
def add_square(_: Any, vector: Any, total: Any) -> Any:
    """Return ``vector * vector + total``."""
    return _lane_wise(
        (vector, total), lambda builder, a, c: _llvm_function("fmuladd")(builder, a, a, c)
    )


@_primitive
def add_products(_: Any, a: Any, b: Any, total: Any) -> Any:
    """Add the products of two long vectors into a short one, a piece at a time."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        result = values[2]
        for at in range(0, a.lanes, total.lanes):
            pieces = [shuffle(builder, value, range(at, at + total.lanes)) for value in values[:2]]
            result = _llvm_function("fmuladd")(builder, *pieces, result)
        return result

    return total(a, b, total), emit


@_primitive
def square_root(_: Any, vector: Any) -> Any:
    """Return each lane's square root."""
    return _lane_wise((vector,), _llvm_function("sqrt"))


@_primitive
def absolute(_: Any, vector: Any) -> Any:
    """Return each floating-point lane's magnitude."""
    return _lane_wise((vector,), _llvm_function("fabs"))


@_primitive
def round_lanes(_: Any, vector: Any) -> Any:
    """Round each lane to the nearest whole number."""
    return _lane_wise((vector,), _llvm_function("rint"))


@_primitive
def power_of_two(_: Any, vector: Any) -> Any:
    """Return ``2 ** x`` for lanes that are at most zero. Results near underflow become zero."""
    info = np.finfo(str(vector.dtype))
    degree = 7 if info.bits == 32 else 12  # Taylor's series is then exact to rounding.
    series = [math.log(2) ** n / math.factorial(n) for n in range(degree, -1, -1)]
    # Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    shifter = 1.5 * 2.0**info.nmant + (info.maxexp - 1)

    def emit(builder: Any, x: Any) -> Any:
        def lanes(value: float, kind: Any = x.type) -> Any:
            return ir.Constant(kind, [value] * vector.lanes)

        shifted = builder.fadd(x, lanes(shifter))
        fraction = builder.fsub(x, builder.fsub(shifted, lanes(shifter)))
        power = lanes(series[0])
        for coefficient in series[1:]:
            power = _llvm_function("fmuladd")(builder, power, fraction, lanes(coefficient))
        bits = builder.bitcast(shifted, ir.VectorType(ir.IntType(info.bits), vector.lanes))
        whole = builder.bitcast(builder.shl(bits, lanes(info.nmant, bits.type)), x.type)
        in_range = builder.fcmp_ordered(">", x, lanes(0.75 * info.minexp))
        return builder.select(in_range, builder.fmul(power, whole), lanes(0.0))

    return _lane_wise((vector,), emit)


@_primitive
def minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the smaller of each pair, and ``b`` if either is NaN."""
    return _lane_wise((a, b), _keep("<", vector_among((a, b))))


@_primitive
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the larger of each pair, and ``b`` if either is NaN."""
    return _lane_wise((a, b), _keep(">", vector_among((a, b))))


@_primitive
def select(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return ``a`` where the mask holds, and ``b`` elsewhere."""
    vector = vector_among((a, b))
    return vector(mask, a, b), lambda context, builder, _, values: builder.select(
        values[0], *(broadcast(context, builder, *pair, vector) for pair in zip(values[1:], (a, b)))
    )


def _fold(vector: Vector, combine: Callable[..., Any]) -> Any:
    """Type and lower a reduction that halves the vector until one lane is left."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        value = values[0]
        while half := value.type.count // 2:
            low, high = (shuffle(builder, value, range(at, at + half)) for at in (0, half))
            value = combine(builder, low, high)
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@_primitive
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""
    return _fold(vector, ir.IRBuilder.fadd if vector.is_float else ir.IRBuilder.add)


@_primitive
def min_lanes(_: Any, vector: Any) -> Any:
    """Return the smallest lane."""
    return _fold(vector, _keep("<", vector))


@_primitive
def max_lanes(_: Any, vector: Any) -> Any:
    """Return the largest lane."""
    return _fold(vector, _keep(">", vector))


@_primitive
def mask_bits(_: Any, mask: Any) -> Any:
    """Return a comparison's result as an integer, whose bit ``i`` is lane ``i``."""
    return types.int64(mask), lambda _, builder, __, values: _bits(builder, values[0])


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT64)


@_primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit. ``bits &= bits - 1`` then clears it."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.false_bit
    )


@_primitive
def count_true(_: Any, mask: Any) -> Any:
    """Return the number of lanes in which a comparison holds."""
    return types.int64(mask), lambda _, builder, __, values: builder.ctpop(
        _bits(builder, values[0])
    )


@_primitive
def true_lanes(_: Any, mask: Any) -> Any:
    """Return the numbers of the lanes that hold, in front. ``permute`` then packs any vector."""
    vector = Vector(types.int32, LANES)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        numbers = ir.Constant(context.get_value_type(vector), list(range(LANES)))
        if VECTOR_BYTES == 64:
            arguments = [numbers, numbers, values[0]]
            return call_llvm(
                builder, "x86.avx512.mask.compress", [numbers.type], numbers.type, arguments
            )
        lines = [sorted(range(LANES), key=lambda at: ~bits >> at & 1) for bits in range(1 << LANES)]
        line_type = ir.VectorType(ir.IntType(8), LANES)
        table = ir.Constant(
            ir.ArrayType(line_type, len(lines)), [line_type(line) for line in lines]
        )
        address = cgutils.global_constant(builder, "true_lanes", table)
        line = builder.load(builder.gep(address, [_INT64(0), _bits(builder, values[0])]))
        return builder.zext(line, numbers.type)

    return vector(mask), emit


@_primitive
def multiply_add_pairs(_: Any, a: Any, b: Any, total: Any) -> Any:
    """Read each int32 lane of ``a`` and ``b`` as two int16, and add their dot product."""

    def emit(builder: Any, *values: Any) -> Any:
        count = 2 * total.lanes
        left, right = (
            builder.sext(
                builder.bitcast(value, ir.VectorType(ir.IntType(16), count)),
                ir.VectorType(_INT32, count),
            )
            for value in values[:2]
        )
        products = builder.mul(left, right)
        even, odd = (shuffle(builder, products, range(first, count, 2)) for first in (0, 1))
        return builder.add(builder.add(even, odd), values[2])

    return _lane_wise((a, b, total), emit)


@_primitive
def transpose_square(_: Any, square: Any, array: Any, start: Any, stride: Any) -> Any:
    """Write the columns of a flat ``LANES`` by ``LANES`` array, ``stride`` apart from ``start``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(Vector(square.dtype, LANES)).as_pointer()
        source = builder.bitcast(
            context.make_array(square)(context, builder, values[0]).data, pointer
        )
        lines = [builder.load(builder.gep(source, [_INT64(at)]), align=1) for at in range(LANES)]
        for step in (1 << bit for bit in range(LANES.bit_length() - 1)):
            # Swap the off-diagonal blocks of this size.
            low = [lane + LANES - step if lane & step else lane for lane in range(LANES)]
            picks = [low, [lane + step for lane in low]]
            lines = [
                builder.shuffle_vector(
                    lines[at & ~step],
                    lines[at | step],
                    ir.Constant(ir.VectorType(_INT32, LANES), picks[bool(at & step)]),
                )
                for at in range(LANES)
            ]
        for at, line in enumerate(lines):
            index = builder.add(values[2], builder.mul(values[3], _INT64(at)))
            target = types.none(array, types.int64), (values[1], index)
            address = _address(context, builder, *target, _INT64(LANES))
            builder.store(line, builder.bitcast(address, pointer), align=1)

    return types.none(square, array, types.int64, types.int64), emit
