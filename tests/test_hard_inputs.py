"""Extreme and bad input, on every estimator."""

import pickle
from functools import partial
from itertools import product

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone, is_clusterer
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import has_fit_parameter

import skclust
from skclust import LloydKMeans
from skclust._core.memory import memory_limit
from skclust._core.validation import largest_magnitude
from skclust.metrics import clustering_accuracy


def with_value(X, value):
    X = X.copy()
    X[-1, -1] = value
    return X


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def scrambled_csr(X):
    """Each value as two halves, with the columns in reverse and 64-bit indices."""
    n_rows, width = X.shape
    data, columns = np.repeat(X[:, ::-1].ravel() / 2, 2), np.repeat(np.arange(width)[::-1], 2)
    matrix = sparse.csr_array((data, np.tile(columns, n_rows), np.arange(n_rows + 1) * 2 * width))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


BAD = {
    "NaN": lambda X: with_value(X, np.nan),
    "infinity": lambda X: with_value(X, -np.inf),
    "0 sample": lambda X: X[:0],
    "2D array": lambda X: X[:, 0],
    "'city'": lambda X: pd.DataFrame(X, columns=["a", "b", "c"]).assign(city="Oslo"),
    "'when'": lambda X: pd.DataFrame(X, columns=["a", "b", "c"]).assign(when=pd.Timestamp(0)),
    "'town'": lambda X: pl.DataFrame(X).with_columns(town=pl.lit("Oslo")),
    "'kind'": lambda X: pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        kind=pd.Categorical(["big"] * len(X))
    ),
    "NaN|missing": lambda X: pd.DataFrame(with_value(X, np.nan)).astype("Int64"),
    "masked": lambda X: np.ma.masked_greater(X, 200),
    "'day'": lambda X: pa.table({"a": X[:, 0], "day": X[:, 1].astype(int).astype("M8[s]")}),
    "'name'": lambda X: pa.table({"a": X[:, 0], "name": ["7"] * len(X)}),
    "[Cc]omplex": lambda X: X + 1j,
}
DENSE = {
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int64": lambda X: X.astype(np.int64),
    "uint8": lambda X: X.astype(np.uint8),
    "big-endian": lambda X: X.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame,
    "Arrow": lambda X: pa.table(list(X.T), names=["a", "b", "c"]),
    "xarray": xr.DataArray,
    "nothing masked": lambda X: np.ma.masked_less(X, -1),
}
NOT_NUMBERS = {
    "masked": lambda values: np.ma.masked_equal(values, values.flat[0]),
    "masked in a list": lambda values: list(np.ma.masked_equal(values, values.flat[0])),
    "dates": lambda values: values.astype(int).astype("M8[s]"),
    "durations": lambda values: values.astype(int).astype("m8[ns]"),
    "dates in a list": lambda values: list(values.astype(int).astype("M8[ns]")),
    "dates in pandas": lambda values: pd.DataFrame(values.astype(int).astype("M8[s]")).squeeze(),
    "durations in polars": lambda values: (pl.Series, pl.DataFrame)[values.ndim - 1](
        values.astype(int).astype("m8[ms]")
    ),
}
WEIGHTED = [
    name
    for name in skclust.__all__
    if isinstance(kind := getattr(skclust, name), type) and has_fit_parameter(kind, "sample_weight")
]
SPARSE = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]


@pytest.mark.parametrize("cause", BAD)
def test_bad_data_names_its_cause_and_spoils_nothing(estimator, cause, three_blobs):
    X, y = three_blobs
    bad = BAD[cause](X)
    with pytest.raises((ValueError, TypeError), match=cause):
        estimator.fit(bad, y[: len(bad)])
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    before = pickle.dumps(estimator.fit(X[:, :2], y))
    with pytest.raises((ValueError, TypeError), match=cause):
        estimator.fit(bad, y[: len(bad)])
    assert pickle.dumps(estimator) == before


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("form", NOT_NUMBERS)
def test_masks_and_times_are_refused_in_every_argument(estimator, form, three_blobs, streamed):
    (X, y), spoil, cause = three_blobs, NOT_NUMBERS[form], form.split()[0]
    calls = [partial(estimator.fit, spoil(X), y), partial(estimator.fit(X, y).predict, spoil(X))]
    takes_dask = type(estimator).__name__ in ("LloydKMeans", "SoftKMeans", "QuadraticRegressor")
    for rows in [X, streamed(X)] + [da.from_array(X)] * takes_dask:
        if type(estimator).__name__ in WEIGHTED:
            calls.append(partial(estimator.fit, rows, y, sample_weight=spoil(y + 1)))
        if not is_clusterer(estimator):
            calls += [
                partial(method, rows, spoil(y)) for method in (estimator.fit, estimator.score)
            ]
    if "init" in estimator.get_params():
        calls.append(partial(clone(estimator).set_params(init=spoil(X[:3])).fit, X))
    for call in calls:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.every_path
