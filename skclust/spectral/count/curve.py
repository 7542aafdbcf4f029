"""From the scores of a tree's levels to a score for each count, and the counts worth a look."""

from typing import NamedTuple

import numpy as np

# A higher resolution favours more clusters. The other levels are the best at these multiples.
COARSER, FINER = 0.5, (1.8, 2.4)


class Count(NamedTuple):
    """The result of a search for the number of clusters."""

    scores: np.ndarray  # for each count from 1; the first of the highest wins
    levels: np.ndarray  # ascending counts worth a look, the winner among them


class Terms(NamedTuple):
    """The parts of each level's score, from one cluster up."""

    coverage: np.ndarray
    expected: np.ndarray  # the coverage of a graph without clusters
    bonus: np.ndarray  # for a level after which further cuts cost far more

    def scores(self, resolution: float) -> np.ndarray:
        return self.coverage - resolution * self.expected + self.bonus


def known_count(count: int, max_clusters: int) -> Count:
    """Return the result for groups that need no score: each further count parts one more."""
    count = max(min(count, max_clusters), 1)
    return Count(np.arange(count) / count, np.array([count], np.intp))


def best_count(
    terms: Terms, resolution: float, counts: np.ndarray, n_groups: int, evidence: float
) -> Count:
    """Give each count the best score of the levels that have it.

    The first `n_groups` levels part separate groups, so none before that can win. With one group,
    the first level wins unless the `evidence` for clusters is above 1.
    """
    scores, first = terms.scores(resolution), max(n_groups - 1, 1)
    best = first + scores[first:].argmax()
    if n_groups > 1:
        ceiling = np.linspace(scores.min(), scores[best], first, endpoint=False)
        scores[:first] = np.minimum(scores[:first], ceiling)
    else:
        scores[0] = scores[best] + np.ptp(scores) * max(1 - evidence, -1)
    curve = np.full(counts.max(), scores.min())
    np.maximum.at(curve, counts - 1, scores)
    others = counts[_other_levels(terms, resolution)] if scores.argmax() else []
    return Count(curve, np.unique([curve.argmax() + 1, *others]).astype(np.intp))


def _other_levels(terms: Terms, resolution: float) -> list[int]:
    """A finer level must gain on the coarse one, or it only slices that level's clusters."""
    coarse, *finer = (1 + terms.scores(resolution * by)[1:].argmax() for by in (COARSER, *FINER))
    gains = terms.coverage - terms.expected
    return [coarse, *(level for level in finer if gains[level] > gains[coarse])]
