"""The vector width of the processor that numba compiles for."""

import numba
from numba.core.codegen import get_host_cpu_features

_chosen_features = getattr(numba.config, "CPU_FEATURES", None)
FEATURES = (get_host_cpu_features() if _chosen_features is None else _chosen_features).split(",")
# Processors with 16-byte registers run a 32-byte vector as two.
VECTOR_BYTES = 64 if "+avx512bw" in FEATURES else 32
LANES = VECTOR_BYTES // 4  # Of float32 and int32.
DOUBLE_LANES = VECTOR_BYTES // 8


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple that holds ``count``."""
    return -(-count // multiple) * multiple
