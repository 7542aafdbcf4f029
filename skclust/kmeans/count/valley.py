"""Is the density lower between two centres than on both sides?

As in G-means (Hamerly and Elkan, NIPS 2003), rows are projected on the line through the centres.
Only the rows in a tube round that line count. A log-concave density, such as any Gaussian or
uniform noise in a convex region, has no valley along any tube.
"""

import math
from typing import NamedTuple

import numpy as np

from skclust._core.compilation import subkernel

# The line has the centres at 0 and 1. Its histogram runs from -1/2 to 3/2.
BINS = 64
_FIRST, _LAST, _STEP = 20, 44, 4  # A valley's ends are every eighth, from 1/8 to 7/8.
_LEAST_VALLEY = 8  # In bins.
_PEAK_WIDTHS = 16, 8, 4
BLOCK = 32  # Most rows are far from the tube, and are passed over this many at a time.


class Rules(NamedTuple):
    """What counts as a valley. ``python -m benchmarks.count_ablation`` varies each of these."""

    tube: float = 1 / 16  # The tube's squared radius is the wider cluster's, plus this of the gap.
    reach: float = 1 / 2  # A row is left out if its own centre is nearer by this of the gap.
    # Many valleys and peaks are tried. Each step away from the plainest test, which has a central
    # valley and wide windows, costs this many standard errors.
    step_cost: float = 1 / 3
    most_errors: float = 8.0  # Times a valley's relative depth: a shallow dip parts no clusters.
    doubtful: float = 1.5  # A cluster scores 0 at a valley of this many standard errors,
    certain: float = 3.5  # and 1 from this many on.
    parted: float = 3.0  # From here a merge waits until no other is left.
    plain: float = 6.5  # From here a cluster earns a bonus, so that no chance dip splits it.
    bonus: float = 0.75
    minor: float = 1 / 3  # A parted neighbour under this fraction of a cluster costs it nothing.
    price: float = 0.55  # Times the log of the count, so that of near ties the coarser wins.
    one_cluster: float = 1.1  # The score that two or more clusters have to beat.


class RowDistances(NamedTuple):
    """The rows as the test needs them. All distances and gaps are squared."""

    distances: np.ndarray  # from each centre to each row
    own: np.ndarray  # from each row to the centre of its cluster
    labels: np.ndarray
    masses: np.ndarray
    units: np.ndarray  # the mass of one observation in each row


@subkernel
def project(
    rows: RowDistances,
    a: int,
    b: int,
    gap: float,
    tube: float,
    reach: float,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` with the running mass along the tube from ``a`` to ``b``, and its variance."""
    out[:] = 0
    from_a, from_b, slack = rows.distances[a], rows.distances[b], np.float32(reach * gap)
    for start in range(0, len(from_a), BLOCK):
        n_near = 0
        for row in range(np.uintp(start), np.uintp(start + BLOCK)):
            n_near += min(from_a[row], from_b[row]) - rows.own[row] <= slack
        for row in range(start, start + BLOCK if n_near else start):
            near, far = np.float64(from_a[row]), np.float64(from_b[row])
            if min(near, far) - rows.own[row] > slack:
                continue
            if near - (gap + near - far) ** 2 / (4 * gap) > tube:
                continue
            # Leave each row out of its own mean, or noise in many features would part in two.
            if rows.labels[row] == a:
                near /= max(1 - rows.units[row] / sizes[a], 0.1) ** 2
            elif rows.labels[row] == b:
                far /= max(1 - rows.units[row] / sizes[b], 0.1) ** 2
            place = (1 + (near - far) / (2 * gap)) * BINS / 2
            if 0 <= place < BINS:
                out[0, 1 + int(place)] += rows.masses[row]
                out[1, 1 + int(place)] += rows.masses[row] * rows.units[row]
    for at in range(BINS):
        out[0, at + 1] += out[0, at]
        out[1, at + 1] += out[1, at]


@subkernel
def deepest_valley(profile: np.ndarray, rules: Rules) -> float:
    """Return by how many standard errors the best valley lies below the lower peak beside it."""
    masses, best = profile[0], 0.0
    for narrowing, width in enumerate(_PEAK_WIDTHS):
        right = BINS - width
        for stop in range(_LAST, _FIRST + _LEAST_VALLEY - 1, -_STEP):
            right = _densest(masses, right, stop, stop + _STEP if stop < _LAST else right, width)
            left = 0
            for start in range(_FIRST, stop - _LEAST_VALLEY + 1, _STEP):
                last = start - width + 1
                left = _densest(masses, left, last - _STEP if start > _FIRST else 0, last, width)
                off_center = abs(start + stop - BINS) / (2 * _STEP)
                cost = rules.step_cost * (narrowing + off_center + (stop - start == _LEAST_VALLEY))
                errors = _errors(profile, left, left + width, start, stop, rules.most_errors)
                if errors - cost > best:
                    other = _errors(profile, right, right + width, start, stop, rules.most_errors)
                    best = max(best, min(errors, other) - cost)
    return best


@subkernel
def _densest(masses: np.ndarray, best: int, first: int, stop: int, width: int) -> int:
    """Return where the window with most mass starts: at ``best``, or in a range."""
    for at in range(first, stop):
        if masses[at + width] - masses[at] > masses[best + width] - masses[best]:
            best = at
    return best


@subkernel
def _errors(
    profile: np.ndarray, low: int, high: int, start: int, stop: int, most_errors: float
) -> float:
    """Compare a peak's bins with a valley's, by the likelihood ratio against a flat density."""
    peak, valley = profile[0, high] - profile[0, low], profile[0, stop] - profile[0, start]
    variance = profile[1, high] - profile[1, low] + profile[1, stop] - profile[1, start]
    total, flat = peak + valley, (high - low) / (high - low + stop - start)
    if not (peak > flat * total and variance > 0):
        return 0.0
    depth = 1 - valley * flat / ((1 - flat) * peak)
    deviance = peak * math.log(peak / (flat * total))
    if valley > 0:
        deviance += valley * math.log(valley / ((1 - flat) * total))
    return min(math.sqrt(2 * abs(deviance) * total / variance), most_errors * depth)


@subkernel
def cluster_score(errors: float, rules: Rules) -> float:
    """Return the score of a cluster whose weakest valley has this many standard errors."""
    score = min((errors - rules.doubtful) / (rules.certain - rules.doubtful), 1)
    return score + rules.bonus * (errors >= rules.plain)
