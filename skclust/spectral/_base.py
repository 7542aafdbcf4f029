"""What the two spectral estimators share: the nodes that they keep, and their warnings."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skclust._core.blocks import check_blocks
from skclust._core.estimator import Estimator
from skclust._core.parameters import check_number_or_auto, check_verbose
from skclust._core.progress import progress
from skclust._core.validation import Points
from skclust._graph.affinity import count_components
from skclust._graph.score import graph_score, scored_rows
from skclust.spectral.extension import nearest_nodes
from skclust.spectral.gaussian import GaussianFit, GaussianGraphs
from skclust.spectral.recipes import Recipe, Solution
from skclust.spectral.representatives import Representatives, resolution
from skclust.spectral.width import choose_width

# A search takes the first of equal scores. That should not be a graph in too many pieces.
_TIE_BREAK = 1e-10


class SpectralEstimator(ClusterMixin, Estimator):
    """A clusterer that answers for new rows from the labelled nodes of its graph."""

    sigma: Any
    verbose: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _solve_gaussian(self, nodes: Representatives, recipe: Recipe) -> GaussianFit:
        """Solve at the given width or search for one, and record the outcome."""
        sigma = check_number_or_auto(self.sigma, "sigma", positive=True)
        graphs = GaussianGraphs(nodes)
        with progress(check_verbose(self.verbose), type(self).__name__, "widths") as tick:
            if sigma is None:
                fitted, self.sigmas_, self.sigma_scores_ = choose_width(graphs, recipe, tick)
            else:
                fitted = graphs.solve(max(sigma, resolution(nodes)), recipe)
                tick()
                if fitted.sigma > sigma:
                    warnings.warn(
                        f"sigma={sigma:g} is finer than the spacing of the landmarks that stand "
                        f"for so many rows, and was raised to {fitted.sigma:.3g}.",
                        stacklevel=3,
                    )
        self.sigma_ = fitted.sigma
        self._keep(nodes.points, fitted.solution, recipe.n_clusters)
        count = count_components(fitted.graph.W, fitted.solution.spectrum)
        self._report_components(count, "A larger sigma connects them.")
        return fitted

    def _keep(self, nodes: Points | None, solution: Solution, n_clusters: int) -> None:
        """Record what prediction needs, and warn if there are too few clusters."""
        used, self._node_labels = np.unique(solution.labels, return_inverse=True)
        self._nodes, self._n_clusters = nodes, n_clusters
        self.eigenvalues_ = solution.spectrum.eigenvalues
        if len(used) < n_clusters:
            cause = "distinct rows" if len(solution.labels) < n_clusters else "distinct clusters"
            warnings.warn(
                f"Found only {len(used)} {cause}, fewer than n_clusters={n_clusters}.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _report_components(self, count: int, advice: str) -> None:
        self.n_connected_components_ = count
        if count > self._n_clusters:
            warnings.warn(
                f"The graph has {count} connected components, more than n_clusters="
                f"{self._n_clusters}, so some share a cluster. {advice}",
                stacklevel=4,
            )

    def _in_graph_space(self, X: Points) -> Points:
        """Return new rows as the nodes were made from the training rows."""
        return X

    def _predict(self, X: Points) -> np.ndarray:
        return self._nearest_labels(self._in_graph_space(X))

    def _nearest_labels(self, rows: Points) -> np.ndarray:
        return self._node_labels[nearest_nodes(self._nodes, rows)]

    def _score(self, X: Any) -> float:
        self._check_fitted()
        rows = self._in_graph_space(scored_rows(check_blocks(self, X, reset=False)))
        n_clusters = self._n_clusters
        score = graph_score(self._nodes, self._node_labels, rows, self._nearest_labels, n_clusters)
        return score - _TIE_BREAK * max(0, 1 - n_clusters / self.n_connected_components_)
