"""From the scores of a tree's levels to a score for each count, and the counts worth a look."""

from typing import NamedTuple

import numpy as np

MOST_LEVELS = 4
PLATEAU = 0.9  # A level with this fraction of the largest lead over chance is as plausible.


class Count(NamedTuple):
    """The result of a search for the number of clusters."""

    scores: np.ndarray  # for each count from 1; the first of the highest wins
    levels: np.ndarray  # ascending counts worth a look, the winner among them


class Rating(NamedTuple):
    """A score for each level of a tree, from one cluster up, and the runners-up in order."""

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

    def best_level(multiple: float, first: int = 1) -> int:
        first = min(first, len(coverage) - 1)
        return first + int(scores(multiple)[first:].argmax())

    coarse, fine = best_level(resolution / 2), best_level(1)
    finest = best_level(resolution * 2, int(np.sqrt(2) * (fine + 1)))
    gains = coverage - expected
    least = max(gains[coarse], PLATEAU * gains[fine])
    finer = [level for level in (fine, finest) if gains[level] > least]
    return Rating(scores(resolution), [*finer, coarse])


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
    levels = [int(curve.argmax()) + 1]
    for count in counts[rating.others if scores.argmax() else []]:
        if 1 < count < counts.max() and count not in levels:  # A peak at the end may be none.
            levels.append(count)
    return Count(curve, np.sort(np.array(levels[:MOST_LEVELS], np.intp)))