@pytest.mark.parametrize("size", [1, 7, 16, 17, 50])
def test_every_value_is_checked(size):
    for position, dtype in product(range(size), ["f4", "f8"]):
        values = np.ones((size, 1), dtype)
        values[position] = -3
        assert largest_magnitude(values) == 3
        for values[position] in (np.nan, -np.nan, -np.inf):
            with pytest.raises(ValueError, match=r"NaN|infinity"):
                largest_magnitude(values)


@pytest.mark.every_path
@pytest.mark.filterwarnings("ignore:The design has rank")
@pytest.mark.parametrize("copies", [1, 15])
def test_bad_rows_to_predict(estimator, copies, three_blobs):
    X, y = np.tile(three_blobs[0], copies), three_blobs[1]
    estimator.fit(X, y)
    nan, infinite = (np.tile(with_value(X, value), (33, 1)) for value in (np.nan, np.inf))
    for rows, cause in (X[:, :2], "2 features"), (nan, "NaN"), (infinite, "infinity"):
        with pytest.raises(ValueError, match=cause):
            estimator.predict(rows)
        with pytest.raises(ValueError, match=cause):
            estimator.score(rows, np.zeros(len(rows)))


def test_every_parameter_is_checked(estimator, three_blobs):
    for name in estimator.get_params():
        with pytest.raises((ValueError, TypeError), match=name):
            clone(estimator).set_params(**{name: "nonsense"}).fit(*three_blobs)


def test_more_clusters_than_rows(clusterer, three_blobs):
    with pytest.raises(ValueError, match="n_clusters"):
        clusterer.fit(three_blobs[0][:2])


@pytest.mark.parametrize("weights", [[1, -1] * 75, [1, np.nan] * 75, [1, 1], [0] * 150])
@pytest.mark.parametrize("estimator", WEIGHTED, indirect=True)
def test_bad_weights(estimator, weights, three_blobs):
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(*three_blobs, sample_weight=weights)


@pytest.mark.every_path
@pytest.mark.parametrize("unit", [1e-300, 1e300])
@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1e-9), ("f8", 1e9), ("f4", 1e9)])
@pytest.mark.parametrize("estimator", WEIGHTED, indirect=True)
def test_only_the_ratios_of_weights_matter(estimator, unit, dtype, scale, three_blobs):
    X, y = (three_blobs[0] * scale).astype(dtype), three_blobs[1]
    weights = np.arange(150) % 4 * 1.5  # Whole weights would get whole size limits.
    expected = estimator.fit(X, y, sample_weight=weights).predict(X)
    found = estimator.fit(X, y, sample_weight=weights * unit).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("form", DENSE)
def test_any_dense_form_gives_the_same_answer(estimator, form, three_blobs):
    X, y = three_blobs
    other, expected = DENSE[form](X), estimator.fit(X, y).predict(X)
    np.testing.assert_allclose(estimator.predict(other), expected, atol=1e-5)
    np.testing.assert_allclose(estimator.fit(other, y).predict(X), expected, atol=1e-5)
    np.testing.assert_array_equal(np.asarray(other, float), X)


@pytest.mark.every_path
def test_booleans(clusterer, three_blobs):
    X, y = three_blobs
    assert clustering_accuracy(y, clusterer.fit_predict(X > 160)) == 1


@pytest.mark.parametrize(
    "form", [*SPARSE, pytest.param(scrambled_csr, marks=pytest.mark.every_path)]
)
def test_any_sparse_form_gives_the_dense_result(clusterer, form, three_blobs):
    X = three_blobs[0] * (three_blobs[0] > 40)
    expected, matrix = clusterer.fit_predict(X), form(X)
    stored = matrix.nnz
    np.testing.assert_array_equal(clusterer.predict(matrix), expected)
    np.testing.assert_array_equal(clusterer.fit_predict(matrix), expected)
    np.testing.assert_array_equal(clusterer.predict(X), expected)
    assert matrix.nnz == stored


