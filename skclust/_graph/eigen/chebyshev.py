"""Chebyshev-filtered subspace iteration, for many eigenvectors of a well-connected graph.

Zhou, Saad, Tiago and Chelikowsky (2006), "Self-consistent-field calculations using
Chebyshev-filtered subspace iteration". A polynomial of the Laplacian damps all but the smallest
eigenvalues, so the block is orthogonalised once for many products, and not at each as in LOBPCG.
"""

import math
from operator import add

import numpy as np
from scipy import linalg

from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.memory import aligned_zeros
from skclust._core.threads import map_chunks, reduce_chunks
from skclust._graph.adjacency import Graph
from skclust._graph.eigen.dense import Eigenpairs, from_symmetric

# The block is float32, which halves the time. An eigenvalue's error is the square of its vector's,
# so a last step in float64 still reaches this.
LEAST_TOLERANCE = 1e-10
_LANES = 16
# One filter magnifies by at most the exponential of this. More makes the block too dependent.
_LOG_GAIN = 6.5
_ROUNDING = 3e-8  # Of an eigenvalue in float32. Those that it spoils are found again in float64.
_NOISE, _MOST_NOISE = 1e-14, 5e-14  # Rounding leaves a squared residual between these.
_FILTERS_AHEAD = 2  # Give up as soon as this many more filters would exceed the budget.
_LEAST_ENTRY = 1e-20  # Smaller ones would lead to subnormal numbers, which are slow.


def chebyshev_eigenpairs(
    graph: Graph, width: int, tolerances: np.ndarray, max_products: float
) -> Eigenpairs | None:
    """Return the smallest eigenpairs, or None if they need more products with the Laplacian."""
    # The symmetric Laplacian, scaled so that its spectrum lies between 0 and 2.
    unit, roots = np.max(graph.links / graph.masses), np.sqrt(graph.masses)
    entries = graph.weights / np.repeat(unit * roots, np.diff(graph.starts).astype(np.intp))
    entries /= roots[graph.neighbors]
    laplacian = graph._replace(
        weights=np.maximum(entries, _LEAST_ENTRY).astype(np.float32),
        links=(graph.links / graph.masses / unit).astype(np.float32),
    )
    vectors, images = aligned_zeros((2, graph.n_nodes, simd.round_up(width, _LANES)), np.float32)
    vectors[:] = np.random.default_rng(0).random(vectors.shape, np.float32) - 0.5
    n_wanted, cutoff = len(tolerances), 1 / 8
    while 0 < cutoff < 2:
        degree = 2 * math.ceil(_LOG_GAIN / math.acosh((2 + cutoff) / (2 - cutoff)) / 2)
        if _FILTERS_AHEAD * degree > max_products:
            return None
        max_products -= degree
        _filter(laplacian, degree, cutoff, vectors, images)
        try:
            values, residuals = _rayleigh_ritz(vectors, images)
        except linalg.LinAlgError:  # The filter left fewer directions than the block has.
            return None
        # An eigenvalue is off by its squared residual over its gap to those beyond the block.
        wanted, cutoff = values[:n_wanted], values[-1]
        errors, gaps = residuals[:n_wanted], cutoff - wanted
        if np.all((errors - _MOST_NOISE) / tolerances <= np.maximum(wanted, cutoff / 100) * gaps):
            # Tiny eigenvalues need smaller errors, for which only their own vectors are filtered.
            excess = errors / np.maximum(
                tolerances * np.maximum(wanted * gaps, _LEAST_ENTRY), _NOISE
            )
            n_short = 1 + np.flatnonzero(excess > 1).max(initial=0)
            if n_short > 1:
                _filter_first(laplacian, degree, cutoff, vectors[:, :n_short], excess[1:].max())
            pairs = from_symmetric(graph, unit * wanted, vectors[:, :n_wanted])
            return _polish(graph, pairs, max(n_short, np.sum(wanted * tolerances[0] < _ROUNDING)))
    return None


