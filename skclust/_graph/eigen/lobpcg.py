"""Locally optimal block preconditioned conjugate gradients, for ``L y = lambda M y``.

Knyazev (2001), "Toward the optimal preconditioned eigensolver", with the orthonormal basis of
Hetmaniuk and Lehoucq (2006), "Basis selection in LOBPCG".

Each step finds the best block within ``[estimates | last steps | preconditioned residuals]``.
The first two parts are kept M-orthonormal, so only the third needs products with L.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.memory import aligned_empty
from skclust._core.threads import map_chunks
from skclust._graph.adjacency import Graph
from skclust._graph.eigen.dense import Eigenpairs
from skclust._graph.eigen.multigrid import PANEL, Multigrid, neighbor_sum

# A unit direction whose new part has a smaller squared length than this is left out: it would
# magnify rounding errors by the reciprocal.
DEPENDENT = 1e-5
VANISHED = 1e-100  # A direction with a smaller squared length moves nothing, and may underflow.
# How far from orthonormal the basis starts, and may stray at the tightest and loosest tolerance.
FIRST_DRIFT, DRIFT_LIMITS = 1e-15, (1e-11, 1e-5)
# Rounding hides eigenvalues below this fraction of the largest diagonal entry of M^-1 L.
RESOLUTION = 1e-14
# The preconditioner's shift, as a fraction of the last wanted eigenvalue. Without one it would
# magnify little but the directions that are known already.
SHIFT = 0.03
CROWDED = 0.1  # Eigenvalues within this fraction of the block's last one converge slowly.
TILE_VALUES = 1 << 15  # Rows of the basis are handled in tiles that stay in the cache.


class Iterate(NamedTuple):
    """The next estimates and steps as combinations of the basis, and their products under L."""

    coefficients: np.ndarray
    stiffness: np.ndarray


def lobpcg(
    multigrid: Multigrid,
    level: int,
    coarse: Eigenpairs,
    tolerances: np.ndarray,
    max_steps: int,
) -> tuple[Eigenpairs, bool]:
    """Improve the next level's pairs, and say whether they came within relative `tolerances`."""
    graph, residuals = multigrid.graphs[level], multigrid.sources[level]
    n_wanted = len(tolerances)
    noise = RESOLUTION * np.max(graph.links / graph.masses)
    values, most_drift = coarse.values, float(np.clip(tolerances[0] / 100, *DRIFT_LIMITS))
    space = _SearchSpace(graph, coarse, multigrid.groups[level])
    for _ in range(max_steps):
        space.write_residuals(values, residuals)
        directions = multigrid.solve(level, SHIFT * abs(values[n_wanted - 1]) + noise)
        # With a preconditioner near the inverse, this is about what each value can still fall.
        errors = np.abs(space.take_directions(directions, residuals))
        before, values = values, space.extend(most_drift)
        wanted, errors = np.abs(values[:n_wanted]) + noise, errors[:n_wanted]
        # Among crowded eigenvalues it can fall further, but by no more than the residual's length.
        crowding = CROWDED * wanted / (np.abs(values[-1] - values[:n_wanted]) + noise)
        errors = np.maximum(errors, np.minimum(errors * crowding, np.sqrt(errors * wanted)))
        has_stalled = np.all((before - values)[:n_wanted] <= noise / 10)
        if converged := bool(has_stalled or np.all(errors <= tolerances * wanted + noise)):
            break
    return Eigenpairs(values, space.basis[:, : space.width]), converged


