"""What SingleLinkage's metrics make of their input, and its score for each row."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics.pairwise import haversine_distances

from skclust import SingleLinkage

BOOLEAN = ["dice", "jaccard", "matching", "rogerstanimoto", "russellrao", "sokalsneath"]


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("metric", BOOLEAN)
def test_boolean_metrics_read_any_value_but_zero_as_true(metric, layout):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 3, (80, 30)) * (rng.random((80, 30)) < 0.4)
    ours = SingleLinkage(5, metric=metric).fit(layout(X))
    # scikit-learn 1.10 has no "matching", which is the Hamming distance between truth values.
    name, rows = ("hamming", X != 0) if metric == "matching" else (metric, X)
    theirs = AgglomerativeClustering(metric=name, linkage="single", compute_distances=True)
    assert_allclose(ours.distances_, theirs.fit(rows).distances_)
    assert_array_equal(ours.predict(layout(-2 * X)), ours.labels_)


@pytest.mark.parametrize("degrees", [[48.9, 2.3], [1.3, 103.8]])
@pytest.mark.parametrize("method", ["fit", "predict", "score_samples"])
def test_degrees_are_warned_of(degrees, method):
    places = np.add(degrees, [[0, 0], [0.1, 0], [0, 0.1]])
    model = SingleLinkage(metric="haversine").fit(np.radians(places))
    with pytest.warns(UserWarning, match="np.radians"):
        getattr(model, method)(places)


@pytest.mark.every_path
@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "cosine", "haversine", "braycurtis", "russellrao"]
)
def test_a_row_scores_minus_its_mean_distance_to_five_others(metric):
    rng = np.random.default_rng(0)
    rows = rng.random((70, 2)) if metric != "russellrao" else rng.random((70, 30)) < 0.5
    X = rows[:60].repeat(1 + np.arange(60) % 7, axis=0)
    table = (
        haversine_distances(rows, X)
        if metric == "haversine"
        else cdist(rows, X, {"manhattan": "cityblock"}.get(metric, metric))
    )
    table.sort()
    expected = -np.r_[table[:60, 1:6], table[60:, :5]].mean(axis=1)
    model = SingleLinkage(metric=metric).fit(X)
    assert_allclose(model.score_samples(rows), expected, atol=1e-11)
    assert_allclose(pickle.loads(pickle.dumps(model)).score_samples(rows), expected, atol=1e-11)


def test_precomputed_distances_have_no_score_for_rows():
    assert not hasattr(SingleLinkage(metric="precomputed"), "score_samples")
