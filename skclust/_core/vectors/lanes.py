"""Making vectors, masks, and moves between lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from skclust._core.vectors.target import HAS_AVX2, LANES, VECTOR_BYTES
from skclust._core.vectors.vector import (
    INT32,
    INT64,
    Vector,
    broadcast,
    call_llvm,
    primitive,
    vector_among,
)


@primitive
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """Copy a scalar to every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, values: broadcast(
        context, builder, values[0], value, vector
    )


@primitive
def lane_numbers(_: Any, lanes: Any) -> Any:
    """Return 0, 1, 2, ... as int32."""
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), lambda context, *_: ir.Constant(
        context.get_value_type(vector), list(range(vector.lanes))
    )


@primitive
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


@primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """Read the same bits as another dtype."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@primitive
def select(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return ``a`` where the mask holds, and ``b`` elsewhere."""
    vector = vector_among((a, b))
    return vector(mask, a, b), lambda context, builder, _, values: builder.select(
        values[0], *(broadcast(context, builder, *pair, vector) for pair in zip(values[1:], (a, b)))
    )


@primitive
def mask_bits(_: Any, mask: Any) -> Any:
    """Return a comparison's result as an integer, whose bit ``i`` is lane ``i``."""
    return types.int64(mask), lambda _, builder, __, values: _bits(builder, values[0])


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), INT64)


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit. ``bits &= bits - 1`` then clears it."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.false_bit
    )


@primitive
def count_true(_: Any, mask: Any) -> Any:
    """Return the number of lanes in which a comparison holds."""
    return types.int64(mask), lambda _, builder, __, values: builder.ctpop(
        _bits(builder, values[0])
    )


@primitive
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
        line = builder.load(builder.gep(address, [INT64(0), _bits(builder, values[0])]))
        return builder.zext(line, numbers.type)

    return vector(mask), emit


@primitive
def permute(_: Any, vector: Any, picks: Any) -> Any:
    """Return ``vector[picks % LANES]``, for float32 or int32."""
    return vector(vector, picks), lambda _, builder, __, values: _permute(builder, *values)


def _permute(builder: Any, value: Any, picks: Any) -> Any:
    """Emit the lanes of ``value`` that ``picks`` names, modulo ``LANES``. Lanes are 32 bits."""
    if HAS_AVX2:
        name = "x86.avx512.permvar.si.512" if VECTOR_BYTES == 64 else "x86.avx2.permd"
        moved = call_llvm(
            builder, name, [], picks.type, [builder.bitcast(value, picks.type), picks]
        )
        return builder.bitcast(moved, value.type)
    moved = value
    for lane in map(INT32, range(LANES)):
        pick = builder.and_(builder.extract_element(picks, lane), INT32(LANES - 1))
        moved = builder.insert_element(moved, builder.extract_element(value, pick), lane)
    return moved
