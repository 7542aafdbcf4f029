"""What a design of low rank can estimate (Searle, Linear Models, 1971).

Such a design obeys *relations*: quadratics that are zero on every training row, such as
``x^2 - x`` for a 0/1 column. Any multiple of one can be added to the fit and change no residual.
So the data determine the prediction for a row only if that row obeys every relation too.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from skclust._core.threads import single_threaded_blas
from skclust.regression.rank import ARITHMETIC_ERRORS, independent_among, rounding_errors
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor

TOLERANCE = 1e-6  # A row may miss a relation by this much, in standardised terms.


class Relations(NamedTuple):
    """The relations of a design, in its standardised terms."""

    terms: np.ndarray  # The term that each relation writes as a combination of the others.
    polynomials: np.ndarray  # A row of coefficients for each.
    errors: np.ndarray  # How far from zero rounding can leave each, over the training rows.
    root: np.ndarray  # As in a Solution.
    epsilons: np.ndarray  # The features' relative precision.

    def tolerances(self, leverages: Any) -> np.ndarray:
        """Return a limit for each relation and row. Errors grow as a row leaves the data."""
        return TOLERANCE + np.outer(self.errors, 1 + np.sqrt(leverages))

    def broken_by(self, design: np.ndarray, leverages: Any = None) -> np.ndarray:
        """Say which relations each column of ``design``, the terms of one row, does not obey."""
        if leverages is None:
            leverages = np.square(self.root @ design).sum(axis=0)
        return np.abs(self.polynomials @ design) > self.tolerances(leverages)

    def estimable_among(self, terms: np.ndarray) -> np.ndarray:
        """Return a basis, in columns, of the estimable combinations of these coefficients."""
        misses = self.polynomials[:, terms] / self.tolerances(np.square(self.root[:, terms]).sum())
        _, sizes, directions = np.linalg.svd(misses, full_matrices=len(misses) < len(terms))
        return directions[np.count_nonzero(sizes > 1) :].T


def relations_of_fit(
    factor: Factor, solution: Solution, first: int, epsilons: np.ndarray
) -> Relations:
    """Return the relations among the terms from ``first`` on, at the rank that the fit found."""
    terms, root = np.arange(first, factor.n_terms), solution.root
    if len(root) == len(terms):
        return Relations(terms[:0], root[:0], np.empty(0), root, epsilons)
    if len(root) + len(solution.dropped) == len(terms):  # A solution of least norm drops none.
        terms = np.array(solution.dropped)
    return _relations(factor, epsilons, root, terms)


def find_relations(factor: Factor, epsilons: np.ndarray, terms: np.ndarray) -> Relations:
    """Return the relations among some terms. Each involves its own term and only earlier ones."""
    kept = independent_among(factor, epsilons, terms)
    root = np.zeros((len(kept), factor.n_terms))
    if len(kept):
        triangle: Any = np.linalg.qr(factor.matrix[:, kept], mode="r")
        root[:, kept] = solve_triangular(triangle, np.eye(len(kept)), "T")
    return _relations(factor, epsilons, root, terms[~np.isin(terms, kept)])


def spans_constant(factor: Factor, epsilons: np.ndarray, root: np.ndarray) -> bool:
    """Say whether the terms behind ``root`` can add up to 1 on every row, as one-hot columns do."""
    constant = _relations(factor, epsilons, root, np.array([0]))
    misses = factor.matrix[:, : factor.n_terms] @ constant.polynomials[0]
    return bool(np.linalg.norm(misses) < constant.errors[0])


def standardise_rows(features: np.ndarray, epsilons: np.ndarray, columns: Any) -> np.ndarray:
    """Standardise rows, given transposed. A constant feature is 1 where it has another value."""
    gaps = columns - features["center"][:, None]
    scaled = gaps * features["gain"][:, None]
    if (constant := features["gain"] == 0).any():
        rounding = ARITHMETIC_ERRORS * epsilons * np.abs(features["center"])
        scaled[constant] = np.abs(gaps[constant]) > rounding[constant, None]
    return scaled


def _relations(
    factor: Factor, epsilons: np.ndarray, root: np.ndarray, terms: np.ndarray
) -> Relations:
    """Subtract from each term its own least-squares fit."""
    design = factor.matrix[:, : factor.n_terms]
    polynomials = np.zeros((len(terms), factor.n_terms))
    polynomials[np.arange(len(terms)), terms] = 1
    with single_threaded_blas():
        basis = design @ root.T  # Orthonormal.
        for _ in range(2):  # The second pass removes the first one's rounding errors.
            polynomials -= np.linalg.multi_dot([polynomials, design.T, basis]) @ root
        errors = np.linalg.norm(rounding_errors(factor, epsilons, 0, polynomials), axis=1)
    return Relations(terms, polynomials, errors, root, epsilons)