def _filter_first(
    laplacian: Graph, degree: int, cutoff: float, first: np.ndarray, excess: float
) -> None:
    """Filter some vectors in place, until their squared residuals have fallen by `excess`."""
    n_nodes, count = first.shape
    vectors, images = aligned_zeros((2, n_nodes, simd.round_up(count, _LANES)), np.float32)
    vectors[:, :count] = first
    gain = math.cosh(degree * math.acosh((2 + cutoff) / (2 - cutoff)))
    for _ in range(math.ceil(math.log(excess, gain**2))):
        _filter(laplacian, degree, cutoff, vectors, images)
        vectors /= np.float32(gain)
    first[:] = vectors[:, :count]


def _polish(graph: Graph, pairs: Eigenpairs, count: int) -> Eigenpairs:
    """Repeat the Rayleigh-Ritz step for the first pairs in float64, in place."""
    Y = np.ascontiguousarray(pairs.vectors[:, :count])
    W, links, masses = graph.to_sparse(), graph.links[:, None], graph.masses[:, None]
    # One step of diffusion removes most of float32's noise, which is rough.
    Y -= (links * Y - W @ Y) / (masses * np.max(links / masses))
    images = links * Y - W @ Y
    pairs.values[:count], rotation = linalg.eigh(Y.T @ images, Y.T * graph.masses @ Y)
    pairs.vectors[:, :count] = Y @ rotation
    return pairs


def _filter(
    laplacian: Graph, degree: int, cutoff: float, vectors: np.ndarray, images: np.ndarray
) -> None:
    """Damp the eigenvalues above `cutoff` in place, and write the Laplacian times the result."""

    def step(shift: float, factor: float, memory: float, x: np.ndarray, out: np.ndarray) -> None:
        terms = np.array([shift, factor, memory], np.float32)
        cost = x.shape[1] / _LANES * (4 + len(laplacian.weights) / len(x)) / 2
        map_chunks(
            lambda a, b: _recur(laplacian, terms, x, out, a, b), len(x), cost, calls_blas=False
        )

    center, radius = 1 + cutoff / 2, 1 - cutoff / 2
    for done in range(0, degree, 2):
        step(center, (2 if done else 1) / radius, 1 if done else 0, vectors, images)
        step(center, 2 / radius, 1, images, vectors)
    step(0, 1, 0, vectors, images)


def _rayleigh_ritz(vectors: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn the block into its Ritz vectors. Return their values and squared residuals."""

    def project(start: int, stop: int) -> np.ndarray:
        rows = vectors[start:stop]
        return np.array([rows.T @ images[start:stop], rows.T @ rows], np.float64)

    def rotate(start: int, stop: int) -> np.ndarray:
        rows = vectors[start:stop] = vectors[start:stop] @ rotation
        residuals = images[start:stop] @ rotation - rows * values.astype(np.float32)
        return np.einsum("ij,ij->j", residuals, residuals)

    cost = len(vectors), vectors.shape[1] ** 2 / 30, 512
    values, rotation = linalg.eigh(*reduce_chunks(project, add, *cost), check_finite=False)
    rotation = rotation.astype(np.float32)
    return values, reduce_chunks(rotate, add, *cost)


@kernel
def _recur(
    laplacian: Graph, terms: np.ndarray, x: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """Replace some rows of `out` by ``factor (L - shift) x - memory out``."""
    starts, neighbors, entries, diagonal, _ = laplacian
    shift, factor, memory = terms[0], terms[1], terms[2]
    for node in range(start, stop):
        for column in range(0, x.shape[1], _LANES):
            total = simd.load(x, (node, column), _LANES) * (shift - diagonal[node])
            for edge in range(starts[node], starts[node + 1]):
                other = simd.load(x, (neighbors[edge], column), _LANES)
                total = simd.multiply_add(entries[edge], other, total)
            before = simd.load(out, (node, column), _LANES)
            simd.store(out, (node, column), total * -factor - before * memory)
