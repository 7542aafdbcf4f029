import numpy as np
import pytest

from skclust._core.layout import copy_by_rows


@pytest.mark.every_path
@pytest.mark.parametrize("shape", [(16, 16), (5, 40), (47, 17), (131, 70), (2100, 65)])
@pytest.mark.parametrize("given, wanted", [("f4", "f4"), ("f8", "f8"), ("i4", "f8"), (">f8", "f8")])
def test_a_copy_by_rows_has_the_same_values(shape, given, wanted):
    X = np.asfortranarray(np.random.default_rng(0).integers(999, size=shape).astype(given))
    for table in X, X[::2]:
        rows = copy_by_rows(table, np.dtype(wanted))
        assert rows.flags.c_contiguous and rows.dtype == wanted
        np.testing.assert_array_equal(rows, table)
    assert X.flags.writeable
