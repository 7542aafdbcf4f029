"""partial_fit on a stream that comes one group after another."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from skclust import LloydKMeans, plot

groups = [[0, 0], [8, 1], [3, 8], [12, 9], [17, 2], [20, 10]]
X, _ = make_blobs(3000, centers=groups, shuffle=False, random_state=0)
model = LloydKMeans(6, random_state=0)
_, axes = plt.subplots(
    1, 3, figsize=(10, 2.6), sharex=True, sharey=True, layout="constrained", num="sorted_stream"
)
for third, ax in enumerate(axes):
    seen = X[: 1000 * (third + 1)]
    for batch in np.split(seen[-1000:], 10):
        model.partial_fit(batch)
    plot.clusters(seen, model.predict(seen), centers=model.cluster_centers_, ax=ax)
    ax.set_title(f"after {len(seen):,} rows")
    ax.get_legend().remove()
    ax.label_outer()
plt.show()
