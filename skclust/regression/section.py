"""The section of a surface in which to look for an optimum: which features move, and how.

A feature is *held* if the user fixes it or the design cannot estimate its square. It is *tied* if
it is a linear function of others, as the last component of a mixture is. The rest move freely.
"""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple, NoReturn

import numpy as np

from skclust._core.public import warn
from skclust.regression.design import term_positions, terms_of
from skclust.regression.estimability import (
    TOLERANCE,
    find_relations,
    spans_constant,
    standardise_rows,
)
from skclust.regression.inference import scaled_errors, t_quantile
from skclust.regression.solve import Solution
from skclust.regression.tsqr import Factor

# How much of a feature's spread a tie may leave unexplained. Shares rounded to whole percentages
# miss their total by up to the second figure, and the curvature across so thin a layer is noise.
EXACT_TIE, NEAR_TIE = 1e-4, 0.05
CURVATURE_LEVEL = 0.999  # A curvature this significant frees a nearly tied feature.
MAX_TRIALS = 5000  # Of values for the held features. The search could take exponential time.


class Section(NamedTuple):
    """The standardised points ``origin + directions @ v``."""

    origin: np.ndarray
    directions: np.ndarray  # A column for each dimension. The row of a held feature is zero.
    held: dict[int, float]  # In the user's units.


def read_fixed(fixed: Any, names: list[str]) -> dict[int, float]:
    """Return the values that the user fixes, by the features' positions."""
    if fixed is not None and not hasattr(fixed, "items"):
        raise TypeError(f"fixed must map features to values, as in {{0: 1.5}}; got {fixed!r}.")
    values: dict[int, float] = {}
    for key, value in () if fixed is None else fixed.items():
        is_position = isinstance(key, Integral) and -len(names) <= int(key) < len(names)
        if not is_position and key not in names:
            raise ValueError(f"fixed names the feature {key!r}, but the model has only {names}.")
        feature = int(key) % len(names) if is_position else names.index(key)
        if feature in values:
            raise ValueError(f"fixed names the feature {names[feature]!r} twice.")
        if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
            raise ValueError(f"fixed must hold {key!r} at a finite number, got {value!r}.")
        values[feature] = float(value)
    return values


def find_section(
    factor: Factor,
    solution: Solution,
    first: int,
    epsilons: np.ndarray,
    fixed: dict[int, float],
    names: list[str],
) -> Section:
    """Return a section that the design, or a penalty, determines all over, or refuse."""
    d, features = factor.n_features, factor.scaling[: factor.n_features]
    ties = _find_ties(factor, solution, first, list(fixed), names)
    free, held = [i for i in range(d) if i not in fixed and i not in ties], fixed
    if not free:
        raise ValueError(
            "A stationary point needs a free feature, but `fixed` determines them all."
        )
    if len(solution.root) < factor.n_terms - first:
        if first:
            root = find_relations(factor, epsilons, np.arange(1, factor.n_terms)).root
            first = int(not spans_constant(factor, epsilons, root))
        relations = find_relations(factor, epsilons, _terms_in([*fixed, *free], d)[first:])
        squares = term_positions(d).diagonal()[1:, None]
        unknown = [i for i in free if not relations.estimable_among(squares[i]).size]
        # A penalty is there to settle what the rows leave open, but it cannot make a third value.
        is_settled = (features["n_distinct"] > 2) & (solution.alpha > 0)
        _warn_of_settled([names[i] for i in unknown if is_settled[i]])
        unknown = [i for i in unknown if not is_settled[i]]
        if not (free := [i for i in free if i not in unknown]):
            _refuse_all_held([names[i] for i in unknown])
        varied = [i for i in free if not is_settled[i]]
        given = {i: value for i, value in fixed.items() if not is_settled[i]}
        found = _hold(factor, first, epsilons, varied, given, unknown)
        held = _refuse_section(free, fixed, names) if found is None else found | fixed
        _warn_of_held({i: held[i] for i in unknown}, features, names)
    follow = np.eye(d, d + 1, 1)  # Each feature as a function of the constant and the untied ones.
    for feature, equation in ties.items():
        follow[feature] -= equation
    return Section(follow @ _variables(features, epsilons, held), follow[:, 1:][:, free], held)


def _find_ties(
    factor: Factor, solution: Solution, first: int, fixed: list[int], names: list[str]
) -> dict[int, np.ndarray]:
    """Return the tied features, each with the linear equation that gives it from earlier ones."""
    d, n_distinct = factor.n_features, factor.scaling["n_distinct"]
    linear: Any = np.linalg.qr(factor.matrix[:, : d + 1], mode="r")
    earlier, ties = [0], {}
    # Two-valued features come early and are never tied, since they must keep to their two values.
    for i in sorted(range(d), key=lambda i: (i not in fixed, n_distinct[i])):
        equation = np.zeros(d + 1)
        equation[earlier] = -np.linalg.lstsq(linear[:, earlier], linear[:, i + 1])[0]
        equation[i + 1] = 1
        miss, spread = np.linalg.norm(linear @ equation), np.linalg.norm(linear[1:, i + 1])
        is_exact = n_distinct[i] == 1 or miss <= EXACT_TIE * spread
        can_be_tied = i not in fixed and n_distinct[i] > 2
        is_near = can_be_tied and not is_exact and miss <= NEAR_TIE * spread
        # Without an intercept, a curvature across the plane may only stand in for one.
        is_near = is_near and (first or not _is_curved_across(solution, equation))
        if is_near:
            warn(
                f"{names[i]!r} is nearly a linear function of other features, so the stationary "
                "point keeps to that function."
            )
        if not (is_exact or is_near):
            earlier.append(i + 1)
        elif can_be_tied:
            ties[i] = np.where(np.abs(equation) < TOLERANCE, 0, equation)
    return ties


