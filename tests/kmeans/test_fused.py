import numpy as np
import pytest

from skclust._core import tuning
from skclust._core.blocks import Block, Blocks
from skclust.kmeans.lloyd import Settings, lloyd


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "settings", [Settings(), Settings(1), Settings(4), Settings(tol=0), Settings(least_gain=1e-3)]
)
@pytest.mark.parametrize("seed", range(6))
def test_one_kernel_gives_the_bits_of_the_general_loop(dtype, settings, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, [1, 3, 20, 64][seed % 4])).astype(dtype) + 1000 * (seed == 2)
    blocks = Blocks(Block(X, rng.integers(3, size=400).astype(float) if seed % 2 else None))
    start = X[:7].astype(float)
    start[0] += 100 * (seed == 5)  # An empty cluster.
    runs = []
    for is_fused in True, False:
        with tuning.force("fuse_lloyd", is_fused):
            runs.append(lloyd(blocks, start, settings))
    fused, general = runs
    np.testing.assert_array_equal(fused.centers, general.centers)
    np.testing.assert_array_equal(fused.labels, general.labels)
    assert fused.descent[1:3] == general.descent[1:3] and fused.inertia == general.inertia
    assert fused.descent.statistics.inertia() == general.descent.statistics.inertia()
