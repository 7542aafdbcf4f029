"""k-means on Iris: one run from a random partition, and then 50."""

from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris
from sklearn.metrics import ConfusionMatrixDisplay

from skclust import LloydKMeans, plot
from skclust.metrics import cluster_to_class, clustering_accuracy, matched_confusion_matrix

iris = load_iris(as_frame=True)
X, species = iris.data, iris.target_names[iris.target]


def run(init, seed):
    """Start once, and go on until no assignment changes."""
    return LloydKMeans(3, init=init, n_init=1, tol=0, keep_history=True, random_state=seed).fit(X)


print("# One run")
model = run("random-partition", seed=0)
first, last = model.history_[0], model.history_[-1]
print(f"{model.n_iter_} iterations, converged: {model.converged_}")
for name, state in (("initial", first), ("final", last)):
    print(f"{name:8} sizes {np.bincount(state.labels)}   objective {state.inertia:10.6f}", end="")
    print(f"   accuracy {clustering_accuracy(species, state.labels):.1%}")
for cluster, name in sorted(cluster_to_class(species, model.labels_).items()):
    print(f"cluster {cluster} -> {name}")
confusion = matched_confusion_matrix(species, model.labels_)
print(confusion, f"{confusion.trace()} of {len(X)} right", sep="\n")

_, axes = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained", num="iris_kmeans_run")
for title, state, ax in zip(("Initial", "Final"), (first, last), axes):
    plot.clusters(X, state.labels, centers=state.centers, features=(2, 3), ax=ax).set_title(title)
display = ConfusionMatrixDisplay(confusion, display_labels=iris.target_names)
display.plot(ax=axes[2], cmap="Blues", colorbar=False)
axes[2].set(title="Confusion matrix", xlabel="cluster, by its matched species", ylabel="species")

print("\n# 50 single starts")
_, grid = plt.subplots(2, 3, figsize=(12, 6), layout="constrained", num="iris_kmeans_starts")
correlations = {}
for init, axes in zip(("random-partition", "random"), grid):
    runs = [run(init, seed) for seed in range(50)]
    objectives = np.array([one.inertia_ for one in runs])
    accuracies = np.array([clustering_accuracy(species, one.labels_) for one in runs])
    correlations[init] = np.corrcoef(objectives, accuracies)[0, 1]
    outcomes = Counter(zip(objectives.round(5), accuracies))
    print(f"init={init!r}: correlation {correlations[init]:.4f}")
    for (objective, accuracy), count in sorted(outcomes.items()):
        print(f"{count:4} x   objective {objective:9.5f}   accuracy {accuracy:.1%}")

    axes[0].hist(accuracies, bins=np.linspace(0.45, 0.95, 26), color=plot.COLORS[0])
    axes[0].set(title=f"init={init!r}", xlabel="accuracy", ylabel="runs")
    axes[1].hist(objectives, bins=np.linspace(75, 150, 26), color=plot.COLORS[0])
    axes[1].set(title=f"init={init!r}", xlabel="objective", ylabel="runs")
    areas = [20 * count for count in outcomes.values()]
    axes[2].scatter(*zip(*outcomes), s=areas, color=plot.COLORS[0], alpha=0.6)
    axes[2].set(title=f"correlation {correlations[init]:.3f}", xlabel="objective")
    axes[2].set(xlim=(70, 150), ylim=(0.45, 1), ylabel="accuracy")

true_objective = ((X - X.groupby(species).transform("mean")) ** 2).to_numpy().sum()
print(f"the species themselves: objective {true_objective:.6f}")
plt.show()
