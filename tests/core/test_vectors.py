"""The SIMD primitives and int16 codes against NumPy."""

import numpy as np
import pytest
from numba import njit

from skclust._core import vectors as v
from skclust._core.quantized import ROWS_AT_ONCE, as_panels, frame_of, panel_products, quantize
from skclust._core.vectors import LANES


@njit
def pack_positive(values, out):
    vector = v.load(values, 0, LANES)
    v.store(out, 0, v.permute(vector, v.true_lanes(vector > 0)))
    return v.count_true(vector > 0), v.mask_bits(vector > 0)


@njit
def partial_copy(values, count, out):
    vector = v.load_first(values, 0, LANES, count)
    v.store_first(out, 0, vector, count)
    return v.sum_lanes(vector), v.min_lanes(vector), v.max_lanes(vector)


@njit
def powers_of_two(values, out):
    lanes = v.lanes_of(values)
    for at in range(0, len(values), lanes):
        v.store(out, at, v.power_of_two(v.load(values, at, lanes)))


def test_packing():
    for values in np.random.default_rng(0).normal(size=(50, LANES)).astype(np.float32):
        out = np.empty_like(values)
        count, bits = pack_positive(values, out)
        np.testing.assert_array_equal(out[:count], values[values > 0])
        assert bits == sum(1 << int(lane) for lane in np.flatnonzero(values > 0))


@pytest.mark.parametrize("count", [-1, 0, 3, LANES, LANES + 5])
def test_partial_vectors(count):
    values, out = np.arange(1.0, LANES + 9), np.zeros(LANES + 8)
    expected = np.where(np.arange(LANES) < count, values[:LANES], 0)
    assert partial_copy(values, count, out) == (expected.sum(), expected.min(), expected.max())
    np.testing.assert_array_equal(out, np.pad(expected, (0, 8)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_power_of_two(dtype):
    values = np.r_[-np.inf, -2000, np.linspace(-90, 0, 1022)].astype(dtype)
    out = np.empty_like(values)
    powers_of_two(values, out)
    np.testing.assert_allclose(out, np.exp2(values.astype(float)), rtol=3 * np.finfo(dtype).eps)


def test_transpose():
    square, out = np.arange(LANES**2, dtype=np.float32), np.zeros(LANES**2, np.float32)
    njit(lambda square, out: v.transpose_square(square, out, 0, LANES))(square, out)
    np.testing.assert_array_equal(out, square.reshape(LANES, LANES).T.ravel())


@pytest.mark.parametrize("n_features", [1, 33, 2000])
def test_codes_lie_within_their_errors_and_multiply_exactly(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(LANES, n_features)) * 10.0 ** rng.integers(-3, 4, (LANES, 1)) + 1e6
    frame = frame_of(X, X)
    pairs, steps, norms, errors = quantize(X, frame)
    codes = pairs.view(np.int16)[:, :n_features].astype(np.int64)
    rounded = codes * steps[:, None].astype(float)
    assert (np.linalg.norm(rounded - (X - frame.origin) * frame.scale, axis=1) <= errors).all()
    np.testing.assert_allclose(norms, (rounded**2).sum(axis=1), rtol=1e-6)
    out, rows = np.empty(ROWS_AT_ONCE * LANES, np.int32), np.arange(ROWS_AT_ONCE)
    njit(lambda *a: panel_products(*a))(pairs, rows, 0, as_panels(pairs, n_features), 0, out)
    np.testing.assert_array_equal(out, (codes[rows] @ codes.T).ravel())
