import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import SGDRegressor

from skclust import QuadraticRegressor
from skclust._core.validation import as_points, check_values, check_weights

TABLES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
VALUES = np.random.default_rng(0).normal(size=(40, 7))


def table(kind, names):
    return kind(dict(zip(names, VALUES.T)))


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("method", ["predict", "partial_fit"])
@pytest.mark.parametrize("names", ["gfedcba", "abc", "abcdefx", "tuvwxyz"])
def test_other_names_get_the_error_that_scikit_learn_gives_a_pandas_frame(kind, method, names):
    messages = []
    for model, wrap in (QuadraticRegressor(), kind), (SGDRegressor(), pd.DataFrame):
        model.fit(table(wrap, "abcdefg"), VALUES[:, 0])
        with pytest.raises(ValueError, match="feature names should match") as caught:
            getattr(model, method)(table(wrap, names), *[VALUES[:, 0]] * (method != "predict"))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("kind", TABLES)
def test_names_on_one_side_only_give_a_warning(kind):
    named, y = table(kind, "abcdefg"), VALUES[:, 0]
    with pytest.warns(UserWarning, match="was fitted without feature names"):
        QuadraticRegressor().fit(VALUES, y).predict(named)
    with pytest.warns(UserWarning, match="was fitted with feature names"):
        QuadraticRegressor().fit(named, y).predict(VALUES)


@pytest.mark.parametrize(("names", "cause"), [(["a", 0], "string names"), (["a", "a"], "unique")])
def test_mixed_and_repeated_names_are_refused(names, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        QuadraticRegressor().fit(pd.DataFrame(VALUES[:, :2], columns=names), VALUES[:, 0])


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_long_doubles_become_float64_even_where_the_two_are_equal(wrap):
    values = VALUES.astype(np.longdouble)
    check_values(points := as_points(wrap(values)), None)
    assert points.dtype.type is check_weights(values[:, 0] ** 2, 40).dtype.type is np.float64


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity"), (-1, "Neg")]
)
def test_a_bad_weight_is_found_anywhere(at, value, cause):
    with pytest.raises(ValueError, match=cause):
        check_weights(np.insert([1.0, 2.0], at, value), 3)


def test_weights_may_be_huge_if_their_sum_is_finite():
    assert check_weights([1e308, 1, 1], 3)[0] == 1e308
    with pytest.raises(ValueError, match="overflows"):
        check_weights([1e308, 1e308], 2)