def _is_curved_across(solution: Solution, equation: np.ndarray) -> bool:
    """Say whether a fit shows a significant curvature at right angles to an equation's plane."""
    across = terms_of(np.append(0, equation[1:]))
    errors = scaled_errors(solution, across[None])[:, 0]
    return any(np.abs(solution.scaled @ across) > t_quantile(solution, CURVATURE_LEVEL) * errors)


def _hold(
    factor: Factor,
    first: int,
    epsilons: np.ndarray,
    free: list[int],
    fixed: dict[int, float],
    unknown: list[int],
) -> dict[int, float] | None:
    """Search depth first for values of the ``unknown`` features that obey every relation.

    The free features take arbitrary values: a quadratic that is zero there is zero everywhere.
    """
    d, features = factor.n_features, factor.scaling[: factor.n_features]
    scaled_means = factor.matrix[:, 0] @ factor.matrix[:, 1 : d + 1]
    means = features["center"] + features["scale"] * scaled_means
    low, high = features["low"], features["high"]
    heights = ((means - low) / np.where(high > low, high - low, 1)).round(6)  # From 0 to 1.
    # Of one-hot columns the last gets the 1, so the commonest level comes last.
    order = [*free, *fixed, *sorted(unknown, key=lambda i: (heights[i], -i))]
    terms = _terms_in(order, d)
    relations = find_relations(factor, epsilons, terms[first:])
    arbitrary = low + (high - low) * np.random.default_rng(0).uniform(0.1, 0.9, d)

    waiting = [{i: arbitrary[i] for i in free} | fixed]
    for _ in range(MAX_TRIALS):
        if not waiting:
            break
        values = waiting.pop()
        is_decided = np.isin(relations.terms, _terms_in(values, d))
        row = terms_of(_variables(features, epsilons, values))
        if relations.broken_by(row[:, None])[is_decided].any():
            continue
        if len(values) == len(order):
            return {i: value for i, value in values.items() if i not in free}
        i = order[len(values)]
        trials = [high[i], low[i]] if heights[i] > 0.5 else [low[i], high[i]]
        if features["n_distinct"][i] > 2:
            trials = [(low[i] + high[i]) / 2, means[i], *trials]
        waiting += [values | {i: value} for value in reversed(dict.fromkeys(trials))]
    return None


def _terms_in(order: Iterable[int], n_features: int) -> np.ndarray:
    """Return the constant, the first feature's terms, those that the second adds, and so on."""
    variables = np.array([-1, *order]) + 1
    later, earlier = np.tril_indices(len(variables))
    return term_positions(n_features)[variables[earlier], variables[later]]


def _variables(features: np.ndarray, epsilons: np.ndarray, values: dict[int, float]) -> np.ndarray:
    """Return 1 and then the standardised features, which are 0 where no value is given."""
    x = features["center"].copy()
    x[list(values)] = list(values.values())
    return np.append(1, standardise_rows(features, epsilons, x[:, None]))


def _warn_of_held(held: dict[int, float], features: np.ndarray, names: list[str]) -> None:
    """Name the held features, but for constant and 0/1 ones, where nobody expects an optimum."""
    is_flag = (features["n_distinct"] == 2) & (features["low"] == 0) & (features["high"] == 1)
    is_plain = is_flag | (features["n_distinct"] == 1)
    if listed := [f"{names[i]!r} at {value:.6g}" for i, value in held.items() if not is_plain[i]]:
        warn(
            "The design cannot estimate the curvature of every feature, so the stationary point "
            f"holds {', '.join(listed)}. Add rows at further values, or choose them with `fixed`."
        )


def _warn_of_settled(settled: list[str]) -> None:
    if settled:
        warn(
            f"The design cannot estimate the curvature of {settled}, so the stationary point rests "
            "on the penalty, and is only a rough guide. Add rows to confirm it."
        )


def _refuse_all_held(unknown: list[str]) -> NoReturn:
    raise ValueError(
        "A stationary point needs a free feature, but the design cannot estimate the curvature of "
        f"{unknown}. That takes three values of a feature, and enough rows to tell its square from "
        "the other terms."
    )


def _refuse_section(free: list[int], fixed: dict[int, float], names: list[str]) -> NoReturn:
    where = f" at fixed={ {names[i]: value for i, value in fixed.items()} }" if fixed else ""
    raise ValueError(
        f"The design cannot estimate the surface in {[names[i] for i in free]}{where}. Add rows, "
        "or use `fixed` to hold features at a combination of values that was tried."
    )
