import math
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from skclust._core.cluster_count import (
    check_cluster_count,
    check_size,
    check_size_or_auto,
    keep_cluster_curve,
)


def test_auto_tries_no_more_clusters_than_rows():
    assert check_cluster_count("auto", 100, 7) == (7, True)
    assert check_cluster_count(200, 100, 500) == (200, False)
    with pytest.raises(ValueError, match="'auto' or an integer"):
        check_cluster_count("best", 100, 7)


def test_the_first_best_count_wins_and_the_limit_warns():
    model = SimpleNamespace(max_clusters=3)
    assert keep_cluster_curve(model, [1, 2, 3], [0, 5, 5]) == 2
    with pytest.warns(ConvergenceWarning, match="max_clusters=3"):
        assert keep_cluster_curve(model, [1, 2, 3], [0, 5, 6]) == 3
    assert model.cluster_count_scores_.tolist() == [0, 5, 6]


def test_a_fraction_is_read_as_it_was_typed():
    assert check_size(0.07, "size", 100) == check_size(np.float32(0.07), "size", 100) == 7
    assert check_size(0.29, "size", 100, math.floor) == 29
    assert [check_size(size, "size", 10) for size in (0.25, 1, 1.0)] == [3, 1, 10]
    assert check_size_or_auto("auto", "size", 10) is None


@pytest.mark.parametrize("size", [0, 0.0, 1.5, np.nan, True, None, "half"])
def test_other_sizes_are_refused(size):
    with pytest.raises((TypeError, ValueError), match="size must"):
        check_size_or_auto(size, "size", 10)


def test_with_weights_an_integer_is_a_weight_and_a_fraction_is_of_the_total():
    assert check_size(3, "size", 0.5, float) == 3
    assert check_size_or_auto(0.25, "size", 0.5, float) == 0.125
    assert check_size(0.07, "size", 100.0, float) == 7
