"""Block Lanczos, for dense graphs: a wide kernel's spectrum falls off fast, and BLAS is quick.

Golub and Underwood (1977), "The block Lanczos method for computing eigenvalues".
"""

from operator import iadd

import numpy as np
from scipy.linalg import lapack

from skclust._core.threads import reduce_chunks
from skclust._graph.eigen.dense import Eigenpairs

_CHECKED_STEPS = (6, 9, 12, 16)
# An eigenvalue below this fraction of the largest is held to the error allowed at that size.
_SMALL = 1e-6
_ROUNDING = 1e-14
_FAR_OFF = 1e5  # With so many times the allowed error, the next check would fail too.
_CROWDED = 0.1  # A block of eigenvalues below this fraction of the largest would need many steps.


def lanczos_eigenpairs(matrix: np.ndarray, width: int, tolerances: np.ndarray) -> Eigenpairs | None:
    """Return a symmetric matrix's smallest eigenpairs, or None if they do not converge soon."""
    n_wanted, n_steps = len(tolerances), min(_CHECKED_STEPS[-1], len(matrix) // (2 * width))
    basis = np.empty((n_steps * width, len(matrix)))
    projected = np.zeros((len(basis), len(basis)))
    block = _orthonormal(np.random.default_rng(0).normal(size=(width, len(matrix))))
    checked = list(_CHECKED_STEPS)
    for step in range(1, n_steps + 1):
        size, new = step * width, slice((step - 1) * width, step * width)
        basis[new], image = block, _product(block, matrix)
        projected[new, :size] = image @ basis[:size].T
        outside = image - projected[new, :size] @ basis[:size]
        if step in checked:
            values, mixes = np.linalg.eigh(projected[:size, :size])
            residuals = mixes[new, :n_wanted].T @ outside
            # An eigenvalue is off by its squared residual over its gap to those beyond the block.
            allowed = tolerances * np.maximum(values[:n_wanted], _SMALL * values[-1])
            allowed *= values[width] - values[:n_wanted] + _ROUNDING * values[-1]
            excess = np.max(
                np.vecdot(residuals, residuals) / (allowed + (_ROUNDING * values[-1]) ** 2)
            )
            if excess <= 1:
                return Eigenpairs(values[:n_wanted], basis[:size].T @ mixes[:, :n_wanted])
            if values[width] < _CROWDED * values[-1]:
                break
            if excess > _FAR_OFF and step < checked[-2]:
                del checked[checked.index(step) + 1]
        # Twice, because what is left outside the basis may be mere rounding.
        block = _orthonormal(outside)
        block = _orthonormal(block - block @ basis[:size].T @ basis[:size])
    return None


def _product(block: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return ``block @ matrix``, from runs of the matrix's rows in the pool."""
    cost = len(matrix) * (8 + len(block)) / 48
    return reduce_chunks(lambda a, b: block[:, a:b] @ matrix[a:b], iadd, len(matrix), cost, 64)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    # NumPy's wrapper takes longer than these routines do, on so few rows.
    reflectors, scales, *_ = lapack.dgeqrf(rows.T, overwrite_a=True)
    return lapack.dorgqr(reflectors, scales, overwrite_a=True)[0].T
