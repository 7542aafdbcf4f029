"""Everyday use: a data frame in a Pipeline, searches for k and sigma, and a race with KMeans."""

import time
import timeit
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skclust import LloydKMeans, SpectralMoons, plot
from skclust.metrics import clustering_accuracy, silhouette_scorer

rng = np.random.default_rng(0)
folds = KFold(3, shuffle=True, random_state=0)

print("# Choosing k for a data frame")
# Four kinds of made-up customer, with columns in unlike units and some ages missing.
kind = np.repeat(range(4), 150)
customers = pd.DataFrame(
    {
        "age": rng.normal(np.take([25, 32, 55, 66], kind), 4),
        "income": rng.normal(np.take([25_000, 75_000, 90_000, 35_000], kind), 7000),
        "channel": np.take(["app", "web", "web", "shop"], kind),
    }
)
customers.loc[::50, "age"] = np.nan
prepare = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "income"]),
    (OneHotEncoder(handle_unknown="ignore"), ["channel"]),
)
pipeline = Pipeline([("prepare", prepare), ("cluster", LloydKMeans(n_init=3, random_state=0))])
counts = range(2, 8)
k_search = GridSearchCV(
    pipeline, {"cluster__n_clusters": counts}, scoring=silhouette_scorer, cv=folds
).fit(customers)
labels = k_search.predict(customers)
summary = {"age": "mean", "income": "mean", "channel": lambda values: values.mode()[0]}
print(k_search.best_params_, customers.groupby(labels).agg(summary).round(), sep="\n")

_, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained", num="everyday_k")
axes[0].plot(counts, k_search.cv_results_["mean_test_score"], "o-", color=plot.COLORS[0])
axes[0].set(title="The search", xlabel="n_clusters", ylabel="silhouette on held-out rows")
complete = customers.dropna()
plot.clusters(complete, k_search.predict(complete), ax=axes[1]).set_title("The clusters")

print("\n# Choosing sigma")
warnings.filterwarnings("ignore", ".*connected components")  # The narrowest width is too narrow.
X, y = make_moons(450, noise=0.08, shuffle=False, random_state=0)  # Sorted by class.
model, grid = SpectralMoons(random_state=0), {"sigma": np.logspace(-2, 1, 10)}
searches = {
    "Without labels: the graph score": GridSearchCV(model, grid, cv=folds).fit(X),
    "With labels: adjusted Rand index": GridSearchCV(
        model, grid, cv=folds, scoring="adjusted_rand_score"
    ).fit(X, y),
}
_, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained", num="everyday_sigma")
for (title, search), ax in zip(searches.items(), axes):
    print(f"{title:33} sigma {search.best_params_['sigma']:.3g}", end="   ")
    print(f"accuracy {clustering_accuracy(y, search.predict(X)):.1%}")
    plot.sigma_search(search, ax=ax).set_title(title)


def milliseconds(model, rows):
    time.sleep(0.2)  # The other library's threads keep spinning for a while after their work.
    model.fit(rows)  # The first fit loads or compiles code.
    return 1000 * min(timeit.repeat(lambda: model.fit(rows), number=1, repeat=3))


print("\n# The race: 20 iterations from the same start")
print("   rows  features    k   KMeans ms  LloydKMeans ms   ratio  same inertia")
race = []
for n, d, k in [(1000, 4, 8), (200_000, 3, 16), (50_000, 16, 32), (10_000, 128, 64)]:
    rows, _ = make_blobs(n, d, centers=k, cluster_std=15, random_state=0)  # They overlap.
    theirs, ours = (one(k, init=rows[:k], max_iter=20, tol=0) for one in (KMeans, LloydKMeans))
    slow, fast = milliseconds(theirs, rows), milliseconds(ours, rows)
    race.append(np.isclose(ours.inertia_, theirs.inertia_, rtol=1e-9))
    print(f"{n:7} {d:9} {k:4} {slow:11.1f} {fast:15.1f} {slow / fast:7.1f}  {race[-1]}")
plt.show()
