"""Cluster two moons, or your own points, on the 2nd and 3rd eigenvectors of a Laplacian."""

import argparse
import warnings

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_moons
from two_moons_files import read_labels, read_points

from skclust import LloydKMeans, SpectralMoons, plot
from skclust.metrics import clustering_accuracy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("points", nargs="?", help="a .csv or .mat file with two coordinates a point")
parser.add_argument("labels", nargs="?", help="a .csv or .mat file with one label a point")
parser.add_argument("--delimiter", help="between a .csv file's values, if not , ; or a tab")
parser.add_argument("--header-lines", type=int, help="lines to skip at the top of each .csv file")
parser.add_argument("--points-variable", help="the points' name in a .mat file")
parser.add_argument("--labels-variable", help="the labels' name in a .mat file")
options = parser.parse_args()

X, y = make_moons(400, noise=0.08, random_state=0)
layout = {"delimiter": options.delimiter, "header_lines": options.header_lines}
try:
    if options.points:
        X, y = read_points(options.points, variable=options.points_variable, **layout), None
    if options.labels:
        y = read_labels(options.labels, len(X), variable=options.labels_variable, **layout)
except ValueError as error:
    parser.exit(2, f"{error}\n")
spread = np.sqrt(X.var(axis=0).sum())
warnings.filterwarnings("ignore", ".*connected components")  # Narrow widths are tried on purpose.


def textbook(sigma):
    return SpectralMoons(
        sigma=sigma, laplacian="unnormalized", n_components=2, drop_first=True, random_state=0
    )


def weights(points, sigma):
    return squareform(np.exp(-pdist(points, "sqeuclidean") / (2 * sigma**2)))


def accuracy(labels):
    return np.nan if y is None else clustering_accuracy(y, labels)


def percent(share):
    return "-" if np.isnan(share) else f"{share:.1%}"


print("# The Laplacian")
print(f"{len(X)} points, {'without' if y is None else 'with'} labels, spread {spread:.4g}")
few = X[:: len(X) // 200 + 1]  # Few enough to draw every edge.
W = weights(few, spread / 10)
L = np.diag(W.sum(axis=1)) - W
agrees = np.allclose(L, textbook(spread / 10).fit(few).laplacian_matrix_)
print(f"D - W of {len(few)} of them equals laplacian_matrix_: {agrees}")

print("\n# Connectivity")
print("    sigma  components  lambda_2 / n")
for sigma in spread * np.logspace(-4, 2, 7):
    model = textbook(sigma).fit(X)
    print(f"{sigma:9.3g} {model.n_connected_components_:11} {model.eigenvalues_[1] / len(X):13.6f}")

_, axes = plt.subplots(1, 3, figsize=(11, 2.9), layout="constrained", num="two_moons_graphs")
for sigma, ax in zip(spread * np.array([0.03, 0.12, 2]), axes):
    pairs = np.argwhere(np.triu(weights(few, sigma) > 0.01))
    width = np.clip(
        300 / max(len(pairs), 1), 0.2, 2.5
    )  # Few edges are short ones, and hard to see.
    ax.add_collection(LineCollection(few[pairs], color=plot.COLORS[1], lw=width, zorder=0))
    ax.scatter(*few.T, s=4, color="black")
    ax.set(title=f"sigma = {sigma:.2g}: {len(pairs):,} edges", xlabel="feature 0")
axes[0].set_ylabel("feature 1")

print("\n# k-means on the embedding, from 10 starts")
print("    sigma  graph score  accuracy of: worst start  best start   labels_")
trials = []
for sigma in spread * np.geomspace(0.02, 2, 11):
    model = textbook(sigma).set_params(n_init=10).fit(X)
    starts = [LloydKMeans(2, init="random", n_init=1, random_state=seed) for seed in range(10)]
    found = [accuracy(start.fit_predict(model.embedding_)) for start in starts]
    score, kept = model.score(X), accuracy(model.labels_)
    print(f"{sigma:9.3g} {score:12.3g} {percent(min(found)):>25}", end="")
    print(f"{percent(max(found)):>12} {percent(kept):>9}")
    trials.append((np.nan_to_num(kept), round(score, 9), sigma, model))

print("\n# The best labels")
best = max(trials)[-1]  # By accuracy if there are labels, then by score, then the widest.
plain = LloydKMeans(2, n_init=10, random_state=0).fit(X)
for name, model in ((f"spectral, sigma = {best.sigma_:.3g}", best), ("plain k-means", plain)):
    print(f"{name:26} sizes {np.bincount(model.labels_)}", end="   ")
    print(f"accuracy {percent(accuracy(model.labels_))}")

_, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained", num="two_moons_labels")
plot.clusters(X, best.labels_, ax=axes[0]).set_title(f"Spectral, sigma = {best.sigma_:.3g}")
plot.embedding(best, ax=axes[1]).set(title="Its embedding", aspect="equal", adjustable="datalim")
plot.clusters(X, plain.labels_, centers=plain.cluster_centers_, ax=axes[2]).set_title("k-means")
plt.show()
