"""What every estimator shares: all-or-nothing fits, row-wise predictions and the pickle format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, SupportsIndex

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skclust._core.blocks import open_blocks
from skclust._core.public import public
from skclust._core.validation import Points, check_values, is_dask

PICKLE_FORMAT = 3


class Estimator(BaseEstimator):
    """Base of the public estimators."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not _is_ours(cls):
            return
        for name, member in list(vars(cls).items()):
            if name.startswith("_"):
                continue
            if isinstance(member, FunctionType):
                setattr(cls, name, public(member))
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(public(member.fget)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if not _is_ours(type(self)):
            return super().__reduce_ex__(protocol)
        return unpickle_estimator, (type(self).__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        # A Dask collection would bring the training data along. So lazy results are left out,
        # and lazy parameters are computed.
        state = {
            key: value.compute() if is_dask(value) else value
            for key, value in super().__getstate__().items()
            if not (is_dask(value) and key.endswith("_"))
        }
        return {**state, "_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_format", PICKLE_FORMAT)) > PICKLE_FORMAT:
            raise ValueError(
                f"This model has pickle format {found}, and this skclust reads formats up to "
                f"{PICKLE_FORMAT}: upgrade skclust."
            )
        super().__setstate__(state)
        if found <= 1:
            self._upgrade_format_1()
        if found <= 2:
            self._upgrade_format_2()

    def _upgrade_format_1(self) -> None:
        """Give a model that release 0.1 saved, fitted or not, what format 2 holds."""

    def _upgrade_format_2(self) -> None:
        """Give a model that release 0.2 saved, fitted or not, what today's code reads."""

    @contextmanager
    def _fitting(self, *, afresh: bool = True) -> Iterator[None]:
        """Drop the last fit's public attributes, and put all back if this fit does not finish.

        A fit must rebind attributes, and never change their values in place.
        """
        before = dict(vars(self))
        try:
            for name in before:
                if afresh and name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # check_is_fitted alone is slow for one row.
            check_is_fitted(self)

    def _map_rows(
        self,
        X: Any,
        method: Callable[[Any, Points], np.ndarray],
        dtype: Any = None,
        n_columns: Callable[[], int] | None = None,
        *,
        method_checks_values: bool = False,
    ) -> Any:
        """Validate new rows and apply an unbound method to them, lazily if they are lazy.

        ``dtype`` (default: that of the rows) and ``n_columns()`` describe the method's result.
        """
        self._check_fitted()
        blocks = open_blocks(self, X, reset=False)
        model = self._snapshot() if is_dask(X) else self
        result_dtype = dtype or blocks.dtype

        def check_and_apply(rows: Points) -> np.ndarray:
            if not method_checks_values:
                check_values(rows, type(model).__name__)
            return method(model, rows).astype(result_dtype, copy=False)

        return blocks.map_rows(check_and_apply, result_dtype, n_columns() if n_columns else None)

    def _snapshot(self) -> "Estimator":
        """Return a copy for lazy results, which a refit must not change."""
        model: Any = object.__new__(type(self))
        vars(model).update((k, None if is_dask(v) else v) for k, v in vars(self).items())
        return model


def unpickle_estimator(name: str) -> Any:
    """Return an empty estimator for `pickle` to fill.

    Saved models call this function, so that they do not depend on where a class is defined.

    Parameters
    ----------
    name : str
        The public name of the class.

    Returns
    -------
    estimator : object
        An instance without parameters or fitted attributes.

    Examples
    --------
    >>> import pickle, skclust
    >>> saved = pickle.dumps(skclust.LloydKMeans(3))
    >>> b"unpickle_estimator" in saved, pickle.loads(saved)
    (True, LloydKMeans(n_clusters=3))
    """
    return object.__new__(resolve_name(f"skclust:{name}"))


unpickle_estimator.__module__ = "skclust"  # Where pickles look for it.


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("skclust.")


def refuse_dask(estimator: Estimator, X: Any, advice: str) -> None:
    """Raise if ``X`` is a Dask collection, for a fit that needs all rows at once."""
    if is_dask(X):
        raise TypeError(
            f"{type(estimator).__name__} needs all rows in memory and cannot fit a Dask "
            f"collection. {advice}"
        )
