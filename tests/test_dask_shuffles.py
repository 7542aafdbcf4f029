"""Dask frames after a shuffle, whose order differs each time that it runs."""

from contextlib import ExitStack

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from skclust import LloydKMeans, QuadraticRegressor

WEIGHTS = np.arange(6000) % 3
TABLE = pd.DataFrame(
    {
        "x": np.random.default_rng(0).normal(0, 4, 6000),
        "key": np.arange(6000) * 7 % 50,
        "w": WEIGHTS,
        "unused": 0.0,
    }
)
# Only the rows of weight zero are off the curve.
TABLE["y"] = 1 + 2 * TABLE.x + 3 * TABLE.x**2 + 100 * (WEIGHTS == 0)
KEYS = dd.from_pandas(pd.DataFrame({"key": range(50), "other": 1}), npartitions=6)
REORDERINGS = {
    "shuffle": lambda table: table.shuffle("key"),
    "on disk": lambda table: table.shuffle("key", shuffle_method="disk"),
    "set_index": lambda table: table.set_index("key"),
    "merge": lambda table: table.merge(KEYS, on="key", broadcast=False),
    "filtered": lambda table: table.shuffle("key").query("x > -9"),
}


@pytest.fixture(
    scope="module",
    autouse=True,
    params=["threads", pytest.param("cluster", marks=pytest.mark.slow)],
)
def scheduler(request):
    """Threads shuffle on disk, and a cluster from worker to worker."""
    with ExitStack() as stack:
        if request.param == "cluster":
            options = {"host": "127.0.0.1", "dashboard_address": None}
            stack.enter_context(Client(n_workers=2, threads_per_worker=1, **options))
        yield


@pytest.mark.parametrize("how", REORDERINGS)
def test_reordered_rows_keep_their_targets_and_weights(how, tmp_path):
    dd.from_pandas(TABLE, npartitions=6).to_parquet(tmp_path)
    table = REORDERINGS[how](dd.read_parquet(tmp_path))
    rows = table[["x"]]
    model = QuadraticRegressor().fit(rows, table["y"], sample_weight=table["w"])
    np.testing.assert_allclose(model.coef_, [2, 3])
    assert model.score(rows, table["y"], table["w"]) == pytest.approx(1)
    mean = LloydKMeans(1).fit(table[["y"]], sample_weight=table["w"]).cluster_centers_
    known = table[["y", "w"]].compute()
    assert mean.item() == pytest.approx(np.average(known.y, weights=known.w))
    if how != "on disk":
        np.testing.assert_array_equal(*(model.predict(rows).compute() for _ in range(2)))


def test_targets_from_another_frame():
    rows, targets = (
        dd.from_pandas(TABLE[["key", name]].query("@WEIGHTS > 0"), 6).shuffle("key")
        for name in "xy"
    )
    model = QuadraticRegressor().fit(rows[["x"]], targets["y"].repartition(npartitions=2))
    np.testing.assert_allclose(model.coef_, [2, 3])


def test_arrays_from_separate_runs_of_a_shuffle_are_refused():
    table = dd.from_pandas(TABLE[WEIGHTS > 0], npartitions=6).shuffle("key")
    for rows, y in (table[["x"]].values, table.y.values), (table[["x"]], table.y.compute()):
        with pytest.raises(ValueError, match="persist"):
            QuadraticRegressor().fit(rows, y)
    both, table = table[["x", "y"]].values, table.persist()
    for rows, y in (both[:, :1], both[:, 1]), (table[["x"]].values, table.y.compute()):
        np.testing.assert_allclose(QuadraticRegressor().fit(rows, y).coef_, [2, 3])
