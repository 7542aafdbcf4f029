"""n_clusters="auto" for k-means, against a sweep of KMeans that is scored by silhouette."""

from collections.abc import Iterator
from functools import partial

from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from benchmarks import datasets
from benchmarks.case import Case, Quality
from skclust import LloydKMeans, SoftKMeans

# The limit is lowered for both where a sweep to 100 would take too long.
BATTERY = {"a2": 50, "s2": 30, "s4": 30, "d31": 50, "r15": 100, "unbalance": 20, "tetra": 100}
ERROR = Quality("count minus the true one", lambda data, count: count - data.n_classes)


def ours(estimator: type, most: int, data: datasets.Labelled) -> int:
    return estimator("auto", max_clusters=most, random_state=0).fit(data.X).n_clusters_


def at_limit(most: int, data: datasets.Labelled) -> int:
    return LloydKMeans(most, random_state=0).fit(data.X).n_clusters_


def sweep(most: int, data: datasets.Labelled) -> int:
    def score(k: int) -> float:
        return silhouette_score(data.X, KMeans(k, random_state=0).fit_predict(data.X))

    return max(range(2, most + 1), key=score)


def cases() -> Iterator[Case]:
    inputs = [(name, partial(datasets.battery, name), most) for name, most in BATTERY.items()]
    for d, k in (10, 25), (100, 60):
        inputs += [
            (f"{k} blobs, 2,000 x {d}", partial(datasets.blobs, 2000, d, k, separation=40), 100)
        ]
    for name, load, most in inputs:
        yield Case(
            "The number of clusters",
            f"{name}, up to {most}",
            load,
            partial(ours, LloydKMeans, most),
            {"KMeans and silhouette": partial(sweep, most)},
            {
                "SoftKMeans": partial(ours, SoftKMeans, most),
                "one fit at the limit": partial(at_limit, most),
            },
            ERROR,
            quick=name.startswith("25 blobs"),
        )
