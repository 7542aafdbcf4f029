"""Every clusterer on data of several shapes, told the true number of clusters."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_circles, make_moons

from skclust import LloydKMeans, NormalizedCut, SingleLinkage, SoftKMeans, SpectralMoons, plot
from skclust.metrics import cluster_to_class, clustering_accuracy

N = 600
stripes, stripe = make_blobs(
    N, centers=[[0, -1], [0, 0], [0, 1]], cluster_std=[[1.5, 0.12]] * 3, random_state=0
)
shapes = {
    "touching blobs": make_blobs(N, centers=[[-2, 0], [2, 0], [0, 3.4]], random_state=0),
    "unequal spreads": make_blobs(
        N, centers=[[-4, 0], [0, 0], [4, 1]], cluster_std=[0.25, 1.3, 0.25], random_state=0
    ),
    "stripes": (stripes @ np.array([[1, 0.4], [-0.4, 1]]), stripe),
    "moons": make_moons(N, noise=0.1, random_state=0),
    "rings": make_circles(N, noise=0.05, factor=0.5, random_state=0),
}
models = [
    LloydKMeans(random_state=0),
    SoftKMeans(random_state=0),
    SpectralMoons(random_state=0),
    NormalizedCut(random_state=0),
    SingleLinkage(min_cluster_size="auto"),
]
names = [type(model).__name__ for model in models]

print("# Accuracy")
print(" " * 15, *(f"{name:>14}" for name in names))
_, grid = plt.subplots(
    len(shapes), len(models), figsize=(10, 8), layout="constrained", num="shapes"
)
accuracy = {}
for (shape, (X, y)), axes in zip(shapes.items(), grid):
    for name, model, ax in zip(names, models, axes):
        model.set_params(n_clusters=len(set(y))).fit(X)
        accuracy[shape, name] = clustering_accuracy(y, model.labels_)
        # Colour each cluster as its class, so that colours agree along a row.
        classes = np.array([to for _, to in sorted(cluster_to_class(y, model.labels_).items())])
        is_soft = hasattr(model, "predict_proba")
        shown = model.predict_proba(X)[:, classes.argsort()] if is_soft else classes[model.labels_]
        plot.clusters(X, shown, ax=ax).get_legend().remove()
        plt.setp(ax.collections, sizes=[7])
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    axes[0].set_ylabel(shape, size="large")
    print(f"{shape:15}", *(f"{accuracy[shape, name]:14.0%}" for name in names))
for name, ax in zip(names, grid[0]):
    ax.set_title(f'{name}\nmin_cluster_size="auto"' if name == "SingleLinkage" else name, size=10)
plt.show()
