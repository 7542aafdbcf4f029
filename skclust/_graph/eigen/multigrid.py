"""Products with a Laplacian, and a multigrid cycle that roughly inverts it, on blocks of vectors.

The cycle is Gauss-Seidel smoothing on plain aggregates with over-correction, as in Braess (1995),
"Towards algebraic multigrid for elliptic problems of second order". A block has one row for
each node, so that an edge costs one SIMD operation for eight vectors.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_empty
from skclust._core.threads import map_chunks, map_tasks
from skclust._graph.adjacency import Graph
from skclust._graph.eigen.coarsening import Hierarchy

PANEL = 8  # Blocks are a multiple of this wide: one cache line of float64.
# A step function has more energy than the smooth one it stands for, so corrections fall short.
# Below 2 the cycle stays positive definite.
OVERCORRECTION = 1.7
# A level is visited twice where that costs at most this fraction of the level above.
SECOND_VISIT_COST = 0.7
BAND_WORK = 600_000  # The fewest edges times vectors that are worth a task.


class Multigrid:
    """Approximate solutions of ``(L + shift M) x = b`` on any level of a hierarchy."""

    def __init__(self, hierarchy: Hierarchy, values: np.ndarray, vectors: np.ndarray, width: int):
        """Take all eigenpairs of the coarsest graph, which solve it at any shift."""
        self.graphs, self.groups = hierarchy
        self.values, self.vectors = values, vectors
        self.sources, self.solutions, self.residuals = (
            [aligned_empty((graph.n_nodes, width), float) for graph in self.graphs]
            for _ in range(3)
        )
        self.bands = [_bands(graph, width) for graph in self.graphs]

    def solve(self, level: int, shift: float) -> np.ndarray:
        """Return the solution for ``sources[level]``, in a buffer that the next call reuses."""
        source, solution = self.sources[level], self.solutions[level]
        if level == len(self.groups):
            amounts = self.vectors.T @ source / (self.values + shift)[:, None]
            return np.matmul(self.vectors, amounts, out=solution)
        self._map_nodes(lambda start, stop: solution[start:stop].fill(0), level)
        self._cycle(level, shift)
        return solution

    def _cycle(self, level: int, shift: float) -> None:
        """Smooth, correct from the next level, and smooth again."""
        graph, groups = self.graphs[level], self.groups[level]
        source, solution = self.sources[level], self.solutions[level]
        self._smooth(level, shift, False)
        residual = self.residuals[level]
        self._map_nodes(_residual, level, graph, shift, source, solution, residual)
        self.sources[level + 1].fill(0)
        _restrict(residual, groups, self.sources[level + 1])
        correction, factor = self.solve(level + 1, shift), OVERCORRECTION
        if level + 1 < len(self.groups):
            if 2 * _cost(self.graphs[level + 1]) < SECOND_VISIT_COST * _cost(graph):
                self._cycle(level + 1, shift)
            else:
                factor = 1.0  # Without a second visit, the levels' factors would multiply.
        self._map_nodes(_add_correction, level, correction, groups, factor, solution)
        self._smooth(level, shift, True)

    def _smooth(self, level: int, shift: float, backward: bool) -> None:
        """Make one Gauss-Seidel sweep: over the even bands at once, and then over the odd ones."""
        arguments = self.graphs[level], shift, self.sources[level], self.solutions[level], backward
        if len(self.bands[level]) == 1:  # Small levels are visited too often to go by the pool.
            return _relax(*arguments, *self.bands[level][0])
        for first in (1, 0) if backward else (0, 1):
            bands = self.bands[level][first::2]
            map_tasks(lambda band: _relax(*arguments, *band), bands, calls_blas=False)

    def _map_nodes(self, function: Any, level: int, *arguments: Any) -> None:
        n_nodes, width = self.sources[level].shape
        if len(self.bands[level]) == 1:
            return function(*arguments, 0, n_nodes)
        cost = _cost(self.graphs[level]) / n_nodes * width / 8
        map_chunks(lambda a, b: function(*arguments, a, b), n_nodes, cost, calls_blas=False)


def _bands(graph: Graph, width: int) -> list[tuple[int, int]]:
    """Cut the nodes into runs that have edges only to the runs beside them."""
    n_least = 1 + BAND_WORK * graph.n_nodes // (_cost(graph) * width)
    stops = [0, min(n_least, graph.n_nodes)]
    while stops[-1] < graph.n_nodes:
        farthest = int(graph.neighbors[graph.starts[stops[-2]] : graph.starts[stops[-1]]].max())
        stops.append(min(max(farthest + 1, stops[-1] + n_least), graph.n_nodes))
    return list(pairwise(stops))


def _cost(graph: Graph) -> int:
    return len(graph.weights) + 4 * graph.n_nodes


@subkernel
def neighbor_sum(graph: Graph, node: int, block: np.ndarray, column: int) -> Any:
    """Return one panel of row `node` of ``W @ block``."""
    starts, neighbors, weights, _, _ = graph
    even = odd = simd.splat(0.0, PANEL)  # Two sums hide the latency of the additions.
    edge, stop = np.int64(starts[node]), np.int64(starts[node + 1])
    while edge + 1 < stop:
        first, second = np.uint64(edge), np.uint64(edge + 1)
        even = simd.multiply_add(
            weights[first], simd.load(block, (neighbors[first], column), PANEL), even
        )
        odd = simd.multiply_add(
            weights[second], simd.load(block, (neighbors[second], column), PANEL), odd
        )
        edge += 2
    if edge < stop:
        even = simd.multiply_add(
            weights[edge], simd.load(block, (neighbors[edge], column), PANEL), even
        )
    return even + odd


@kernel
def _relax(
    graph: Graph, shift: float, b: np.ndarray, x: np.ndarray, backward: bool, start: int, stop: int
) -> None:
    for step in range(stop - start):
        node = stop - 1 - step if backward else start + step
        inverse = 1 / (graph.links[node] + shift * graph.masses[node])
        for column in range(0, x.shape[1], PANEL):
            total = simd.load(b, (node, column), PANEL) + neighbor_sum(graph, node, x, column)
            simd.store(x, (node, column), total * inverse)


@kernel
def _residual(
    graph: Graph, shift: float, b: np.ndarray, x: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        diagonal = graph.links[node] + shift * graph.masses[node]
        for column in range(0, x.shape[1], PANEL):
            total = simd.load(b, (node, column), PANEL) + neighbor_sum(graph, node, x, column)
            simd.store(out, (node, column), total - simd.load(x, (node, column), PANEL) * diagonal)


@kernel
def _restrict(source: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(source)):
        for column in range(0, source.shape[1], PANEL):
            at = groups[node], column
            simd.store(
                sums, at, simd.load(sums, at, PANEL) + simd.load(source, (node, column), PANEL)
            )


@kernel
def _add_correction(
    coarse: np.ndarray, groups: np.ndarray, factor: float, x: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        for column in range(0, x.shape[1], PANEL):
            correction = simd.load(coarse, (groups[node], column), PANEL) * factor
            simd.store(x, (node, column), simd.load(x, (node, column), PANEL) + correction)
