"""What each threshold of ``n_clusters="auto"`` earns, for the graph estimators.

Run ``python -m benchmarks.graph_count_ablation --data FOLDER``. Each line changes one threshold.
It gives the fraction of clouds, plain tables and made networks with the right count, and on
labelled sets the mean ARI of a fit at the count, or for networks its AMI. "levels" is the ARI at
the best of ``levels_``.

``WIDE_STEP`` and ``SPARE_LEVELS`` serve clusters of a few rows and the limit's warning, which
tests/spectral/test_cluster_count.py checks.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import networkx as nx
import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks import datasets, graph_count_cases
from benchmarks.count_cases import CLOUDS, TABLES
from benchmarks.datasets import Labelled
from skclust import NormalizedCut
from skclust._core.distinct import distinct_rows
from skclust._core.progress import no_tick
from skclust._core.validation import as_points
from skclust._graph.adjacency import as_graph
from skclust.spectral.count import (
    Count,
    count_network,
    count_points,
    curve,
    network,
    points,
    reference,
    sample,
    tree,
)

R = np.random.default_rng
SHAPES = (100, 1), (100, 2), (100, 3), (100, 50), (400, 2), (400, 10), (2000, 2), (4000, 5)
LIMIT, FIRST_SEED = 100, 1000
LOW, HIGH = ("shapes", "made shapes"), ("real", "small", "parts of real", "Gaussians")
NETWORKS, PLAIN = ("networks", "made networks", "random networks"), ("clouds", "tables")

# A module, one of its names, the values to try, and the families that it can affect.
CHANGES: list[tuple[Any, str, tuple[Any, ...], tuple[str, ...]]] = [
    (points, "LOW_DIMENSIONAL_GAP", (0, 0.06), ("clouds", "shapes")),
    (points, "HIGH_DIMENSIONAL_GAP", (0, 0.09), ("clouds", "parts of real")),
    (points, "RESOLUTION", (0.3, 0.9), HIGH),
    (points, "MARGIN", (-1, 0), HIGH),
    (points, "RISE_WEIGHT", (0, 0.1), HIGH),
    (points, "SOFTENING", (1e-9, 1), LOW),
    (points, "FREE_CUT", (1e-4, 0.03), LOW),
    (sample, "WIDE_STEP", (3, np.inf), PLAIN),
    (reference, "SHAPED_COLUMNS", (0,), ("clouds", "real")),
    (curve, "PLATEAU", (0, 1), ("real",)),
    (tree, "SPARE_LEVELS", (0,), ("tables", "parts of real")),
    (tree, "CLUSTERS_PER_MERGE", (2,), ("parts of real", *LOW)),
    (network, "RESOLUTION", (0.5, 1), NETWORKS),
    (network, "LEAST_GAP", (0, 0.2), NETWORKS),
]


@cache
def labelled_sets(family: str) -> list[Labelled]:
    def folder(name: str) -> list[Labelled]:
        return [datasets.labelled(name, each) for each in datasets.names_in(name)]

    def made(make: Callable[..., Labelled]) -> list[Labelled]:
        return [make(R(FIRST_SEED + seed)) for seed in range(30)]

    def parts() -> list[Labelled]:
        rng, wholes = R(FIRST_SEED), [data for data in labelled_sets("real") if data.n_classes > 3]
        return [graph_count_cases.some_classes(data, rng) for data in wholes * 3]

    def shapes() -> list[Labelled]:
        sets = map(datasets.battery, datasets.battery_names())
        return [data for data in sets if len(data.X) <= 10_000]

    return {
        "real": lambda: [*folder("real"), datasets.mnist(np.float32), datasets.letter()],
        "small": lambda: folder("small"),
        "networks": lambda: folder("graphs"),
        "shapes": shapes,
        "parts of real": parts,
        "Gaussians": lambda: made(graph_count_cases.gaussians),
        "made shapes": lambda: made(graph_count_cases.plane_shapes),
        "made networks": lambda: made(graph_count_cases.communities),
    }[family]()


@cache
def counted_sets(family: str) -> list[tuple[Any, tuple[int, ...]]]:
    """Return inputs with their acceptable counts."""
    if family == "tables":
        return [(make(R(FIRST_SEED)), right) for make, right in TABLES.values()]
    if family == "clouds":
        return [(draw(R(shape), shape), (1,)) for draw in CLOUDS.values() for shape in SHAPES]
    sizes = [(nodes, degree) for nodes in (50, 200, 1000) for degree in (3, 6, 12, 24)]
    graphs = [nx.gnm_random_graph(nodes, nodes * degree // 2, seed=0) for nodes, degree in sizes]
    return [(nx.to_scipy_sparse_array(graph, dtype=float), (1,)) for graph in graphs]


def search(X: Any, family: str) -> Count:
    """Count without the fit that follows, whose results `agreement` keeps."""
    if family in NETWORKS:
        graph = as_graph(sparse.csr_array(X, dtype=float))
        return count_network(graph, np.ones(graph.n_nodes), LIMIT, None, no_tick)
    first, _, copies = distinct_rows(X := as_points(X))
    return count_points(X[first], 1.0 * copies, copies, LIMIT, None, no_tick)


@cache
def agreement(family: str, number: int, n_clusters: int) -> float:
    (X, y), is_network = labelled_sets(family)[number], family in NETWORKS
    model = NormalizedCut(
        n_clusters, affinity="precomputed" if is_network else "auto", random_state=0
    )
    measure = adjusted_mutual_info_score if is_network else adjusted_rand_score
    return measure(y[y >= 0], model.fit_predict(X)[y >= 0])


def figure(family: str) -> str:
    if family in (*PLAIN, "random networks"):
        hits = [search(X, family).scores.argmax() + 1 in right for X, right in counted_sets(family)]
        return f"{family} {np.mean(hits):.3f}"
    found = list(enumerate(search(data.X, family) for data in labelled_sets(family)))
    best = np.mean([agreement(family, at, int(count.scores.argmax()) + 1) for at, count in found])
    levels = [max(agreement(family, at, int(k)) for k in count.levels) for at, count in found]
    return f"{family} {best:.3f} (levels {np.mean(levels):.3f})"


def title(change: tuple[Any, ...]) -> str:
    return f"{change[0].__name__.rpartition('.')[2]}.{change[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("names", nargs="*", help="such as points.MARGIN (default: all)")
    arguments = parser.parse_args()
    datasets.use_folder(arguments.data)
    warnings.simplefilter("ignore")
    changes = [
        change for change in CHANGES if not arguments.names or title(change) in arguments.names
    ]
    for family in dict.fromkeys(family for change in changes for family in change[3]):
        print("as released:", figure(family), flush=True)
    for change in changes:
        module, name, values, families = change
        for value in values:
            with patch.object(module, name, value):
                print(f"{title(change)} = {value}:", ", ".join(map(figure, families)), flush=True)


if __name__ == "__main__":
    main()
