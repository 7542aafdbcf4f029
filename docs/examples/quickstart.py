"""A tour of skclust on data that ships with scikit-learn. It writes no files."""

import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_sample_image, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from skclust import LloydKMeans, SpectralMoons
from skclust.metrics import clustering_accuracy, matched_confusion_matrix


def race(X, n_clusters, n_seeds, **options):
    """Time each library's first fit and its later ones, and return the last models."""
    print(f"{'':12}{'first fit':>12}{'later fits':>12}{'mean inertia':>16}")
    models, later = [], []
    for kind in LloydKMeans, KMeans:
        time.sleep(0.5)  # The other library's threads keep spinning for a while after their work.
        times, inertias = [], []
        for seed in range(n_seeds):
            begin = time.perf_counter()
            model = kind(n_clusters, random_state=seed, **options).fit(X)
            times.append(1000 * (time.perf_counter() - begin))
            inertias.append(model.inertia_)
        models.append(model)
        later.append(np.median(times[1:]))
        print(f"{kind.__name__:12}{times[0]:9.1f} ms{later[-1]:9.1f} ms{np.mean(inertias):16.1f}")
    print(f"In later fits, LloydKMeans is {later[1] / later[0]:.1f} times as fast", flush=True)
    return models


print("# A race on a small table: 1,797 digits of 64 pixels, with defaults")
race(load_digits().data, 10, n_seeds=20)

print("\n# Iris in a Pipeline", flush=True)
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

print("\n# A race on a photograph: 273,280 pixels in 64 colours, from the same start", flush=True)
pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(float)
rng = np.random.default_rng(0)
# Whole-number centres would tie for many pixels, and rounding would then decide between them.
start = rng.choice(pixels, 64) + rng.uniform(-0.5, 0.5, (64, 3))
ours, theirs = race(pixels, 64, n_seeds=4, init=start, max_iter=30, tol=0)
