"""The soft-max as the minimum of a free energy, and its limit as the temperature falls."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import entropy
from sklearn.datasets import make_blobs

from skclust import LloydKMeans, SoftKMeans, plot, soft_assign

np.set_printoptions(precision=6, suppress=True, floatmode="fixed")
potentials = np.array([2.0, 1.0, 0.5])


def free_energy(shares, temperature):
    return -shares @ potentials - temperature * entropy(shares)


print("# The formula beside a numerical minimum, at T = 1")
formula = soft_assign(potentials, 1)
numerical = minimize(
    free_energy,
    x0=np.full(3, 1 / 3),
    args=(1,),
    bounds=[(0, 1)] * 3,
    constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
    tol=1e-14,
)
print(f"soft_assign {formula}   F = {free_energy(formula, 1):.6f}")
print(f"minimize    {numerical.x}   F = {numerical.fun:.6f}")
print(f"-T log Z = {-logsumexp(potentials):.6f}")

print("\n# The limit")
gap = potentials[0] - potentials[1]
print(f"{'T':>5}   {'shares':28} {'1 - best':>9} {'bound':>9}")
for T in (10, 1, 0.3, 0.1, 0.03):
    shares = soft_assign(potentials, T)
    print(f"{T:5}   {shares} {shares[1:].sum():9.2e} {2 * np.exp(-gap / T):9.2e}")
print(f"{0:5}   {soft_assign(potentials, 0)}")
print(f"a tie   {soft_assign([2, 2, 0.5], 0)}")

temperatures = np.geomspace(100, 0.01, 200)
curves = np.transpose([soft_assign(potentials, T) for T in temperatures])
_, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained", num="softmax_shares")
for curve, potential, color, dashes in zip(curves, potentials, plot.COLORS, ["-", "--", ":"]):
    ax.semilogx(temperatures, curve, dashes, color=color, lw=2, label=f"potential {potential:g}")
ax.set(xlim=(100, 0.01), xlabel="temperature T, falling", ylabel="share")
ax.legend()

print("\n# Soft k-means as the temperature falls")
start = np.array([[-2, 0], [2, 0], [0, 3.2]])
X, _ = make_blobs(450, centers=start, random_state=0)
lloyd = LloydKMeans(3, init=start, tol=0).fit(X)
_, axes = plt.subplots(
    1, 4, figsize=(12, 3.3), sharey=True, layout="constrained", num="softmax_memberships"
)
print("    T   mean largest share   farthest centre from Lloyd's")
for T, ax in zip((6, 4, 1.5, 0.001), axes):
    model = SoftKMeans(3, temperature=T, init=start, tol=1e-10).fit(X)
    memberships = model.predict_proba(X)
    distance = np.linalg.norm(model.cluster_centers_ - lloyd.cluster_centers_, axis=1).max()
    print(f"{T:5} {memberships.max(axis=1).mean():20.3f} {distance:30.4f}")
    plot.clusters(X, memberships, centers=model.cluster_centers_, ax=ax).set_title(f"T = {T}")
    ax.label_outer()
    ax.get_legend().set(loc="upper left", bbox_to_anchor=(1, 1), visible=ax is axes[-1])

print("\n# The automatic temperature, where the true one is 2")
rng, line = np.random.default_rng(0), np.linspace(-5, 5, 200)
_, axes = plt.subplots(
    1, 3, figsize=(10, 2.6), sharey=True, layout="constrained", num="softmax_posterior"
)
for mean, ax in zip((1, 1.5, 3), axes):
    rows = rng.normal([-mean, mean], size=(20_000, 2)).reshape(-1, 1)
    fitted = SoftKMeans(2, init=[[-1], [1]]).fit(rows)
    print(f"means at -{mean} and {mean}: temperature_ = {fitted.temperature_:.1f}")
    ax.hist(rows, 60, density=True, color="0.88", label="rows")
    ax.plot(
        line, fitted.predict_proba(line[:, None])[:, 1], color=plot.COLORS[0], lw=3, label="fitted"
    )
    ax.plot(line, expit(2 * mean * line), "k--", lw=1, label="true")
    ax.set(xlim=(-5, 5), xlabel="x", title=f"{2 * mean:g} standard deviations apart")
axes[0].set_ylabel("P(cluster on the right)")
axes[0].legend()
plt.show()
