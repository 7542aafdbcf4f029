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