@pytest.mark.every_path
@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(np.float32, e) for e in (-30, -14, 12, 30)] + [(float, e) for e in (-150, -120, 117, 150)],
)
def test_extreme_scales_give_the_same_partition_or_an_error(
    clusterer, dtype, exponent, three_blobs
):
    X, y = three_blobs
    X = (X * 10.0**exponent).astype(dtype)
    if abs(exponent) in (30, 150):
        with pytest.raises(ValueError, match="rescale"):
            clusterer.fit(X)
    else:
        assert clustering_accuracy(y, clusterer.fit_predict(X)) == 1


def test_a_result_larger_than_memory_is_refused():
    n = int((memory_limit() / 4) ** 0.5)
    model = LloydKMeans(1).fit([[0.0]])
    model.cluster_centers_ = np.zeros((n, 1))
    with pytest.raises(MemoryError, match=r"needs .* GB .* fewer rows"):
        model.transform(np.zeros((n, 1)))


WEIGHT_PATTERNS = st.sampled_from(
    [None, None, [1e300], [1e-300], [1e25, 1e-25], [1, 0, 3], [1e300, 1, 1e-300]]
)


@st.composite
def degenerate_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_rows, n_features = (
        draw(st.sampled_from([1, 2, 3, 5, 12, 60, 700])),
        draw(st.sampled_from([1, 2, 5, 40])),
    )
    X = rng.normal(size=(draw(st.integers(1, n_rows)), n_features))
    X = (
        X[rng.integers(len(X), size=n_rows)]
        if draw(st.booleans())
        else np.resize(X, (n_rows, n_features))
    )
    if draw(st.booleans()):
        X = np.round(X)
    X *= rng.choice(draw(st.sampled_from([[1], [0, 1], [1e-9, 1, 1e9], [1e-9]])), n_features)
    X += rng.choice(draw(st.sampled_from([[0], [0, 1e9], [1e12]])), n_features)
    X[0] *= draw(st.sampled_from([1, 1, 500]))
    dtype, scale = draw(st.sampled_from([("f4", 1), ("f8", 1), ("f8", 1e-100), ("f8", 1e100)]))
    return (X * scale).astype(dtype)


@pytest.mark.every_path
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=30)
@given(X=degenerate_tables(), k=st.integers(1, 6), weights=WEIGHT_PATTERNS)
def test_degenerate_data_gives_the_right_result(estimator, X, k, weights):
    check_fit(estimator, X, k, weights)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=80)
@given(X=degenerate_tables(), k=st.integers(1, 6))
def test_more_degenerate_data_on_the_usual_paths(estimator, X, k):
    check_fit(estimator, X, k, None)


def documented_refusal(model, X, k):
    """Return the message that this input must get, or None if it must be fitted."""
    if not is_clusterer(model):
        return None
    low, high = (1e-12, 1e15) if X.dtype == np.float32 else (1e-120, 1e120)
    if X.any() and not low <= abs(X).max() <= high:
        return "The largest magnitude in X .* rescale X"
    return f"n_samples={len(X)} should be >= n_clusters={k}" if k > len(X) else None


def check_fit(estimator, X, k, pattern):
    model, y, options = clone(estimator), np.arange(len(X)) % 3, {}
    if pattern and has_fit_parameter(model, "sample_weight"):
        options["sample_weight"] = np.resize(pattern, len(X))
    if is_clusterer(model):
        model.set_params(n_clusters=k)
    if isinstance(model, LloydKMeans):
        model.set_params(tol=0)
    if message := documented_refusal(model, X, k):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, **options)
        return
    model.fit(X, y, **options)
    weights = options.get("sample_weight", np.ones(len(X))).astype(float)
    if not is_clusterer(model):
        check_least_squares(model, X, y, weights / weights.max())
        return
    assert set(model.labels_) <= set(range(k)) and not np.isnan(model.score(X))
    if hasattr(model, "transform"):
        assert np.isfinite(model.transform(X)).all()
    CHECKS.get(type(model).__name__, check_graph_clusters)(model, X, k, weights)


