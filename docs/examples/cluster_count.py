"""Count three families of five clusters each, and show the levels that the count offers."""

import matplotlib.pyplot as plt
import numpy as np

from skclust import NormalizedCut, plot

rng = np.random.default_rng(0)
families = rng.normal(0, 3, (3, 30))
centers = families.repeat(5, axis=0) + rng.normal(0, 0.8, (15, 30))
X = centers.repeat(40, axis=0) + rng.normal(size=(600, 30))

model = NormalizedCut("auto", random_state=0).fit(X)
print("# Levels")
print("count:", model.n_clusters_, "levels:", model.levels_)

_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained", num="cluster_count")
plot.cluster_count(model, ax=ax)
plt.show()
