"""Single linkage on distances that the user supplies: a dense table, or a sparse graph."""

import numpy as np
from scipy import sparse

from skclust._core.progress import Tick
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.linkage.edges import Edges, join_edges, make_edges, sorting_order
from skclust.linkage.prim import prim_on_table

_TILE = 128  # A tile and its mirror image stay in the cache while they are compared.
_ASYMMETRY = 1e-6  # Of the largest distance. float32 tables from a matrix product have about this.


def precomputed_tree(D: Points, tick: Tick) -> Edges:
    """Check the distances and return their minimum spanning tree."""
    if D.shape[0] != D.shape[1]:
        raise ValueError(f"metric='precomputed' needs a square matrix, got shape {D.shape}.")
    if sparse.issparse(D):
        _refuse_negative(D.data)
        return _graph_tree(D.tocoo())
    _check_table(D)
    return prim_on_table(D, tick)


def nearest_columns(D: Points) -> np.ndarray:
    """Return the first column of each row's least distance."""
    if not sparse.issparse(D):
        _refuse_negative(D)
        return D.argmin(axis=1)
    _refuse_negative(D.data)
    starts, counts = D.indptr[:-1], np.diff(D.indptr)
    if not counts.all():
        raise ValueError(f"Row {counts.argmin()} of the sparse X stores no distance.")
    least = np.flatnonzero(D.data == np.repeat(np.minimum.reduceat(D.data, starts), counts))
    return D.indices[least[np.searchsorted(least, starts)]]


def _refuse_negative(distances: np.ndarray) -> None:
    if distances.min(initial=0) < 0:
        raise ValueError("Negative values in data: metric='precomputed' needs distances >= 0.")


def _check_table(D: np.ndarray) -> None:
    def check_band(at: int) -> tuple[float, float]:
        """Return the largest distance and asymmetry right of the diagonal in a band of rows."""
        band, mirror = D[at : at + _TILE, at:], D[at:, at : at + _TILE]
        _refuse_negative(band)
        tiles = [slice(start, start + _TILE) for start in range(0, len(mirror), _TILE)]
        return band.max(), max(np.abs(band[:, tile] - mirror[tile].T).max() for tile in tiles)

    bands = range(0, len(D), _TILE)
    chunks = map_chunks(
        lambda a, b: [check_band(at) for at in bands[a:b]], len(bands), _TILE * len(D)
    )
    largest, asymmetry = np.concatenate(chunks).max(axis=0)
    if asymmetry > _ASYMMETRY * largest:
        raise ValueError(
            "metric='precomputed' needs a symmetric matrix, but X differs from X.T by "
            f"{asymmetry:.3g}."
        )


def _graph_tree(D: Points) -> Edges:
    """Span the stored entries, in either direction. Unconnected parts join at infinity."""
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

    edges = make_edges(D.data.astype(np.float64), D.row, D.col)
    order = sorting_order(edges)
    ranks = np.empty(len(order))  # SciPy would drop a zero length, and break ties its own way.
    ranks[order] = np.arange(1, len(order) + 1)
    ends = D.row.astype(np.int32), D.col.astype(np.int32)
    forest = minimum_spanning_tree(sparse.csr_array((ranks, ends), D.shape))
    chosen = order[forest.data.astype(np.intp) - 1]
    _, firsts = np.unique(connected_components(forest, directed=False)[1], return_index=True)
    bridges = make_edges(np.full(len(firsts) - 1, np.inf), firsts[:1], firsts[1:])
    return join_edges([Edges(edges.lengths[chosen], edges.pairs[chosen]), bridges])
