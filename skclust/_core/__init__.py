"""What the estimator families share."""
