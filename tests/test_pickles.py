"""Models saved by every release still load. Run as a module, this saves the current format's."""

import copy
import inspect
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_clusterer
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import skclust
from skclust._core.estimator import PICKLE_FORMAT

FOLDER = Path(__file__).parent / "pickles"
OPTIONS = {
    "LloydKMeans": {"n_clusters": 3, "keep_history": True, "random_state": 0},
    "SoftKMeans": {"n_clusters": 3, "keep_history": True, "random_state": 0},
    "BalancedKMeans": {"n_clusters": 3, "random_state": 0},
    "NormalizedCut": {"n_clusters": 3, "random_state": 0},
    "SpectralMoons": {"n_clusters": 3, "random_state": 0},
    "SingleLinkage": {"n_clusters": 3},
    "QuadraticRegressor": {},
}


def observe(model, X, y):
    """Return what a user can get from a model: its numeric attributes and its methods' results."""
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    seen = {name: getattr(model, name) for name in names if hasattr(model, name)}
    methods = [name for name in ("predict", "predict_proba", "transform") if hasattr(model, name)]
    seen |= {name: getattr(model, name)(X) for name in methods} | {"score": model.score(X, y)}
    seen = {
        name: value.toarray() if sparse.issparse(value) else value for name, value in seen.items()
    }
    return {name: value for name, value in seen.items() if np.asarray(value).dtype.kind in "biuf"}


@pytest.mark.parametrize("file", sorted(path.name for path in FOLDER.glob("*.pickle")))
def test_a_saved_model_loads_whole(file):
    name = file.partition("-")[0]
    model, X, y, expected = pickle.loads((FOLDER / file).read_bytes())
    assert type(model) is getattr(skclust, name)
    assert model.get_params().items() >= OPTIONS[name].items()
    found = observe(model, X, y)
    if "-3" not in file and name in ("NormalizedCut", "SpectralMoons", "SingleLinkage"):
        del expected["score"]  # The graph score has had a new formula since.
    for key, value in expected.items():
        np.testing.assert_allclose(
            found[key], value, rtol=1e-3 if key == "score" else 1e-9, atol=1e-12
        )


def test_every_estimator_has_a_saved_model_of_this_format(estimator):
    assert (FOLDER / f"{type(estimator).__name__}-{PICKLE_FORMAT}.pickle").exists()


@pytest.mark.parametrize("file", sorted(path.name for path in FOLDER.glob("*-1*.pickle")))
def test_a_format_1_model_has_every_new_parameter_and_refits_as_it_did(file):
    model, X, y, expected = pickle.loads((FOLDER / file).read_bytes())
    refitted = clone(model).fit(X[:24], y[:24])
    if not is_clusterer(model):
        np.testing.assert_allclose(refitted.predict(X), expected["predict"])
        return
    assert adjusted_rand_score(refitted.predict(X), expected["predict"]) == 1
    assert model.n_clusters_ == 3
    if hasattr(model, "embedding_"):
        np.testing.assert_allclose(model.transform(X[:24]), expected["embedding_"], 0.01, 1e-9)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_pickle_names_nothing_private(estimator, layout):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    X, y = make_blobs(3000, centers=3, random_state=0)
    estimator.fit(layout(X), y).predict(X)
    Recorder(io.BytesIO(pickle.dumps(estimator))).load()
    others = {name for name in names if not name.startswith(("numpy.", "scipy.sparse."))}
    assert others - {"sklearn.utils._bunch.Bunch"} == {"skclust.unpickle_estimator"}


def test_the_source_of_an_estimator_is_found(estimator):
    assert inspect.getsource(type(estimator)).startswith(f"class {type(estimator).__name__}(")


def test_a_user_s_subclass_stays_itself(three_blobs, monkeypatch):
    subclass = type("LloydKMeans", (skclust.LloydKMeans,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.LloydKMeans", subclass, raising=False)
    model = subclass(3).fit(three_blobs[0])
    for copied in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert type(copied) is subclass
        np.testing.assert_array_equal(copied.predict(three_blobs[0]), model.labels_)


def test_a_newer_format_is_refused(estimator):
    with pytest.raises(ValueError, match="upgrade skclust"):
        estimator.__setstate__({**estimator.__getstate__(), "_format": PICKLE_FORMAT + 1})


if __name__ == "__main__":
    X, y = make_blobs(36, centers=3, cluster_std=0.5, random_state=0)
    for name, options in OPTIONS.items():
        model = getattr(skclust, name)(**options).fit(X[:24], y[:24])
        with open(FOLDER / f"{name}-{PICKLE_FORMAT}.pickle", "xb") as file:  # Never overwrite.
            pickle.dump((model, X, y, observe(model, X, y)), file)