def check_least_squares(model, X, y, weights):
    """The fit is no worse than the mean, and its residuals are orthogonal to it and to 1."""
    predicted, tolerance = model.predict(X), 1e-4 * weights.sum()
    spread = weights @ (y - np.average(y, weights=weights)) ** 2
    assert weights @ (y - predicted) ** 2 <= spread + tolerance
    gaps = np.diff(np.sort(X, axis=0), axis=0)
    if not ((gaps > 0) & (gaps < 1e-11 * np.ptp(X, axis=0))).any():  # Or rounding moves the fit.
        residuals = weights * (y - predicted)
        np.testing.assert_allclose([residuals.sum(), residuals @ predicted], 0, atol=tolerance)


def squares_to_centers(model, X):
    return cdist(X.astype(float), model.cluster_centers_.astype(float), "sqeuclidean")


def check_nearest_centers(model, X, k, weights):
    squares = squares_to_centers(model, X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(squares[np.arange(len(X)), model.labels_], squares.min(axis=1), 1e-9)
    rounding = 2 * np.spacing(abs(X).max(axis=0))
    assert (model.cluster_centers_ >= X.min(axis=0) - rounding * len(X)).all()
    assert (model.cluster_centers_ <= X.max(axis=0) + rounding * len(X)).all()


def check_centers_are_means(model, X, weights):
    for label in np.unique(model.labels_[weights > 0]):
        own = (model.labels_ == label) & (weights > 0)
        origin = X[own][weights[own].argmax()].astype(float)  # Copies then average exactly.
        mean = origin + np.average(X[own] - origin, 0, weights[own] / weights[own].max())
        tolerance = 1e-9 * np.ptp(X, axis=0) + 100 * np.spacing(abs(X[own]).max(axis=0))
        assert (abs(model.cluster_centers_[label] - mean) <= tolerance).all()


def check_lloyd(model, X, k, weights):
    check_nearest_centers(model, X, k, weights)
    check_centers_are_means(model, X, weights)
    assert len(set(model.labels_[weights > 0])) == min(k, len(np.unique(X[weights > 0], axis=0)))
    with np.errstate(over="ignore"):
        inertia = weights @ squares_to_centers(model, X).min(axis=1)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-6, abs=1e-300)


def check_soft(model, X, k, weights):
    check_nearest_centers(model, X, k, weights)
    memberships = model.predict_proba(X)
    np.testing.assert_allclose(memberships.sum(axis=1), 1, 1e-5)
    own = memberships[np.arange(len(X)), model.labels_]
    np.testing.assert_allclose(own, memberships.max(axis=1), 1e-4)


def check_balanced(model, X, k, weights):
    """Equal sizes, and prices at which no row would move, prove the division optimal."""
    shares = weights / weights.max()
    assert abs(np.bincount(model.labels_, shares, k) - shares.sum() / k).max() <= 1 + 1e-9
    squares = squares_to_centers(model, X)
    costs, rounding = squares + model.prices_, 1e-9 * (squares.max() + abs(model.prices_).max())
    for labels in model.labels_, model.predict(X):
        assert (costs[np.arange(len(X)), labels] <= costs.min(axis=1) + rounding).all()
    if (weights == 1).all():
        assert np.ptp(np.bincount(model.labels_, minlength=k)) <= 1


def check_graph_clusters(model, X, k, weights):
    """Copies share a label, and there are k clusters wherever there are k distinct rows."""
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    X, labels = X[weights > 0], model.labels_[weights > 0]
    n_distinct = len(np.unique(X, axis=0))
    assert len(np.unique(np.c_[X, labels], axis=0)) == n_distinct
    assert len(set(labels)) == min(k, n_distinct)


def check_linkage(model, X, k, weights):
    """The gap between the clusters is the (k - 1)th highest merge of SciPy's tree."""
    if len(np.unique(X, axis=0)) >= k:
        check_graph_clusters(model, X, k, weights)
    if (n_clusters := len(set(model.labels_))) > 1:
        distances, is_apart = pdist(X.astype(float)), pdist(model.labels_[:, None]) > 0
        expected = linkage(distances)[1 - n_clusters, 2]
        assert distances[is_apart].min() == pytest.approx(expected, rel=1e-5, abs=0)


CHECKS = {
    "LloydKMeans": check_lloyd,
    "SoftKMeans": check_soft,
    "BalancedKMeans": check_balanced,
    "SingleLinkage": check_linkage,
}


def test_a_sparse_index_out_of_range_is_refused(clusterer, three_blobs):
    matrix = sparse.csr_array(three_blobs[0])
    matrix.indices[-1] = 3
    with pytest.raises(ValueError, match="indices"):
        clusterer.fit(matrix)
