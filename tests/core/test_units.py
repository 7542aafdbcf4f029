import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import normalize

from skclust._core.units import unit_rows


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (20_000, 3), (30, 37)])
def test_rows_get_length_one_and_zero_rows_stay(layout, dtype, shape):
    X = np.random.default_rng(0).normal(size=shape).round().astype(dtype)
    units, is_zero = unit_rows(layout(X))
    units = units.toarray() if sparse.issparse(units) else units
    assert_allclose(units, normalize(X), rtol=4 * np.finfo(dtype).eps, strict=True)
    assert_array_equal(is_zero, ~X.any(axis=1))


def test_rows_whose_squares_underflow_keep_their_direction():
    units, is_zero = unit_rows(np.outer([1, 1e-139, 1e-160, 1e-200, 2.0**-1074], [3, -4]))
    assert_allclose(units, [[0.6, -0.8]] * 5, rtol=1e-15)
    assert not is_zero.any()
