"""The smallest eigenpairs of a graph's Laplacians."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh


class Spectrum(NamedTuple):
    """Eigenpairs in ascending order, and what was learnt about the graph on the way."""

    eigenvalues: np.ndarray
    eigenvectors: np.ndarray
    degrees: np.ndarray
    components: np.ndarray
    n_components: int


def laplacian_spectrum(
    W: Any,
    n_pairs: int,
    *,
    laplacian: str = "symmetric",
    masses: np.ndarray | None = None,
    tolerance: float | None = None,
) -> Spectrum:
    """Return the `n_pairs` smallest eigenpairs of a Laplacian of W."""
    W = sparse.csr_array(W, dtype=np.float64, copy=True)
    W.eliminate_zeros()
    n = W.shape[0]
    n_pairs = min(n_pairs, n)
    degrees = W.sum(axis=1)
    masses = np.ones(n) if masses is None else masses
    metric = masses if laplacian == "unnormalized" else np.where(degrees > 0, degrees, 1.0)
    count, components = connected_components(W, directed=False)
    ranks = np.argsort(np.argsort(-np.bincount(components, masses), kind="stable"))
    components = ranks[components]
    pairs = []
    for component in range(min(count, n_pairs)):
        nodes = np.flatnonzero(components == component)
        pairs.append((0.0, nodes, np.full(len(nodes), metric[nodes].sum() ** -0.5)))
        wanted = min(n_pairs - count + 1, len(nodes))
        if wanted > 1:
            scale = sparse.diags_array(metric[nodes] ** -0.5)
            L = scale @ (sparse.diags_array(degrees[nodes]) - W[nodes][:, nodes]) @ scale
            if len(nodes) <= max(600, 5 * wanted):
                values, vectors = linalg.eigh(L.toarray(), subset_by_index=(0, wanted - 1))
            else:
                start = np.random.default_rng(0).random(len(nodes))
                values, vectors = eigsh(L.tocsc(), wanted, sigma=-1e-6, v0=start, tol=1e-6)
            pairs += [
                (max(values[j], 1e-300), nodes, scale @ vectors[:, j]) for j in range(1, wanted)
            ]
    pairs = sorted(pairs, key=lambda pair: pair[0])[:n_pairs]
    vectors = np.zeros((n, n_pairs))
    for column, (_, nodes, vector) in enumerate(pairs):
        vectors[nodes, column] = vector * np.sign(vector[np.abs(vector).argmax()])
    if laplacian == "symmetric":
        vectors *= np.sqrt(metric / masses)[:, None]
    return Spectrum(np.array([pair[0] for pair in pairs]), vectors, degrees, components, count)
