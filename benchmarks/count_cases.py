"""Made tables whose number of clusters is plain: single clouds, and separate groups."""

from collections.abc import Callable

import numpy as np
from sklearn.datasets import make_blobs

Rng = np.random.Generator
Shape = tuple[int, int]


def _mixed(rng: Rng, shape: Shape) -> np.ndarray:
    """Return standardised columns of all the other kinds."""
    kinds = rng.choice([kind for kind in CLOUDS if kind != "mixed"], shape[1])
    X = np.hstack([CLOUDS[kind](rng, (shape[0], 1)) for kind in kinds])
    return (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)


def _correlated(rng: Rng, shape: Shape) -> np.ndarray:
    return rng.normal(size=shape) + rng.normal(size=(shape[0], 1))


CLOUDS: dict[str, Callable[[Rng, Shape], np.ndarray]] = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": _correlated,
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "t(2)": lambda rng, shape: rng.standard_t(2, shape),
    "counts": lambda rng, shape: rng.poisson(2, shape).astype(float),
    "ratings": lambda rng, shape: rng.integers(1, 6, shape).astype(float),
    "coin flips": lambda rng, shape: rng.integers(2, size=shape).astype(float),
    "rare flags": lambda rng, shape: (rng.random(shape) < 0.1).astype(float),
    "rounded": lambda rng, shape: _correlated(rng, shape).round(),
    "mixed": _mixed,
}


def _survey(rng: Rng) -> np.ndarray:
    """Return independent answers: an occupation's code, a price plan and an age."""
    jobs = rng.choice(6, 4000, p=[0.04, 0.2, 0.05, 0.33, 0.3, 0.08])
    X = np.c_[jobs, rng.choice([0, 3.3, 3.9, 4.6], 4000), rng.normal(size=4000)]
    return X / X.std(axis=0)


def groups(rng: Rng, centers: np.ndarray, sizes: object, spread: float = 1) -> np.ndarray:
    """Return a Gaussian round each centre."""
    means = np.repeat(np.asarray(centers, float), sizes, axis=0)
    return means + spread * rng.normal(size=means.shape)


def _grid(side: int) -> np.ndarray:
    return 30.0 * np.argwhere(np.ones((side, side)))


def _one_hot(rng: Rng, n_rows: int, n_levels: int) -> np.ndarray:
    return np.eye(n_levels)[rng.integers(n_levels, size=n_rows)]


def _half_rounded(rng: Rng) -> np.ndarray:
    X = rng.normal(0, 3, (1000, 2))
    return np.c_[X[:, 0].round(), X[:, 1]]


def _prototypes(rng: Rng, n_features: int) -> np.ndarray:
    prototypes = np.arange(n_features) % 3 == np.arange(3)[:, None]
    return 1.0 * (prototypes.repeat(300, axis=0) ^ (rng.random((900, n_features)) < 0.03))


def _blobs(rng: Rng, *args: int, **options: float) -> np.ndarray:
    return make_blobs(*args, **options, random_state=int(rng.integers(2**31)))[0]


TWO, THREE = np.array([[0, 0], [20, 0]]), np.array([[0, 0], [20, 0], [0, 20]])

# Each table has its acceptable counts. 100 is the default limit.
TABLES: dict[str, tuple[Callable[[Rng], np.ndarray], tuple[int, ...]]] = {
    "beside 2 categories": (
        lambda r: np.c_[r.normal(size=(2000, 4)), _one_hot(r, 2000, 2)],
        (1, 2),
    ),
    "beside 6 categories": (
        lambda r: np.c_[r.normal(size=(5000, 1)), _one_hot(r, 5000, 6)],
        (1, 6),
    ),
    "flips and categories": (
        lambda r: np.c_[r.integers(2, size=(3000, 2)), _one_hot(r, 3000, 3)],
        (1, 3),
    ),
    "a survey": (_survey, (1,)),
    "one rounded column": (_half_rounded, (1,)),
    "a cloud 10 times": (lambda r: r.normal(size=(300, 2)).repeat(10, axis=0), (1,)),
    "a resampled cloud": (lambda r: r.choice(r.normal(size=(1000, 2)), 1000), (1,)),
    "two groups of ratings": (
        lambda r: groups(r, [[2] * 10, [4] * 10], 500, 0.8).round().clip(1, 5),
        (2,),
    ),
    "rounded blobs": (lambda r: groups(r, THREE, 300, 0.5).round(), (3,)),
    "rounded blobs, 1-D": (lambda r: groups(r, [[0], [20], [40]], 200, 0.5).round(), (3,)),
    "prototypes of 12 bits": (lambda r: _prototypes(r, 12), (3,)),
    "prototypes of 30 bits": (lambda r: _prototypes(r, 30), (3,)),
    "a blob and a pile": (lambda r: np.r_[groups(r, [[50] * 3], 300), np.zeros((300, 3))], (2,)),
    "blobs and a small pile": (lambda r: np.r_[groups(r, TWO, 500), np.full((20, 2), 60)], (3,)),
    "25 piles": (lambda r: r.normal(0, 100, (25, 3)).repeat(200, axis=0), (25,)),
    "11 uneven piles": (lambda r: r.normal(size=(11, 2)).repeat(r.integers(20, 500, 11), 0), (11,)),
    "3 piles on a line": (lambda r: np.repeat([[0.0], [10], [37]], 30, axis=0), (3,)),
    "15 piles and 8 outliers": (
        lambda r: r.normal(size=(23, 4)).repeat([100] * 15 + [1] * 8, axis=0),
        (15,),
    ),
    "two blocks of whole numbers": (
        lambda r: r.integers(3, size=(600, 2)) + [8.0, 0] * r.integers(2, size=(600, 1)),
        (2,),
    ),
    "3 corners": (lambda r: THREE.repeat(r.integers(30, 40, 3), axis=0) * 1.0, (3,)),
    "one-hot piles": (lambda r: _one_hot(r, 500, 5), (5,)),
    "blobs 10 times": (lambda r: groups(r, THREE, 50).repeat(10, axis=0), (3,)),
    "blobs twice, 1e-6 apart": (lambda r: groups(r, groups(r, TWO, 200), 2, 1e-6), (2,)),
    "blobs 3 times, 1e-3 apart": (lambda r: groups(r, groups(r, TWO, 200), 3, 1e-3), (2,)),
    "30 blobs of 10": (lambda r: _blobs(r, 300, 50, centers=30, cluster_std=2), (30,)),
    "3 blobs of 15": (lambda r: _blobs(r, 45, 20, centers=3), (3,)),
    "64 blobs of 20": (lambda r: groups(r, _grid(8), 20), (64,)),
    "2,000 and 40": (lambda r: groups(r, [[0, 0], [1000, 0]], [2000, 40]), (2,)),
    "3,000, 300 and 20": (lambda r: groups(r, THREE, [3000, 300, 20]), (3,)),
    "20 beside four larger": (
        lambda r: groups(
            r, [[0, 0], [9, 0], [-9, 0], [0, 9], [0, -9]], [20, 2000, 900, 300, 100], 0.7
        ),
        (5,),
    ),
    "16 squares": (lambda r: _grid(4).repeat(60, axis=0) + 5 * r.random((960, 2)), (16,)),
    "50,000 twice and 40": (lambda r: groups(r, 5 * THREE, [50_000, 50_000, 40]), (3,)),
    "400 blobs": (lambda r: groups(r, _grid(20), 25), (100,)),
}
