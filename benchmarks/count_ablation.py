"""What each threshold of ``n_clusters="auto"`` earns, for k-means and for single linkage.

Run ``python -m benchmarks.count_ablation kmeans --data FOLDER``, or the same with ``linkage``.
Each line changes one rule, and gives the fraction of single clouds that count as 1, the fraction of
plain tables that get their count, and figures on labelled sets.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import datasets
from benchmarks.count_cases import CLOUDS, TABLES
from skclust import LloydKMeans, SingleLinkage
from skclust._core import lattice, observations
from skclust.kmeans.count import merging, search
from skclust.linkage import cuts, persistence

SHAPES = (100, 1), (100, 2), (100, 5), (100, 50), (1000, 1), (1000, 2), (1000, 10), (4000, 3)
FRANTI = "a2", "s2", "s4", "d31", "r15", "unbalance"
REAL = "optdigits", "satimage", "segment", "wine", "wisconsin", "orl"

Change = tuple[Any, str, Any]  # A module, one of its names, and a value to try.

SHARED: list[Change] = [
    (lattice, "MOST_COLUMNS", 0),  # Nothing is spread.
    (lattice, "_HOLE", np.inf),
    (lattice, "_COMMON", 1.0),  # No column is read as codes.
    (lattice, "_RARE", 1.0),  # Nor is an even one.
    (lattice, "_MOST_ROWS", 1.0),  # Piles never fill a lattice.
    (lattice, "_MOST_ROWS", 0.0),
    (observations, "NEAR_COPY_GAP", 1e9),
    (observations, "NEAR_COPY_GAP", 2),
]
VALLEYS = {
    "tube": (0.0, 0.25, 9.0),
    "reach": (0.25, 9.0),
    "step_cost": (0.0,),
    "most_errors": (99.0,),
    "doubtful": (1.0, 2.0),
    "certain": (3.0, 4.5),
    "parted": (99.0,),
    "bonus": (0.0,),
    "minor": (0.0,),
    "price": (0.0, 1.5),
    "one_cluster": (0.5, 2.5),
}
KMEANS: list[Change] = [
    *(
        (search, "RULES", search.RULES._replace(**{name: value}))
        for name, values in VALLEYS.items()
        for value in values
    ),
    (merging, "N_BORDERS", 1),
    (merging, "N_BORDERS", 2),
    (search, "_POLISHED", 999),  # No second round.
    (search, "_ITERATIONS", 1),
    (search, "_SPARE_PIECES", 1.0),
    (search, "_ROWS_PER_PIECE", 10),
]
LINKAGE: list[Change] = [
    (cuts, "WIDE_GAP", 99),
    (cuts, "WIDE_GAP", 0.5),
    (cuts, "HEIGHT_POWER", 0),
    (cuts, "HEIGHT_POWER", 2),
    (cuts, "AMPLE_SIZE", 9),
    (cuts, "LEAST_SIZE", 0),
    (persistence, "_NOISE", 0),
    (persistence, "_LINE_SPREAD", 1e-9),  # The same margin in every dimension.
    (persistence, "_CHANCE", 5),
    (persistence, "_CHANCE", 10),
    (persistence, "_PRIOR_ROWS", 1e-9),
]

Model = Callable[[int], Any]
battery, labelled = cache(datasets.battery), cache(datasets.labelled)


def kmeans(seed: int) -> LloydKMeans:
    return LloydKMeans("auto", random_state=seed)


def linkage(_seed: int, n_clusters: Any = "auto") -> SingleLinkage:
    return SingleLinkage(n_clusters, min_cluster_size="auto")


def made_figures(model: Model, n_seeds: int) -> Iterator[tuple[str, list[float]]]:
    def count(draw: Callable[..., np.ndarray], seed: int) -> int:
        return model(seed).fit(draw(np.random.default_rng(seed))).n_clusters_

    clouds = [partial(draw, shape=shape) for draw, shape in product(CLOUDS.values(), SHAPES)]
    draws = enumerate(clouds * n_seeds)
    yield "clouds", [count(draw, seed) == 1 for seed, draw in draws]
    tables = product(TABLES.values(), range(n_seeds))
    yield "tables", [count(draw, seed) in right for (draw, right), seed in tables]


def agreement(model: Any, data: datasets.Labelled) -> float:
    return adjusted_rand_score(data.y[data.y >= 0], model.fit_predict(data.X)[data.y >= 0])


def kmeans_figures(n_seeds: int) -> Iterator[tuple[str, list[float]]]:
    runs = product(map(battery, FRANTI), range(2 * n_seeds))
    shuffled = ((np.random.default_rng(seed).permutation(data.X), data) for data, seed in runs)
    yield "Franti", [kmeans(0).fit(X).n_clusters_ == data.n_classes for X, data in shuffled]
    yield "real ARI", [agreement(kmeans(0), labelled("real", name)) for name in REAL]


def linkage_figures(_n_seeds: int) -> Iterator[tuple[str, list[float]]]:
    sets = [data for data in map(battery, datasets.battery_names()) if len(data.X) <= 10_000]
    yield "shapes ARI", [agreement(linkage(0), data) for data in sets]
    yield "told k", [agreement(linkage(0, data.n_classes), data) for data in sets]
    yield "and a wild row", [agreement(linkage(0, data.n_classes), _wild(data)) for data in sets]


def _wild(data: datasets.Labelled) -> datasets.Labelled:
    """Add a row that is far out, and belongs to no class."""
    return datasets.Labelled(np.r_[data.X, 1e6 * np.abs(data.X[:1]) + 1e6], np.append(data.y, -1))


def describe(module: Any, name: str, value: Any) -> str:
    if name == "RULES":
        changed = set(value._asdict().items()) - set(module.RULES._asdict().items())
        name, value = changed.pop()
    return f"{name} = {value:g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["kmeans", "linkage"])
    parser.add_argument("--data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    datasets.use_folder(options.data)
    model, on_labelled, changes = {
        "kmeans": (kmeans, kmeans_figures, SHARED + KMEANS),
        "linkage": (linkage, linkage_figures, SHARED + LINKAGE),
    }[options.method]

    def report(title: str) -> None:
        figures = [*made_figures(model, options.seeds)]
        figures += on_labelled(options.seeds) if options.data else []
        print(
            f"{title:24}", *(f"{name} {np.mean(found):.3f} " for name, found in figures), flush=True
        )

    warnings.simplefilter("ignore")  # Of the limit.
    report("as released")
    for change in changes:
        title = describe(*change)
        with patch.object(*change):
            report(title)


if __name__ == "__main__":
    main()
