"""k-means with limits on the sizes of the clusters."""
