"""Reading what users pass to a figure."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skclust._core.validation import column_names, refuse_masked


def read_array(values: Any, name: str, **options: Any) -> Any:
    """Return finite numbers. The options are those of ``check_array``."""
    refuse_masked(values, name)
    return check_array(values, input_name=name, **options)


def as_table(X: Any, name: str = "X") -> Any:
    """Return a data frame as it is, and anything else as a checked two-dimensional array."""
    return X if hasattr(X, "columns") else read_array(X, name, accept_sparse="csr")


def position_of(table: Any, column: int | str) -> int:
    """Find a column by its position or, in a data frame, its name."""
    names, width = column_names(table) or [], table.shape[1]
    if isinstance(column, Integral) and -width <= int(column) < width:
        return int(column) % width
    if column in names:
        return names.index(column)
    raise ValueError(f"There is no column {column!r} among {names or f'the {width} given'}.")


def read_column(table: Any, position: int, kind: str = "feature") -> tuple[str, np.ndarray]:
    """Return a column's name and values."""
    if names := column_names(table):
        name = str(names[position])
        values = table.iloc[:, position] if hasattr(table, "iloc") else table[name]
    else:
        name, values = f"{kind} {position}", table[:, [position]]
    values = values.toarray() if sparse.issparse(values) else values
    return name, read_array(values, name, ensure_2d=False, dtype=np.float64).ravel()


def unwrap(model: Any) -> tuple[list[Pipeline], Any]:
    """Return the transforms and the final estimator inside any searches and Pipelines."""
    transforms = []
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if isinstance(model, Pipeline):
            transforms += [model[:-1]] if len(model) > 1 else []
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    return transforms, model


def fitted_model(model: Any, attribute: str, advice: str = "") -> Any:
    """Return the final estimator, which must have ``attribute``."""
    _, model = unwrap(model)
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise ValueError(f"This figure draws {attribute}, and {model!r} has none.{advice}")
    return model
