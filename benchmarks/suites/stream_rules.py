"""partial_fit on sorted streams, with each constant of its summary and its search changed."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

from benchmarks.case import Case, Quality
from benchmarks.suites.streams import INPUTS, Stream, load, one_pass, relative_inertia
from skclust import LloydKMeans

CHANGES = {
    "no more places for narrow rows": ("summary._NARROW_PER_CLUSTER", 0),
    "twice the places": ("summary._PER_CLUSTER", 8),
    "open three times as often": ("summary._OPENING_COST", 1),
    "rows stay in their cluster": ("summary._MISFIT", float("inf")),
    "no swaps": ("regroup._MAX_FAILURES", 0),
    "more swaps": ("regroup._MAX_FAILURES", 5),
    "search on growth alone": ("follow._CHANGE", float("inf")),
    "search every batch": ("follow._GROWTH", 1),
}


def pass_with(constant: str, value: float, stream: Stream) -> Any:
    with patch(f"skclust.kmeans.stream.{constant}", value):
        return one_pass(LloydKMeans, stream)


def cases() -> Iterator[Case]:
    for name, (_, k) in INPUTS.items():
        yield Case(
            "partial_fit, sorted by class: each rule",
            f"{name}, k={k}",
            partial(load, name, True),
            partial(one_pass, LloydKMeans),
            beside={title: partial(pass_with, *change) for title, change in CHANGES.items()},
            quality=Quality("inertia over a full fit's", relative_inertia),
        )
