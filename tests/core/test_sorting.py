import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skclust._core import tuning
from skclust._core.sorting import map_sorted
from skclust._core.tables import concatenate

LIMITS = np.iinfo(np.int64)
KEYS = {
    "any": lambda rng: rng.integers(LIMITS.min, LIMITS.max, 1000),
    "few values": lambda rng: rng.integers(-20, 20, 1000),
    "extremes": lambda rng: rng.choice([LIMITS.min, 0, LIMITS.max - 1, LIMITS.max], 1000),
    "equal": lambda rng: np.full(1000, 5),
    "falling": lambda rng: -np.arange(1000),
    "two": lambda rng: np.array([9, 1]),
    "none": lambda rng: np.empty(0, np.int64),
}


@pytest.mark.parametrize("n_chunks", [1, 3, 16, 64])
@pytest.mark.parametrize("spare_bits", [0, 7])
@pytest.mark.parametrize("kind", KEYS)
def test_runs_make_up_the_sorted_keys_and_part_no_close_ones(kind, spare_bits, n_chunks):
    keys = KEYS[kind](np.random.default_rng(n_chunks))
    expected = np.sort(keys)
    with tuning.force("chunks", n_chunks):
        starts, runs = zip(*map_sorted(lambda start, run: (start, run.copy()), keys, spare_bits))
    assert_array_equal(keys, expected)
    assert_array_equal(np.concatenate(runs), expected)
    assert_array_equal(starts, np.cumsum([0, *map(len, runs[:-1])]))
    for start in starts[1:]:
        assert keys[start - 1] | spare_bits != keys[start] | spare_bits


def test_buckets_are_about_even():
    keys = np.random.default_rng(0).geometric(1e-6, 100_000)
    with tuning.force("chunks", 16):
        sizes = map_sorted(lambda _, run: len(run), keys)
    assert len(sizes) == 16
    assert max(sizes) < 1.3 * np.mean(sizes)


@pytest.mark.every_path
@pytest.mark.parametrize("sizes", [[4], [0, 0], [3, 0, 5, 1, 0, 2]])
def test_concatenation_equals_numpys(sizes):
    parts = [np.arange(size, dtype=np.uint32) + 10 * at for at, size in enumerate(sizes)]
    assert_array_equal(concatenate(parts), np.concatenate(parts), strict=True)
