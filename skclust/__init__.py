"""Fast scikit-learn estimators for clustering and quadratic regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import skclust.metrics as metrics
    import skclust.plot as plot  # noqa: F401
    from skclust._core.estimator import unpickle_estimator
    from skclust._precompile import precompile
    from skclust.image import image_graph, segment_image
    from skclust.kmeans import BalancedKMeans, LloydKMeans, SoftKMeans, soft_assign
    from skclust.linkage import SingleLinkage
    from skclust.regression import QuadraticRegressor
    from skclust.spectral import NormalizedCut, SpectralMoons

__version__ = "0.3.0"

__all__ = [
    "BalancedKMeans",
    "LloydKMeans",
    "NormalizedCut",
    "QuadraticRegressor",
    "SingleLinkage",
    "SoftKMeans",
    "SpectralMoons",
    "image_graph",
    "metrics",
    "precompile",
    "segment_image",
    "soft_assign",
    "unpickle_estimator",
]

_FAMILIES = {
    "BalancedKMeans": "kmeans",
    "LloydKMeans": "kmeans",
    "SoftKMeans": "kmeans",
    "soft_assign": "kmeans",
    "NormalizedCut": "spectral",
    "SpectralMoons": "spectral",
    "image_graph": "image",
    "segment_image": "image",
    "SingleLinkage": "linkage",
    "QuadraticRegressor": "regression",
    "precompile": "_precompile",
    "unpickle_estimator": "_core.estimator",
}


def __getattr__(name: str) -> Any:
    """Import a family on first use, so that a script starts only what it needs."""
    if name in ("metrics", "plot"):
        return import_module(f"skclust.{name}")
    if name not in _FAMILIES:
        raise AttributeError(f"module 'skclust' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"skclust.{_FAMILIES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
