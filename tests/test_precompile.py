"""``precompile`` leaves nothing to compile. ``pytest -m slow`` runs the whole of it."""

import pkgutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_clusterer
from sklearn.datasets import load_sample_image, make_blobs

import skclust
from skclust import _precompile
from skclust._core.compilation import KERNELS

FORMS = {
    "array": np.asarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (X * 9).astype(int),
    "frame": pd.DataFrame,
    "sparse": lambda X: sparse.csr_matrix(X * (X > 9)),
    "sparse float32": lambda X: sparse.csr_array(X * (X > 9), dtype=np.float32),
}


def variants():
    """Return the signatures that this process has, for each kernel."""
    for module in pkgutil.walk_packages(skclust.__path__, "skclust."):
        import_module(module.name)
    ours = [kernel for kernel in KERNELS if kernel.__module__.startswith("skclust.")]
    return {f"{kernel.__module__}.{kernel.__name__}": list(kernel.signatures) for kernel in ours}


@pytest.mark.parametrize("verbose", [False, True])
def test_each_job_runs(verbose, monkeypatch, capsys):
    calls = []
    monkeypatch.setattr(_precompile, "jobs", lambda: [lambda: calls.append(1)] * 2)
    skclust.precompile(verbose=verbose)
    assert calls == [1, 1] and ("2/2" in capsys.readouterr().err) == verbose


@pytest.fixture(scope="module")
def precompiled():
    skclust.precompile(verbose=False)


@pytest.mark.slow
def test_every_kernel_is_reached(precompiled):
    assert [name for name, signatures in variants().items() if not signatures] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", [(40, 2), (30_000, 2), (6000, 12), (3000, 200)])
@pytest.mark.parametrize("form", FORMS)
def test_other_sizes_need_no_other_kernel(precompiled, estimator, shape, form):
    X, y = make_blobs(*shape, cluster_std=4, center_box=(5, 25), random_state=0)
    if not is_clusterer(estimator) and (shape[1] > 12 or "sparse" in form):
        pytest.skip("The regressor takes few, dense features.")
    X, before = FORMS[form](X), variants()
    model = clone(estimator).fit(X, y)
    model.score(X, y)
    for name in {"predict", "transform"} & set(dir(model)):
        getattr(model, name)(X)
        getattr(model, name)(X[:1])
    assert [name for name, now in variants().items() if now != before[name]] == []


@pytest.mark.slow
def test_a_photograph_needs_no_other_kernel(precompiled):
    image, before = load_sample_image("china.jpg"), variants()
    for pixels in image, image[::2, ::2, 0] / 255:
        skclust.segment_image(pixels, 5, random_state=0)
    assert variants() == before