class _SearchSpace:
    """The three parts side by side. The first ``len(stiffness)`` columns, Z, are orthonormal."""

    def __init__(self, graph: Graph, coarse: Eigenpairs, groups: np.ndarray) -> None:
        self.graph, self.width = graph, len(coarse.values)
        self.basis = aligned_empty((graph.n_nodes, 3 * self.width), float)

        def start(rows: slice) -> None:
            # Copied to each member of a group, vectors keep their products under L and M.
            self.basis[rows, : self.width] = coarse.vectors[groups[rows]]
            self.basis[rows, self.width :] = 0

        self._sum_tiles(start)
        self.stiffness = np.diag(coarse.values)  # Z.T @ L @ Z
        self.drift = FIRST_DRIFT  # What quick steps would make of the error in Z.T @ M @ Z.

    def write_residuals(self, values: np.ndarray, out: np.ndarray) -> None:
        """Write ``L X - M X diag(values)`` for the estimates X."""
        self._sum_tiles(
            lambda rows: _residuals(self.graph, self.basis, values, out, rows.start, rows.stop)
        )

    def take_directions(self, directions: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Copy the new directions in, and return each one's product with its residual."""

        def of_tile(rows: slice) -> np.ndarray:
            self.basis[rows, 2 * self.width :] = directions[rows]
            return np.einsum("ij,ij->j", residuals[rows], directions[rows])

        return self._sum_tiles(of_tile)

    def extend(self, most_drift: float) -> np.ndarray:
        """Move to the best block that the new directions allow, and return its Ritz values."""
        by_laplacian, by_mass = self._inner_products()
        step = self._quick_step(by_laplacian, by_mass, most_drift)
        coefficients, self.stiffness = step or self._careful_step(by_mass)
        self._combine(coefficients, 0)
        return self.stiffness.diagonal()[: self.width].copy()

    def _quick_step(
        self, by_laplacian: np.ndarray, by_mass: np.ndarray, most_drift: float
    ) -> Iterate | None:
        """Use the directions as they are, unless lying nearly in Z they magnify its error."""
        if self.drift > most_drift:
            return None
        n_kept = len(self.stiffness)
        frame = _orthonormal_frame(by_mass, n_kept)
        if frame.shape[1] < n_kept + self.width:
            return None
        step = _rayleigh_ritz(self.stiffness, by_laplacian, frame)
        self.drift *= max(1, np.square(step.coefficients[:n_kept]).sum(axis=0).max())
        return step if self.drift <= most_drift else None

    def _careful_step(self, by_mass: np.ndarray) -> Iterate:
        """Remove the directions' parts in Z first, at the price of two more passes."""
        n_kept, first_new = len(self.stiffness), 2 * self.width
        removal = np.zeros((3 * self.width, self.width))
        removal[:n_kept], removal[first_new:] = -by_mass[:, :n_kept].T, np.eye(self.width)
        self._combine(removal, first_new)
        by_laplacian, by_mass = self._inner_products()
        frame = _orthonormal_frame(by_mass, n_kept)
        frame = frame[:, np.square(frame[:n_kept]).sum(axis=0) <= 1]  # The rest is noise.
        return _rayleigh_ritz(self.stiffness, by_laplacian, frame)

    def _inner_products(self) -> np.ndarray:
        """Return ``D.T @ L @ basis`` and ``D.T @ M @ basis`` for the new directions D."""

        def of_tile(rows: slice) -> np.ndarray:
            images = np.empty((rows.stop - rows.start, 2 * self.width))
            _apply_both(self.graph, self.basis, rows.start, images)
            return images.T @ self.basis[rows]

        return self._sum_tiles(of_tile).reshape(2, self.width, -1)

    def _combine(self, coefficients: np.ndarray, first_column: int) -> None:
        columns = slice(first_column, first_column + coefficients.shape[1])
        self._sum_tiles(
            lambda rows: np.copyto(self.basis[rows, columns], self.basis[rows] @ coefficients)
        )

    def _sum_tiles(self, function: Callable[[slice], Any]) -> Any:
        """Call the function on every tile of rows, in threads, and add up what it returns."""
        n_rows = max(TILE_VALUES // self.basis.shape[1], self.width)

        def of_chunk(start: int, stop: int) -> Any:
            parts = [
                function(slice(at, min(at + n_rows, stop))) for at in range(start, stop, n_rows)
            ]
            return sum(part for part in parts if part is not None)

        edges_per_node = len(self.graph.weights) / self.graph.n_nodes
        nanoseconds = self.width * (edges_per_node + self.width) / 20
        return sum(map_chunks(of_chunk, self.graph.n_nodes, nanoseconds, n_rows))


def _rayleigh_ritz(kept: np.ndarray, by_laplacian: np.ndarray, frame: np.ndarray) -> Iterate:
    """Return the lowest Ritz vectors within the frame, and the steps that led to them."""
    width, n_kept = len(by_laplacian), len(kept)
    stiffness = np.zeros((3 * width, 3 * width))
    stiffness[:n_kept, :n_kept] = kept
    stiffness[2 * width :], stiffness[:, 2 * width :] = by_laplacian, by_laplacian.T
    values, vectors = np.linalg.eigh(frame.T @ stiffness @ frame)
    # The steps span what the old estimates have outside the new ones.
    steps = np.linalg.qr(vectors[:width, width:].T)[0]
    chosen = np.eye(len(values), width + steps.shape[1])
    chosen[width:, width:] = steps
    return Iterate(frame @ vectors @ chosen, chosen.T * values @ chosen)


def _orthonormal_frame(by_mass: np.ndarray, n_kept: int) -> np.ndarray:
    """Return coefficients that turn the basis into Z and orthonormal new directions."""
    width = len(by_mass)
    overlap, gram = by_mass[:, :n_kept], by_mass[:, 2 * width :]
    lengths = np.sqrt(np.where(gram.diagonal() > VANISHED, gram.diagonal(), np.inf))[:, None]
    sizes, axes = np.linalg.eigh((gram - overlap @ overlap.T) / lengths / lengths.T)
    useful = sizes > DEPENDENT
    whitening = axes[:, useful] / np.sqrt(sizes[useful]) / lengths
    frame = np.eye(3 * width, n_kept + whitening.shape[1])
    frame[:, n_kept:] = 0
    frame[:n_kept, n_kept:] = -overlap.T @ whitening
    frame[2 * width :, n_kept:] = whitening
    return frame


@kernel
def _residuals(
    graph: Graph, basis: np.ndarray, values: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        for column in range(0, len(values), PANEL):
            diagonal = graph.links[node] - simd.load(values, column, PANEL) * graph.masses[node]
            own = simd.load(basis, (node, column), PANEL) * diagonal
            simd.store(out, (node, column), own - neighbor_sum(graph, node, basis, column))


@kernel
def _apply_both(graph: Graph, basis: np.ndarray, start: int, out: np.ndarray) -> None:
    """Write rows of ``[L D | M D]`` from `start` on, for the last third D of the basis."""
    width = out.shape[1] // 2
    for row in range(len(out)):
        node = start + row
        for column in range(0, width, PANEL):
            own = simd.load(basis, (node, 2 * width + column), PANEL)
            product = neighbor_sum(graph, node, basis, 2 * width + column)
            simd.store(out, (row, column), own * graph.links[node] - product)
            simd.store(out, (row, width + column), own * graph.masses[node])
