"""A tour of skclust on data that ships with scikit-learn. It writes no files."""

import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_sample_image, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from skclust import LloydKMeans, SpectralMoons
from skclust.metrics import clustering_accuracy, matched_confusion_matrix


def best_time(model, X):
    """Return the quickest of three fits, in seconds."""
    time.sleep(0.5)  # The other library's threads keep spinning for a while after their work.
    model.fit(X)  # The first fit loads or compiles code.
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.fit(X)
        times.append(time.perf_counter() - start)
    return min(times)


print("# Iris in a Pipeline", flush=True)
iris = load_iris()
# Scaling each row to length 1 compares the flowers by shape, whatever their size.
pipeline = make_pipeline(Normalizer(), LloydKMeans(3, n_init=10, random_state=0))
labels = pipeline.fit_predict(iris.data)
confusion = matched_confusion_matrix(iris.target, labels)
print("species       matched clusters")
for species, counts in zip(iris.target_names, confusion):
    print(f"{species:12}", *(f"{count:5}" for count in counts))
print(f"accuracy {clustering_accuracy(iris.target, labels):.1%}")

print("\n# Two moons: sigma from a grid search without labels", flush=True)
X, moon = make_moons(500, noise=0.07, random_state=0)
grid = {"sigma": np.geomspace(0.03, 3, 9)}
search = GridSearchCV(SpectralMoons(random_state=0), grid).fit(X)
moon_accuracy = clustering_accuracy(moon, search.predict(X))
print(f"sigma {search.best_params_['sigma']:.3g}, accuracy {moon_accuracy:.1%}")

print("\n# A photograph in 64 colours, from the same start", flush=True)
pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(float)
rng = np.random.default_rng(0)
# Whole-number centres would tie for many pixels, and rounding would then decide between them.
start = rng.choice(pixels, 64) + rng.uniform(-0.5, 0.5, (64, 3))
ours, theirs = (kind(64, init=start, max_iter=30, tol=0) for kind in (LloydKMeans, KMeans))
seconds = {model: best_time(model, pixels) for model in (ours, theirs)}
print(f"{len(pixels):,} pixels, {ours.n_iter_} iterations")
for model, taken in seconds.items():
    print(f"{type(model).__name__:12} {1000 * taken:7.1f} ms   inertia {model.inertia_:,.1f}")
print(f"LloydKMeans is {seconds[theirs] / seconds[ours]:.1f} times as fast")
