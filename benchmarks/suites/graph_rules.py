"""What each rule of the graph methods is worth: NormalizedCut, told k, with that rule off.

Each figure is a mean ARI, or on the networks a mean AMI. The last three kinds are generated, and
hold what the public sets lack: thin shapes, rare groups, and rows that are repeated.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import datasets
from benchmarks.case import Case
from benchmarks.datasets import Labelled
from benchmarks.suites.quality import AMI, ARI, real_sets, shape_sets
from skclust import NormalizedCut
from skclust._graph import knn_graph, neighborhoods, score
from skclust.spectral import recipes, search
from skclust.spectral.labels import candidates, diffusion, small_groups

N_DRAWS = 4  # Of each generated kind.


def _nothing(*_: Any) -> np.ndarray:
    return np.empty(0, np.intp)


def _one_part(lists: Any, _: int) -> np.ndarray:
    return np.zeros(len(lists.indices))


def _without_masses(
    weights: Any, indices: Any, _: Any, plain: Any = knn_graph.symmetric_graph
) -> Any:
    return plain(weights, indices)


# Each rule, and the name in a module that takes another value to switch it off.
RULES: dict[str, tuple[Any, str, Any]] = {
    "copies as mass": (knn_graph, "symmetric_graph", _without_masses),
    "near-copies as one node": (neighborhoods, "_clumps", lambda *_: np.zeros(1, bool)),
    "the low-dimensional recipe": (neighborhoods, "is_low_dimensional", lambda *_: False),
    "shared neighbours": (knn_graph, "OVERLAP_POWER", 0),
    "valleys": (knn_graph, "VALLEY_POWER", 0),
    "gaps": (knn_graph, "parts_between_gaps", _one_part),
    "no penalty on ordinary edges": (knn_graph, "ORDINARY_EXPONENT", 0),
    "one-way edges": (knn_graph, "one_way_factor", lambda _: 1),
    "fewer neighbours": (search, "CLEARER_BY", np.inf),
    "the cut as a candidate": (recipes, "HIGH_DIMENSIONAL", recipes.Recipe(("diffusion",))),
    "diffusion as a candidate": (recipes, "HIGH_DIMENSIONAL", recipes.Recipe(("cut",))),
    "diffusion on networks": (recipes, "NETWORK", recipes.Recipe(("cut",))),
    "several diffusion times": (diffusion, "SHORTEST_TIME", diffusion.LONGEST_TIME),
    "localized eigenvectors": (diffusion, "SMALL", 0),
    "a settled cut": (candidates, "SETTLED", -np.inf),
    "clarity": (score, "CLARITY_WEIGHT", 0),
    "small groups set aside": (small_groups, "_small_mass", lambda *_: 0.0),
    "separate groups as clusters": (small_groups, "_separate_clusters", _nothing),
    "small groups by the score": (small_groups, "_rivals", _nothing),
}


def cases() -> Iterator[Case]:
    for name, change in {"none": None, **RULES}.items():
        # The figures are the result, so nothing is timed.
        yield Case("Graph rules", f"off: {name}", _kinds, len, figures=partial(_means, change))


@cache
def _kinds() -> dict[str, list[Labelled]]:
    def drawn(make: Callable[[int], list[Labelled]]) -> list[Labelled]:
        return [data for seed in range(N_DRAWS) for data in make(seed)]

    real, small = ([load() for load in real_sets(folder).values()] for folder in ("real", "small"))
    return {
        "real": real,
        "small": small,
        "uneven": [datasets.uneven(data) for data in real + small],
        "networks": [datasets.labelled("graphs", name) for name in datasets.names_in("graphs")],
        "shapes": shape_sets(),
        "thin": drawn(datasets.thin_shapes),
        "rare": drawn(datasets.rare_groups),
        "repeats": drawn(datasets.repeated_rows),
    }


def _means(change: Any, kinds: dict[str, list[Labelled]]) -> dict[str, float]:
    def agreement(kind: str, data: Labelled) -> float:
        affinity, quality = ("precomputed", AMI) if kind == "networks" else ("auto", ARI)
        model = NormalizedCut(data.n_classes, affinity=affinity, random_state=0)
        return quality.measure(data, model.fit_predict(data.X))

    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        if change:
            stack.enter_context(patch.object(*change))
        return {k: float(np.mean([agreement(k, data) for data in kinds[k]])) for k in kinds}
