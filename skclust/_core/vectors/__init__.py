"""Explicit SIMD for kernels.

Lane counts are compile-time constants: a global, a literal or ``lanes_of(array)``. An index is
an integer or a tuple, and the lanes run along the last axis. A scalar operand fills every lane.
"""

from skclust._core.vectors.access import (
    element,
    lanes_of,
    load,
    load_first,
    local_array,
    prefetch,
    store,
    store_first,
    transpose_square,
)
from skclust._core.vectors.arithmetic import (
    absolute,
    add_products,
    add_square,
    max_lanes,
    maximum,
    min_lanes,
    minimum,
    multiply_add,
    multiply_add_pairs,
    power_of_two,
    round_lanes,
    square_root,
    sum_lanes,
)
from skclust._core.vectors.lanes import (
    convert,
    count_true,
    lane_numbers,
    lowest_bit,
    mask_bits,
    permute,
    reinterpret,
    select,
    splat,
    true_lanes,
)
from skclust._core.vectors.target import DOUBLE_LANES, LANES, round_up

__all__ = [
    "DOUBLE_LANES",
    "LANES",
    "absolute",
    "add_products",
    "add_square",
    "convert",
    "count_true",
    "element",
    "lane_numbers",
    "lanes_of",
    "load",
    "load_first",
    "local_array",
    "lowest_bit",
    "mask_bits",
    "max_lanes",
    "maximum",
    "min_lanes",
    "minimum",
    "multiply_add",
    "multiply_add_pairs",
    "permute",
    "power_of_two",
    "prefetch",
    "reinterpret",
    "round_lanes",
    "round_up",
    "select",
    "splat",
    "square_root",
    "store",
    "store_first",
    "sum_lanes",
    "transpose_square",
    "true_lanes",
]
