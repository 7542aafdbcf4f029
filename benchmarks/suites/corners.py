"""Every public call beside its nearest peer, at three sizes and in every form of input."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.feature_extraction.image import img_to_graph
from sklearn.linear_model import LinearRegression
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import skclust
from benchmarks import datasets
from benchmarks.case import Case, Prepared

K, N_FEATURES = 5, 8


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray | None


class Pairing(NamedTuple):
    ours: Any
    peer: Any
    usual_rows: int
    methods: tuple[str, ...]
    peer_lacks: tuple[str, ...] = ()  # Forms that one side does not take.


def as_frame(X: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(X).add_prefix("x")


FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "C": np.asarray,
    "Fortran": np.asfortranarray,
    "frame": as_frame,
    "sparse": lambda X: sparse.csr_array(X * (np.abs(X) > 0.5)),
    "weights": np.asarray,
}
PAIRINGS = [
    Pairing(
        skclust.LloydKMeans(K, random_state=0),
        KMeans(K, random_state=0),
        20_000,
        ("predict", "transform", "score"),
    ),
    Pairing(
        skclust.SoftKMeans(K, random_state=0),
        GaussianMixture(K, covariance_type="spherical", random_state=0),
        20_000,
        ("predict", "predict_proba", "score"),
        ("sparse", "weights"),
    ),
    Pairing(
        skclust.SpectralMoons(K, sigma=1.5, random_state=0),
        SpectralClustering(K, gamma=1 / (2 * 1.5**2), eigen_solver="lobpcg", random_state=0),
        1000,
        ("predict", "transform", "score"),
        ("weights",),
    ),
    Pairing(
        skclust.NormalizedCut(K, random_state=0),
        SpectralClustering(K, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0),
        2000,
        ("predict", "score"),
        ("weights",),
    ),
    Pairing(
        skclust.SingleLinkage(K),
        AgglomerativeClustering(K, linkage="single"),
        2000,
        ("predict", "score"),
        ("sparse", "weights"),
    ),
    Pairing(
        skclust.QuadraticRegressor(),
        make_pipeline(PolynomialFeatures(2, include_bias=False), LinearRegression()),
        20_000,
        ("predict", "score"),
    ),
]


def load(n_rows: int, form: str) -> Data:
    X, y = datasets.blobs(n_rows, N_FEATURES, K, separation=7)
    return Data(FORMS[form](X), y, 1.0 + np.arange(n_rows) % 3 if form == "weights" else None)


def fit(model: Any, data: Data) -> Any:
    keyword = "linearregression__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
    with warnings.catch_warnings(action="ignore"):
        return model.fit(
            data.X, data.y, **({} if data.weights is None else {keyword: data.weights})
        )


def fit_half(model: Any, data: Data) -> tuple[Any, Data]:
    """Fit the even rows, and keep the odd ones as new data."""
    even, odd = (Data(data.X[at::2].copy(), data.y[at::2], None) for at in (0, 1))
    return fit(clone(model), even), odd


def fit_half_for_peer(model: Any, method: str, data: Data) -> tuple[Any, Data]:
    """Where the peer has no such method, users vote among neighbours, or take the silhouette."""
    if hasattr(model, method):
        return fit_half(model, data)
    return fit_half(KNeighborsClassifier(), data)


def call(method: str, fitted: tuple[Any, Data], _: Data) -> Any:
    model, (X, y, _) = fitted
    if isinstance(model, KNeighborsClassifier):
        return silhouette_score(X, model.predict(X)) if method == "score" else model.predict(X)
    return model.score(X, y) if method == "score" else getattr(model, method)(X)


def no_score(*_: Any) -> float:
    """A scorer that costs both sides the same, since some peers cannot predict."""
    return 0.0


def search(model: Any, data: Data) -> Any:
    grid = [{}, {}]  # Two candidates, both the model as it is.
    with warnings.catch_warnings(action="ignore"):
        return GridSearchCV(model, grid, scoring=no_score, cv=3, n_jobs=2).fit(data.X, data.y)


def estimator_cases(pairing: Pairing) -> Iterator[Case]:
    ours, peer, usual, methods, lacking = pairing
    group = f"Corners of {type(ours).__name__}"
    for n_rows in (100, usual, 10 * usual):
        for form in (form for form in FORMS if form not in lacking):
            name, data = f"{n_rows:,} rows, {form}", partial(load, n_rows, form)
            quick = n_rows == 100 and form == "C"
            yield Case(
                group,
                f"fit, {name}",
                data,
                partial(fit, ours),
                {"peer": partial(fit, peer)},
                quick=quick,
            )
            for method in () if form == "weights" else methods:
                run = partial(call, method)
                theirs = Prepared(partial(fit_half_for_peer, peer, method), run)
                mine = Prepared(partial(fit_half, ours), run)
                yield Case(
                    group,
                    f"{method}, {name}",
                    partial(load, 2 * n_rows, form),
                    mine,
                    {"peer": theirs},
                    quick=quick,
                )
        data = partial(load, n_rows, "C")
        mine, theirs = (
            partial(fit, make_pipeline(StandardScaler(), model)) for model in (ours, peer)
        )
        yield Case(group, f"Pipeline, {n_rows:,} rows", data, mine, {"peer": theirs})
        if n_rows <= usual:
            yield Case(
                group,
                f"GridSearchCV, {n_rows:,} rows",
                data,
                partial(search, ours),
                {"peer": partial(search, peer)},
            )


def cases() -> Iterator[Case]:
    for pairing in PAIRINGS:
        yield from estimator_cases(pairing)
    for n_rows in (100, 20_000, 200_000):
        yield Case(
            "Corners of functions",
            f"soft_assign, {n_rows:,} rows",
            partial(load, n_rows, "C"),
            lambda data: skclust.soft_assign(data.X, 0.5),
            {"peer": lambda data: softmax(data.X / 0.5, axis=1)},
        )
    for side in (10, 300, 1000):
        yield Case(
            "Corners of functions",
            f"image_graph, {side} x {side}",
            partial(np.random.default_rng(0).random, (side, side)),
            partial(skclust.image_graph, sigma_value=0.1, sigma_position=1, radius=1),
            {"peer": img_to_graph},
        )
