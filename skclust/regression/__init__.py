"""Least squares on the terms up to degree two."""

from skclust.regression.calibration import InversePrediction
from skclust.regression.estimator import QuadraticRegressor
from skclust.regression.lack_of_fit import LackOfFit
from skclust.regression.summary import RegressionSummary
from skclust.regression.surface import StationaryPoint

__all__ = [
    "InversePrediction",
    "LackOfFit",
    "QuadraticRegressor",
    "RegressionSummary",
    "StationaryPoint",
]
