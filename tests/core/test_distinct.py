import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skclust._core import distinct
from skclust._core.distinct import distinct_rows


def assert_groups(found, X):
    groups = {}
    inverse = [groups.setdefault(tuple(row), len(groups)) for row in X.tolist()]
    assert_array_equal(found.inverse, inverse)
    assert_array_equal(found.first, np.unique(inverse, return_index=True)[1])
    assert_array_equal(found.counts, np.bincount(inverse))


@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 40, 900])
@pytest.mark.parametrize("n_values", [1, 3, 1000])
def test_groups_match_a_dict_of_tuples(layout, n_rows, n_values):
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(n_rows, 3)) * rng.choice([-1.0, 1.0], (n_rows, 3))
    assert_groups(distinct_rows(layout(X)), X)


def test_stored_zeros_and_repeated_entries_do_not_count():
    X = sparse.csr_array(([2.0, 0.0, 1.0, 1.0, 2.0], [0, 1, 0, 0, 0], [0, 2, 4, 5]), shape=(3, 2))
    assert_array_equal(distinct_rows(X).counts, [3])
    assert X.nnz == 5


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rows_with_equal_hashes_stay_apart(layout, monkeypatch):
    monkeypatch.setattr(distinct, "_hash_rows", lambda X, a, b, hashes: hashes.fill(7))
    X = np.random.default_rng(0).integers(3, size=(300, 4)).astype(float)
    assert_groups(distinct_rows(layout(X)), X)
