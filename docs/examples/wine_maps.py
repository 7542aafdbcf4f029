"""Draw clusters of 13 features in two ways: on a projection, and on a t-SNE map."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.manifold import TSNE
from sklearn.preprocessing import scale

from skclust import LloydKMeans, plot

wines = scale(load_wine().data)
labels = LloydKMeans(3, random_state=0).fit_predict(wines)

_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained", num="wine_maps")
plot.clusters(wines, labels, ax=left)
plot.clusters(TSNE(random_state=0).fit_transform(wines), labels, ax=right)
right.set(xlabel="t-SNE 1", ylabel="t-SNE 2")
plt.show()
