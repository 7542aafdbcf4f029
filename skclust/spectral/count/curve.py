"""From the scores of a tree's levels to a score for each count, and the counts worth a look."""

from typing import NamedTuple

import numpy as np


class Count(NamedTuple):
    """The result of a search for the number of clusters."""

    scores: np.ndarray  # for each count from 1; the first of the highest wins
    levels: np.ndarray  # ascending counts worth a look, the winner among them


class Rating(NamedTuple):
    """A score for each level of a tree, from one cluster up, and the levels that are runners-up."""

    scores: np.ndarray
    others: list[int]


def known_count(count: int, max_clusters: int) -> Count:
    """Return the result for groups that need no score: each further count parts one more."""
    count = max(min(count, max_clusters), 1)
    return Count(np.arange(count) / count, np.array([count], np.intp))


def rate_by_coverage(
    coverage: np.ndarray, expected: np.ndarray, resolution: float, bonus: np.ndarray
) -> Rating:
    """Score the coverage less a multiple of the expected one. A larger multiple favours more cuts.

    The runners-up are the best levels at other multiples. A finer one must gain on the coarse one,
    or it only slices that level's clusters.
    """

    def scores(multiple: float) -> np.ndarray:
        return coverage - multiple * expected + bonus

    coarse, *finer = [
        1 + int(scores(by)[1:].argmax()) for by in (resolution / 2, 1, resolution * 2)
    ]
    gains = coverage - expected
    return Rating(scores(resolution), [coarse, *(at for at in finer if gains[at] > gains[coarse])])


def best_count(rating: Rating, counts: np.ndarray, n_groups: int, evidence: float | None) -> Count:
    """Give each count the best score of the levels that have that many clusters.

    No level with fewer clusters than the `n_groups` separate groups can win. With one group, the
    first level wins unless the `evidence` for clusters is above 1, or without any by its score.
    """
    scores, first = rating.scores.copy(), max(n_groups - 1, 1)
    best = scores[first:].max()
    if n_groups > 1:
        ceiling = np.linspace(scores.min() - np.ptp(scores) / first, best, first, endpoint=False)
        scores[:first] = np.minimum(scores[:first], ceiling)
    elif evidence is not None:
        scores[0] = best + np.ptp(scores) * max(1 - evidence, -1)
    curve = np.full(counts.max(), scores.min())
    np.maximum.at(curve, counts - 1, scores)
    others = counts[rating.others if scores.argmax() else []]
    others = others[(others > 1) & (others < counts.max())]  # A peak at the end may be none.
    return Count(curve, np.union1d(others, curve.argmax() + 1).astype(np.intp))
