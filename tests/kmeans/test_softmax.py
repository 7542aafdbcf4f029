import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax, xlogy

from skclust import soft_assign

SHAPES = st.tuples(st.integers(1, 4), st.integers(1, 20))
ANY_POTENTIALS = arrays(float, SHAPES, elements=st.floats(allow_nan=False, allow_infinity=False))
# Eighths, so that shifts are exact and ties are common.
POTENTIALS = arrays(float, SHAPES, elements=st.integers(-80, 80).map(lambda n: n / 8))
TEMPERATURES = st.floats(1e-3, 1e3)


@given(ANY_POTENTIALS, st.floats(min_value=0, allow_infinity=False))
def test_rows_are_distributions(potentials, temperature):
    shares = soft_assign(potentials, temperature)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=-1), 1)


@given(POTENTIALS, TEMPERATURES, st.integers(-(10**9), 10**9))
def test_a_shift_changes_nothing(potentials, temperature, shift):
    expected = soft_assign(potentials, temperature)
    np.testing.assert_array_equal(soft_assign(potentials + shift, temperature), expected)


@given(POTENTIALS, TEMPERATURES, st.floats(0, 1), st.integers(0, 100))
def test_no_distribution_has_lower_free_energy(potentials, temperature, mix, seed):
    def free_energy(shares):
        return (temperature * xlogy(shares, shares) - shares * potentials).sum(axis=-1)

    best = soft_assign(potentials, temperature)
    other = np.random.default_rng(seed).dirichlet(np.ones(best.shape[1]), len(best))
    assert (free_energy(best) <= free_energy((1 - mix) * best + mix * other) + 1e-10).all()


@given(POTENTIALS, st.floats(1e-300, 1))
def test_the_cold_limit_shares_the_maxima(potentials, temperature):
    for row in potentials:
        is_best = row == row.max()
        np.testing.assert_array_equal(soft_assign(row, 0), is_best / is_best.sum())
        gap = row.max() - row[~is_best].max(initial=-np.inf)
        error = np.abs(soft_assign(row, temperature) - is_best / is_best.sum()).max()
        assert error <= (len(row) - 1) * np.exp(-gap / temperature) + 1e-15


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 2e-5), (np.float64, 1e-13)])
def test_equals_scipy(dtype, rtol):
    potentials = np.random.default_rng(0).normal(0, 9, size=(3, 9000, 21)).astype(dtype)
    potentials[..., 4] = -np.inf
    shares = soft_assign(potentials, 2.5)
    assert shares.dtype == dtype
    np.testing.assert_allclose(shares, softmax(potentials.astype(float) / 2.5, axis=-1), rtol=rtol)


@pytest.mark.parametrize("potentials", [[0, np.nan], [0, np.inf], [-np.inf, -np.inf], [], 1.0])
def test_bad_potentials(potentials):
    with pytest.raises(ValueError, match="potentials"):
        soft_assign(potentials, 1)
