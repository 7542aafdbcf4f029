"""Time b = Ax by rows and by columns, on a C-ordered and a Fortran-ordered A, beside BLAS."""

import timeit

import matplotlib.pyplot as plt
import numba
import numpy as np
from matplotlib.ticker import LogLocator
from threadpoolctl import threadpool_limits

from skclust.plot import COLORS

SIZES = [30, 100, 300, 1000, 2000, 4000]
# Interpreted loops would hide the memory's cost. Reordering a sum lets it use vector instructions.
compiled = numba.njit(fastmath={"reassoc"})


@compiled
def by_rows(A, x, b):
    for i in range(A.shape[0]):
        total = 0.0
        for j in range(A.shape[1]):
            total += A[i, j] * x[j]
        b[i] = total


@compiled
def by_columns(A, x, b):
    for i in range(A.shape[0]):
        b[i] = 0.0
    for j in range(A.shape[1]):
        factor = x[j]
        for i in range(A.shape[0]):
            b[i] += A[i, j] * factor


def nanoseconds_per_entry(multiply, A, x):
    b = np.empty(len(A))
    multiply(A, x, b)
    assert np.allclose(b, A @ x)
    calls = 1 + 1_000_000 // A.size
    seconds = min(timeit.repeat(lambda: multiply(A, x, b), number=calls, repeat=7))
    return 1e9 * seconds / (calls * A.size)


methods = {"by rows": by_rows, "by columns": by_columns, "BLAS": np.matmul}
times = {(order, name): [] for order in ("C", "Fortran") for name in methods}
rng = np.random.default_rng(0)
with threadpool_limits(1):  # The loops use one core, so BLAS gets one too.
    for n in SIZES:
        A, x = rng.random((n, n)), rng.random(n)
        matrices = {"C": A, "Fortran": A.T}  # The same memory, read the other way.
        for order, name in times:
            times[order, name].append(nanoseconds_per_entry(methods[name], matrices[order], x))

print("# Nanoseconds for each entry of A")
print(f"{'n':>20}", *(f"{n:6}" for n in SIZES))
for (order, name), row in times.items():
    print(f"{order:8} {name:11}", *(f"{time:6.2f}" for time in row))

_, axes = plt.subplots(
    1, 2, figsize=(9, 3.6), sharey=True, layout="constrained", num="memory_order"
)
for order, ax in zip(matrices, axes):
    for name, color, marker in zip(methods, COLORS, "osD"):
        ax.loglog(SIZES, times[order, name], color=color, marker=marker, label=name)
    ax.set(title=f"A in {order} order", xlabel="n")
    ax.set_xticks(SIZES, map(str, SIZES))
    ax.legend()
axes[0].yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
axes[0].set_ylabel("nanoseconds for each entry of A")
plt.show()
