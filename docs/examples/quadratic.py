"""Fit a parabola by the normal equations and by the SVD, then read a calibration backwards."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import PredictionErrorDisplay

from skclust import QuadraticRegressor, plot

np.set_printoptions(precision=6, suppress=True, floatmode="fixed", sign=" ")

print("# Four distinct points")
ranks = []
for values in ([1.0, 2.0, 3.0, 3.0], [1.0, 1.0, 2.0, 2.0]):
    with warnings.catch_warnings(record=True, action="always") as caught:
        ranks.append(QuadraticRegressor().fit(np.c_[values], [1, 2, 3, 4]).rank_)
    print(f"x = {values}, y = [1, 2, 3, 4]: rank {ranks[-1]}")
    for warning in caught:
        print("  warning:", warning.message)


def design(x):
    return np.column_stack([np.ones_like(x), x, x**2])


def by_normal_equations(A, y):
    return np.linalg.solve(A.T @ A, A.T @ y)


def by_svd(A, y):
    U, singular_values, Vt = np.linalg.svd(A, full_matrices=False)
    return Vt.T @ (U.T @ y / singular_values)


rng = np.random.default_rng(0)
x = rng.uniform(0, 5, 40)
y = 1 + 2 * x - 0.5 * x**2 + rng.normal(scale=0.3, size=len(x))

print("\n# Three ways to the same coefficients")
A, model = design(x), QuadraticRegressor().fit(x[:, None], y)
coefficients = np.r_[model.intercept_, model.coef_]
print("normal equations  ", by_normal_equations(A, y))
print("SVD               ", by_svd(A, y))
print("QuadraticRegressor", coefficients)
print("standard errors   ", np.r_[model.intercept_stderr_, model.coef_stderr_])
print("A^T (y - A c) = 0:", np.allclose(A.T @ (y - A @ coefficients), 0))

_, ax = plt.subplots(figsize=(6.5, 4), layout="constrained", num="quadratic_fit")
plot.quadratic_fit(model, x[:, None], y, ax=ax).set_xlabel("x")

print("\n# The same data, moved along x")
print("  shift   cond(A)  relative error in c2: normal equations       SVD  estimator")
for shift in (1e1, 1e2, 1e3, 1e4):
    moved = design(x + shift)
    estimate = QuadraticRegressor().fit(moved[:, [1]], y).coef_[1]
    # A shift changes c0 and c1, but not the curvature c2.
    found = np.array([by_normal_equations(moved, y)[2], by_svd(moved, y)[2], estimate])
    errors = np.abs(found / coefficients[2] - 1)
    print(f"{shift:7.0f} {np.linalg.cond(moved):9.0e}", end="")
    print(f"{errors[0]:40.0e} {errors[1]:9.0e} {errors[2]:10.0e}")

dose = np.repeat([0.0, 2, 4, 6, 8, 10], 3)[:, None]
signal = 0.5 + 2 * dose[:, 0] - 0.08 * dose[:, 0] ** 2 + rng.normal(scale=0.2, size=len(dose))
curve = QuadraticRegressor().fit(dose, signal)
readings = [3, 8, 12]
found = curve.inverse_predict(readings)

print("\n# A calibration")
print(f"noise: standard deviation {curve.noise_std_:.2f}")
print(f"lack of fit: p = {curve.lack_of_fit(dose, signal).p_value:.2f}")
for reading, estimate, (low, high) in zip(readings, *found):
    print(f"signal {reading:2}: dose {estimate:.2f}, 95% interval {low:.2f} to {high:.2f}")

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained", num="quadratic_calibration")
plot.quadratic_fit(curve, dose, signal, ax=axes[0])
axes[0].plot(found.intervals.T, [readings, readings], "k|-")
axes[0].set(xlabel="dose", ylabel="signal", title="Three readings and their intervals")
PredictionErrorDisplay.from_estimator(curve, dose, signal, ax=axes[1])
axes[1].set_title("Residuals")
plt.show()
