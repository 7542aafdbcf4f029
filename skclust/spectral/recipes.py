"""What the user asked for, and the recipe that suits it and the data."""

from typing import NamedTuple


class Options(NamedTuple):
    """An estimator's parameters, checked."""

    n_clusters: int  # The largest to try, if the count is to be found.
    finds_count: bool
    min_mass: float | None  # 0 sets no limit. None stands for "auto", here and below.
    sigma: float | None
    n_init: int
    seed: int  # One for a whole fit, so that each graph of a search meets the same draws.
    is_gaussian: bool = True
    n_neighbors: int | None = None
    method: str = "auto"  # Or "cut", "diffusion", or "kmeans" on the eigenvectors.
    refine: bool = True
    laplacian: str | None = None
    first_column: int = 0
    n_columns: int | None = None  # None stands for one a cluster.


class Recipe(NamedTuple):
    """All that depends on the kind of data."""

    methods: tuple[str, ...]  # The ways to candidate labellings.
    laplacian: str = "random_walk"
    is_low_dimensional: bool = False  # Weights follow the density, and the nearest row predicts.


LOW_DIMENSIONAL = Recipe(("cut",), is_low_dimensional=True)
HIGH_DIMENSIONAL = Recipe(("cut", "diffusion"))
NETWORK = Recipe(("cut", "diffusion"))
TEXTBOOK = Recipe(("kmeans",), "symmetric", is_low_dimensional=True)


def is_textbook(options: Options) -> bool:
    """Say whether the user named a part of the textbook method, and so wants it as published."""
    return bool(options.laplacian or options.n_columns or options.first_column)


def needs_dimension(options: Options) -> bool:
    """Say whether the recipe depends on the rows."""
    return options.method != "cut" and not is_textbook(options)


def points_recipe(options: Options, is_low_dimensional: bool) -> Recipe:
    """Return the recipe for rows."""
    if not is_low_dimensional and needs_dimension(options):
        return _as_asked(HIGH_DIMENSIONAL, options)
    if options.method == "kmeans":
        return TEXTBOOK._replace(laplacian=options.laplacian or TEXTBOOK.laplacian)
    return _as_asked(LOW_DIMENSIONAL, options)


def network_recipe(options: Options) -> Recipe:
    """Return the recipe for a graph that the user built."""
    return _as_asked(NETWORK, options)


def _as_asked(recipe: Recipe, options: Options) -> Recipe:
    is_named = options.method in ("cut", "diffusion")
    return recipe._replace(methods=(options.method,)) if is_named else recipe
