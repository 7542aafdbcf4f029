"""The vector width of the processor that numba compiles for."""

from skclust._core.processor import BUILT_LEVEL, FEATURES

# Kernels share padded arrays, so those compiled here take the width of the built ones.
_features = BUILT_LEVEL.features.split(",") if BUILT_LEVEL else FEATURES
HAS_AVX2 = "+avx2" in _features
# Processors with 16-byte registers run a 32-byte vector as two.
VECTOR_BYTES = 64 if "+avx512bw" in _features else 32
LANES = VECTOR_BYTES // 4  # Of float32 and int32.
DOUBLE_LANES = VECTOR_BYTES // 8


def round_up(count: int, multiple: int) -> int:
    """Return the least multiple that holds ``count``."""
    return -(-count // multiple) * multiple
