"""Use an installed skclust as people do, and fail if anything compiles."""

import pkgutil
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_clusterer
from sklearn.datasets import load_sample_image, make_blobs
from sklearn.utils.validation import has_fit_parameter

import skclust
from skclust._core import processor
from skclust._core.compilation import KERNELS

FORMS = {
    "float64": np.asarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (X * 9).astype(int),
    "frame": pd.DataFrame,
    "sparse": lambda X: sparse.csr_matrix(X * (X > 15)),
    "sparse float32": lambda X: sparse.csr_array(X * (X > 15), dtype=np.float32),
}
SHAPES = [(40, 2), (2000, 1), (2000, 2), (2000, 20), (2000, 200)]
LARGE_SHAPES = [(30_000, 2), (12_000, 12)]
OPTIONS = [{}, {"metric": "cosine"}, {"n_clusters": "auto", "max_clusters": 8}]
METHODS = ["predict", "transform", "score_samples", "confidence"]
DENSE_METHODS = ["predict_proba", "predict_interval"]
ESTIMATORS = [getattr(skclust, name) for name in skclust.__all__ if name[0].isupper()]


def use(model, X, y, weights=None):
    model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    model.score(X[:500], y[:500])
    for name in METHODS if sparse.issparse(X) else METHODS + DENSE_METHODS:
        if hasattr(model, name):
            getattr(model, name)(X[:500] * 1.01)
            getattr(model, name)(X[:1])
    for name in {"summary", "stationary_point"} & set(dir(model)):
        getattr(model, name)()


def tour():
    """Do one thing at a time, and yield its name."""
    for shape, form in product(SHAPES + LARGE_SHAPES, FORMS):
        X, y = make_blobs(*shape, cluster_std=2, center_box=(10, 30), random_state=0)
        X, is_plain = FORMS[form](X), form in ("integers", "frame") or shape in LARGE_SHAPES
        for kind, options in product(ESTIMATORS, OPTIONS[:1] if is_plain else OPTIONS):
            model = kind()
            if not is_clusterer(model) and (shape[1] > 20 or "sparse" in form):
                continue
            if options.keys() <= model.get_params().keys() and not (options and shape[1] == 1):
                use(model.set_params(**options), X, y)
                if has_fit_parameter(model, "sample_weight") and not (options or is_plain):
                    use(model, X, y, np.linspace(1, 3, len(y)))
                yield f"{model} on {shape}, {form}"
    for shape, form in product([(200_000, 3), (20_000, 100)], FORMS):
        X = FORMS[form](make_blobs(*shape, centers=30, center_box=(10, 30), random_state=0)[0])
        for n_clusters in 2, 100:
            skclust.LloydKMeans(n_clusters, max_iter=5).fit(X)
            yield f"{n_clusters} means of {shape}, {form}"
        stream = skclust.LloydKMeans(10)
        for start in range(0, 20_000, 1000):
            stream.partial_fit(X[start : start + 1000])
        yield f"a stream of {shape}, {form}"
    photograph = load_sample_image("china.jpg")
    for pixels in photograph, photograph[::2, ::2, 0] / 255:
        skclust.segment_image(pixels, 5)
        yield f"an image of shape {pixels.shape}"


def compiled():
    return {
        f"{kernel.__name__}{types}" for kernel in KERNELS for types in kernel.stats.cache_misses
    }


def main():
    if processor.BUILT_LEVEL is None:
        sys.exit(f"{skclust.__file__} has no built kernels for this machine.")
    for module in pkgutil.walk_packages(skclust.__path__, "skclust."):
        with suppress(ModuleNotFoundError):  # Dask and Matplotlib are optional.
            import_module(module.name)
    folder = processor.BUILT_KERNELS / processor.BUILT_LEVEL.folder
    built = {path.name.partition("-")[0] for path in folder.iterdir()}
    faults = [f"no job reaches {each.py_func}" for each in KERNELS if each.__name__ not in built]

    warnings.simplefilter("ignore")
    known = set()
    for step in tour():
        faults += [f"{step} compiled {kernel}" for kernel in compiled() - known]
        known = compiled()
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
