import sys

import numpy as np
import pytest
from sklearn.base import clone

from skclust._core import blocks


@pytest.mark.parametrize("order", "CF")
def test_a_map_read_in_blocks_equals_the_array(
    estimator, order, three_blobs, tmp_path, monkeypatch
):
    monkeypatch.setattr(blocks, "MAPPED_BLOCK_BYTES", 400)
    X, y = three_blobs
    np.save(tmp_path / "X.npy", X.astype(np.uint8, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    if "init" in estimator.get_params():
        estimator.set_params(init=X[:3])
    expected = clone(estimator).fit(X, y)
    np.testing.assert_allclose(
        estimator.fit(mapped, y).predict(mapped), expected.predict(X), atol=1e-9
    )
    assert estimator.score(mapped, y) == pytest.approx(expected.score(X, y))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on private memory")
def test_a_map_larger_than_the_memory_allowed(run_python, tmp_path):
    script = f"""
        import resource, numpy as np, psutil
        from skclust import LloydKMeans, QuadraticRegressor, SoftKMeans

        path, shape = {str(tmp_path / "X")!r}, (12_000_000, 6)
        np.memmap(path, "f8", "w+", shape=shape)[::1000] = np.random.rand(12_000, 6) + 5
        X = np.memmap(path, "f8", "r", shape=shape)
        models = LloydKMeans(2), SoftKMeans(2, temperature=1), QuadraticRegressor()
        for model in models:  # Compile, and let the threads allocate.
            model.fit(X[:1_000_000], X[:1_000_000, 0])
        allowed = psutil.Process().memory_info().data + X.nbytes // 2
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, allowed))
        try:
            np.array(X)
        except MemoryError:
            print([model.fit(X, X[:, 0]).predict(X[:2]).round() @ [1, -1] != 0 for model in models])
    """
    assert run_python(script) == str([np.True_] * 3)
