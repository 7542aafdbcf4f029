"""k-means, hard and soft."""
