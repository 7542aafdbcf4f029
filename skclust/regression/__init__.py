"""Least squares on the terms up to degree two."""

from skclust.regression.estimator import QuadraticRegressor

__all__ = ["QuadraticRegressor"]
