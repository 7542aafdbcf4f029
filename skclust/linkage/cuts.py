"""From a dendrogram to flat clusters."""

import numpy as np

from skclust._core.compilation import kernel
from skclust._graph.separation import CLUSTER_MASS
from skclust.linkage.dendrogram import Dendrogram, log_spread, smaller_sides

# The rules of min_cluster_size="auto". ``python -m benchmarks.count_ablation`` varies each.
# A merge ranks by the rows on its smaller side, times this power of its height.
HEIGHT_POWER = 0.5
# As fractions of the mean cluster: more rows add no rank, and fewer are the last resort.
AMPLE_SIZE, LEAST_SIZE = 1 / 3, 1 / 24
# Groups of ``CLUSTER_MASS`` rows come first, however uneven, if the merges between them are higher
# than all others of such groups by this many standard deviations of the log heights.
WIDE_GAP = 2


class LeastSizeCuts:
    """Cuts that undo the highest merges whose sides both have ``min_size`` rows."""

    def __init__(self, dendrogram: Dendrogram, min_size: int, copies: np.ndarray) -> None:
        self._heights, self._n_copies = dendrogram.heights, 0
        merges: np.ndarray = np.arange(len(dendrogram.heights), dtype=np.int32)
        if min_size > 1:
            merges = np.flatnonzero(smaller_sides(dendrogram) >= min_size)
        elif len(copies):  # The merges of copies go last, whatever their heights.
            merges, self._n_copies = np.append(copies, np.delete(merges, copies)), len(copies)
        self._merges = merges
        self.most_clusters = len(merges) + 1

    def by_count(self, n_clusters: int) -> np.ndarray:
        """Return the merges to undo for this many clusters, or for as many as there can be."""
        return self._merges[max(self.most_clusters - n_clusters, 0) :]

    def by_height(self, threshold: float) -> np.ndarray:
        """Return the merges to undo at and above a height."""
        merges = self._merges[self._n_copies :]
        return merges[self._heights[merges] >= threshold]


class AutoSizeCuts:
    """Cuts that weigh a merge's height against the rows on its smaller side."""

    def __init__(self, dendrogram: Dendrogram) -> None:
        self._heights = heights = dendrogram.heights
        self.most_clusters = len(heights) + 1
        sides = smaller_sides(dendrogram)
        self._merges = np.argsort(sides, kind="stable")
        self._sides = sides[self._merges]
        # The merges of groups, from the highest down, and how many lie above each wide gap.
        self._of_groups = np.flatnonzero(sides >= CLUSTER_MASS)[::-1]
        typical = heights[len(heights) // 2] if len(heights) else 0
        tops = heights[self._of_groups]
        below = np.maximum(np.append(tops[1:], 0), typical)
        is_wide = tops / np.exp(WIDE_GAP * log_spread(heights)) > below
        self._n_above = np.append(0, 1 + np.flatnonzero(is_wide))

    def by_count(self, n_clusters: int) -> np.ndarray:
        """Return the merges to undo for this many clusters."""
        plain = self._of_groups[: self._n_above[self._n_above < n_clusters][-1]]
        if (n_more := n_clusters - 1 - len(plain)) == 0:
            return plain
        mean_size = self.most_clusters / n_clusters
        least = min(self._sides[1 - n_clusters], int(LEAST_SIZE * mean_size) + 1)
        first = self._sides.searchsorted(np.int32(least))
        merges, sizes = self._merges[first:], self._sides[first:].clip(0, AMPLE_SIZE * mean_size)
        ranked = merges[np.argsort(sizes * self._heights[merges] ** HEIGHT_POWER, kind="stable")]
        best = ranked[1 - n_clusters :]
        return np.append(best[~np.isin(best, plain)][-n_more:], plain)

    def by_height(self, threshold: float) -> np.ndarray:
        """Return the merges from a height up that leave the most clusters of an ample size."""
        is_high = self._heights[self._merges] >= threshold
        sides, counts = self._sides[is_high], np.arange(is_high.sum() + 1, 1, -1)
        is_ample = (sides * counts >= AMPLE_SIZE * self.most_clusters) & (sides > 1)
        n_high = np.count_nonzero(self._heights[self._of_groups] >= threshold)
        plain = self._of_groups[: self._n_above[self._n_above <= n_high][-1]]
        return np.union1d(self._merges[is_high][np.logical_or.accumulate(is_ample)], plain)


Cuts = LeastSizeCuts | AutoSizeCuts


def cuts_of(dendrogram: Dendrogram, min_size: int | None, copies: np.ndarray) -> Cuts:
    """Return the cuts for a size limit, or with None for ``"auto"``. ``copies`` are merges."""
    if min_size is None:
        return AutoSizeCuts(dendrogram)
    return LeastSizeCuts(dendrogram, min_size, copies)


def cut_labels(dendrogram: Dendrogram, undone: np.ndarray, is_textbook: bool) -> np.ndarray:
    """Return the rows' clusters once some merges are undone."""
    n_merges = len(dendrogram.heights)
    if is_textbook and len(undone) and undone.min() == n_merges - len(undone):
        labels = np.empty(2 * n_merges + 1, np.int32)
        _label_from_top(dendrogram.children.ravel(), np.empty(len(undone) + 1, np.intp), labels)
        return labels[: n_merges + 1].astype(np.intp)
    is_undone, labels = np.zeros(n_merges, bool), np.zeros(n_merges + 1, np.intp)
    is_undone[undone] = True
    if len(undone):
        _label_outwards(dendrogram.links, dendrogram.outwards, is_undone, labels)
    return labels


@kernel
def _label_from_top(nodes: np.ndarray, heap: np.ndarray, labels: np.ndarray) -> None:
    """Undo the highest merges, and label every node below them.

    As in AgglomerativeClustering, a cluster's number is its node's place in a heap in which, from
    the root down, children replace parents. Ours holds positions in the flattened children.
    """
    for size in range(2, len(heap) + 1):
        first = len(nodes) - 2 * (size - 1)
        at = size - 1
        while at > 2 and nodes[heap[(at - 1) // 2]] < nodes[first]:  # The parent stays on top.
            heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
        heap[at] = first
        at, below = 0, 1
        while below < size:
            below += below + 1 < size and nodes[heap[below + 1]] > nodes[heap[below]]
            if nodes[heap[below]] < nodes[first + 1]:
                break
            heap[at], at, below = heap[below], below, 2 * below + 1
        heap[at] = first + 1
    for label, position in enumerate(heap):
        labels[nodes[position]] = label
    n_merges = len(nodes) // 2
    for merge in range(n_merges - len(heap), -1, -1):
        labels[nodes[2 * merge]] = labels[nodes[2 * merge + 1]] = labels[n_merges + 1 + merge]


@kernel
def _label_outwards(
    links: np.ndarray, outwards: np.ndarray, is_undone: np.ndarray, labels: np.ndarray
) -> None:
    """Pass row 0's label along the tree, and start a new one beyond each undone merge."""
    newest = 0
    for merge in outwards:
        newest += is_undone[merge]
        labels[links[merge, 1]] = newest if is_undone[merge] else labels[links[merge, 0]]
