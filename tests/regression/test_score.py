import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from skclust import QuadraticRegressor


@pytest.mark.parametrize("weights", [None, np.arange(50) % 3])
@pytest.mark.parametrize("columns", [0, [0], [0, 1], [0, 1, 2]])
def test_score_is_r2(weights, columns):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(50, 2)), rng.normal(size=(50, 3))
    model = QuadraticRegressor().fit(X, Y[:, columns])
    Y[:, 2] = 4
    expected = r2_score(Y[:, columns], model.predict(X), sample_weight=weights)
    for y in Y[:, columns], pd.DataFrame(Y[:, columns]):
        assert model.score(X, y, weights) == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_score_ignores_the_units_and_rows_with_no_weight(unit):
    X = np.random.default_rng(0).normal(size=(50, 1))
    y, weights = X[:, 0] ** 3, np.arange(50) > 0
    expected = r2_score(y, QuadraticRegressor().fit(X, y).predict(X), sample_weight=weights)
    model = QuadraticRegressor().fit(X, y * unit)
    assert model.score(X, np.where(weights, y * unit, 1e300), weights) == pytest.approx(expected)
