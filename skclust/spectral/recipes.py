"""What the user asked for, and the recipe that suits it and the data."""

from typing import NamedTuple

from skclust.spectral.labels.diffusion import NETWORK_TIME, POINTS_TIME


class Options(NamedTuple):
    """An estimator's parameters, checked."""

    n_clusters: int  # The largest to try, if the count is to be found.
    finds_count: bool
    min_size: int | None  # None stands for "auto", here and below.
    sigma: float | None
    n_init: int
    seed: int  # One for a whole fit, so that each graph of a search meets the same draws.
    method: str = "auto"  # Or "cut", "diffusion", or "kmeans" on the eigenvectors.
    is_gaussian: bool = True
    n_neighbors: int | None = None
    refine: bool = True
    laplacian: str | None = None
    first_column: int = 0
    n_columns: int | None = None  # None stands for one a cluster.


class Recipe(NamedTuple):
    """All that depends on the kind of data."""

    method: str
    is_low_dimensional: bool = False
    uses_transitions: bool = False
    laplacian: str = "random_walk"
    diffusion_time: float = POINTS_TIME


def is_textbook(options: Options) -> bool:
    """Say whether the user named a part of the textbook method."""
    return bool(options.laplacian or options.n_columns or options.first_column)


def network_recipe(options: Options) -> Recipe:
    """Return the recipe for a graph that the user built."""
    return Recipe(options.method, diffusion_time=NETWORK_TIME)


def points_recipe(options: Options, is_low_dimensional: bool) -> Recipe:
    """Return the recipe for rows."""
    if options.method == "kmeans":
        if is_low_dimensional or is_textbook(options):
            return Recipe("kmeans", True, laplacian=options.laplacian or "symmetric")
        return Recipe("auto", uses_transitions=True)
    if options.method == "cut" or (options.method == "auto" and is_low_dimensional):
        return Recipe("cut", True)
    return Recipe(options.method, is_low_dimensional)
