"""The smallest eigenpairs of ``L y = lambda M y`` on a connected graph."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from skclust._core.memory import check_memory
from skclust._core.vectors import round_up
from skclust._graph.adjacency import Graph
from skclust._graph.eigen_krylov import krylov_eigenpairs
from skclust._graph.eigen_lobpcg import Eigenpairs, lobpcg
from skclust._graph.multigrid import PANEL, Multigrid
from skclust._graph.multilevel import coarsen

NEARLY_EXACT = 1e-10
SPARE_DIGITS = 2 / 3  # The share of the digits that an eigenvalue gets if it is only for show.
# The relative error of the eigenvalues, by the most nodes that it applies to.
DEFAULT_TOLERANCES = {300: 0.0, 1000: NEARLY_EXACT, 20_000: 1e-5, np.inf: 1e-3}
# LAPACK is the quicker up to this many nodes, or this many for each vector of the block.
DIRECT_NODES, DIRECT_NODES_PER_VECTOR = 160, 12
COARSEST_NODES = 64
ANCHORS_PER_VECTOR = 2  # With one, a near-component was lost in 1 of 200 random trials.
COARSE_STEPS = 1  # Coarse levels only have to supply a start.
MAX_STEPS = 100  # Ten are usual. More are needed only to part nearly equal eigenvalues.
# A node this much lighter than the average counts for too little in the solvers' norm.
FAINT = 1e-6
NOISE = 1e-13  # In an entry of a unit eigenvector.
FAINT_SWEEPS = 3  # Outliers seldom hang from each other in longer chains.


class Accuracy(NamedTuple):
    """The relative error allowed in the first `n_needed` eigenvalues. None chooses by size."""

    tolerance: float | None
    n_needed: int


def connected_eigenpairs(graph: Graph, n_pairs: int, accuracy: Accuracy) -> Eigenpairs:
    """Return the `n_pairs` smallest eigenpairs after the constant one."""
    tolerance = accuracy.tolerance
    if tolerance is None:
        tolerance = next(t for most, t in DEFAULT_TOLERANCES.items() if graph.n_nodes <= most)
    n_wanted = n_pairs + 1
    n_needed = 1 + min(max(accuracy.n_needed, 0), n_pairs)
    width = round_up(max(n_wanted, n_needed + 1), PANEL)  # The last vector converges slowly.
    tolerances = np.full(n_wanted, float(tolerance))
    tolerances[n_needed:] **= SPARE_DIGITS
    pairs = _without_constant(graph, _solve(graph, width, tolerances))
    _settle_faint_nodes(graph, pairs)
    return pairs


def _solve(graph: Graph, width: int, tolerances: np.ndarray) -> Eigenpairs:
    """Use the quickest solver that suits the graph."""
    is_small = graph.n_nodes <= max(DIRECT_NODES, DIRECT_NODES_PER_VECTOR * width)
    if is_small or tolerances[0] == 0:
        return direct_eigenpairs(graph, len(tolerances))
    if 2 * len(graph.weights) > graph.n_nodes**2:
        if pairs := krylov_eigenpairs(_dense_laplacian(graph), width, tolerances):
            return _unscaled(graph, *pairs)
        # A wide kernel's later eigenvalues crowd around 1, and parting them exactly takes long.
        if width > PANEL and tolerances[0] <= NEARLY_EXACT:
            return direct_eigenpairs(graph, len(tolerances))
    return multilevel_eigenpairs(graph, width, tolerances)


def _dense_laplacian(graph: Graph) -> np.ndarray:
    """Return ``M^-1/2 L M^-1/2``, whose eigenvectors ``_unscaled`` turns into the graph's."""
    check_memory(32 * graph.n_nodes**2, "Solving a dense graph", "Ask for fewer clusters.")
    scales, laplacian = graph.masses**-0.5, graph.to_sparse().toarray()
    laplacian.flat[:: graph.n_nodes + 1] -= graph.links
    laplacian *= -scales[:, None]
    laplacian *= scales
    return laplacian


def _unscaled(graph: Graph, values: np.ndarray, vectors: np.ndarray) -> Eigenpairs:
    return Eigenpairs(np.maximum(values, 0), graph.masses[:, None] ** -0.5 * vectors)


def direct_eigenpairs(graph: Graph, n_wanted: int) -> Eigenpairs:
    """Solve the dense problem with LAPACK."""
    laplacian = _dense_laplacian(graph)
    if 4 * n_wanted < graph.n_nodes:
        # Of the drivers for a subset, this one is reliable on clusters of equal eigenvalues.
        subset = (0, n_wanted - 1)
        values, vectors = linalg.eigh(
            laplacian, subset_by_index=subset, driver="evx", check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(laplacian)
    return _unscaled(graph, values[:n_wanted], vectors[:, :n_wanted])


def multilevel_eigenpairs(graph: Graph, width: int, tolerances: np.ndarray) -> Eigenpairs:
    """Solve a contracted graph directly, then improve its vectors on each finer level."""
    n_wanted = len(tolerances)
    check_memory(
        64 * graph.n_nodes * width, f"Finding {n_wanted:,} eigenvectors", "Ask for fewer clusters."
    )
    n_anchors = ANCHORS_PER_VECTOR * width
    hierarchy = coarsen(graph, max(COARSEST_NODES, 2 * n_anchors), n_anchors)
    values, vectors = direct_eigenpairs(hierarchy.graphs[-1], hierarchy.graphs[-1].n_nodes)
    multigrid = Multigrid(hierarchy, values, vectors, width)
    pairs = Eigenpairs(values[:width], vectors[:, :width])
    for level in reversed(range(len(hierarchy.groups))):
        pairs = lobpcg(multigrid, level, pairs, tolerances, COARSE_STEPS if level else MAX_STEPS)
    return Eigenpairs(pairs.values[:n_wanted], pairs.vectors[:, :n_wanted])


def _without_constant(graph: Graph, pairs: Eigenpairs) -> Eigenpairs:
    """Take the constant vector out of the span: it mixes with those of eigenvalues near 0."""
    constant = graph.masses @ pairs.vectors
    others = np.linalg.qr(constant[:, None], mode="complete")[0][:, 1:]
    values, rotation = np.linalg.eigh(others.T * pairs.values @ others)
    return Eigenpairs(np.maximum(values, 0), pairs.vectors @ (others @ rotation))


def _settle_faint_nodes(graph: Graph, pairs: Eigenpairs) -> None:
    """Recompute very light nodes' entries from their neighbours', by the eigenvalue equation."""
    faint = np.flatnonzero(graph.masses < FAINT * graph.masses.mean())
    if not len(faint):
        return
    values, vectors = pairs
    W, links, masses = graph.to_sparse()[faint], graph.links[faint, None], graph.masses[faint, None]
    diagonals = links - masses * values
    shares = np.abs(vectors[faint]) * np.sqrt(masses)
    # Leave the entries that carry their vector, and those where the equation is ill-conditioned.
    follows = (shares**2 < FAINT) & (np.abs(diagonals) > masses / 10)
    entries = vectors[faint] = np.where(shares < NOISE, 0, vectors[faint])
    for _ in range(FAINT_SWEEPS):
        vectors[faint] = np.divide(W @ vectors, diagonals, out=entries, where=follows)
