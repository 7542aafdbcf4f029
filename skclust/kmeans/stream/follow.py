"""Centres that follow the summary of a stream: one step a batch, and a search when it has changed.

The rule for when to search is our own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from skclust._core.blocks import Blocks
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.lloyd import Clustering, Descent, Settings, Step, descend, lloyd
from skclust.kmeans.refine import refine
from skclust.kmeans.restarts import best_run
from skclust.kmeans.seeding.starts import Start, draw_starts
from skclust.kmeans.stream.summary import Summary

_GROWTH = 3  # Search again once the stream's weight has grown by this factor,
_CHANGE = 0.01  # or once the mean cost has changed by this fraction.
_LEAST_GAIN = 1e-3  # A search may stop early, since later batches bring further iterations.


def follow(
    before: Summary,
    summary: Summary,
    centers: np.ndarray,
    settings: Settings,
    make_step: Callable[[Blocks, Settings, np.ndarray], Step],
    soften: Callable[[Blocks, Settings, Clustering], Clustering],
) -> tuple[Summary, Descent]:
    """Move the centres of one summary to suit the next."""
    blocks, (total, cost) = Blocks(summary.block()), summary.last_search
    if summary.total < _GROWTH * total:
        step = make_step(blocks, settings, centers)
        descent = descend(step, centers, settings._replace(max_iter=1))
        if abs(_mean_cost(summary, descent) - cost) <= _CHANGE * cost:
            return summary, descent
    settings = settings._replace(least_gain=_LEAST_GAIN)
    rng = np.random.default_rng(summary.size)
    best = refine(blocks, lloyd(blocks, centers, settings), settings, rng)
    if len(centers) == 2:  # Too few for ``refine`` to merge two and split a third.
        starts = [Start(best.centers), *draw_starts(blocks, "k-means++", 2, 3, rng, settings)]
        best = best_run(starts, partial(lloyd, blocks, settings=settings))[1]
    found = soften(blocks, settings, best._replace(inertia=best.inertia + summary.scatter)).centers
    found = _renumbered(found, centers, before)
    descent = descend(make_step(blocks, settings, found), found, settings)
    return summary._replace(last_search=(summary.total, _mean_cost(summary, descent))), descent


def _mean_cost(summary: Summary, descent: Descent) -> float:
    assert descent.statistics is not None
    return float(summary.scatter + max(descent.statistics.inertia(), 0))


def _renumbered(centers: np.ndarray, earlier: np.ndarray, summary: Summary) -> np.ndarray:
    """Order the centres so that most of a summary's weight keeps its label under ``earlier``."""
    means, overlap = summary.block().X, 1e-12 * np.eye(len(centers))
    pairs = nearest_centers(means, earlier), nearest_centers(means, centers)
    np.add.at(overlap, pairs, summary.weights[: summary.size])
    return centers[linear_sum_assignment(overlap, maximize=True)[1]]
