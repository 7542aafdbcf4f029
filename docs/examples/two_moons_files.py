"""Read a user's points and labels for two_moons.py. What cannot be used raises a ValueError."""

import warnings
from pathlib import Path

import numpy as np
from scipy.io import loadmat

MIN_POINTS = 10


def read_points(path, *, variable=None, delimiter=",", header_lines=None):
    """Return the points in a file, as an array of shape (n, 2)."""
    tables = _read_tables(path, float, delimiter, header_lines)
    # A third column could be a coordinate, a label or a row number, so it is never guessed at.
    wanted = f"table of two real coordinates for each of {MIN_POINTS} or more points"
    points = _choose(path, tables, variable, wanted, _holds_points)
    points = (points if points.shape[1] == 2 else points.T).astype(float)
    finite = np.isfinite(points).all(axis=1)
    if not finite.all():
        raise ValueError(f"{path}: point {finite.argmin() + 1} is NaN or infinite.")
    if len(np.unique(points, axis=0)) < MIN_POINTS:
        raise ValueError(f"{path}: fewer than {MIN_POINTS} of the points are distinct.")
    if _is_csv(path) and header_lines is None and points[0].tolist() == [0, 1]:
        raise ValueError(
            f"{path}: the first row, 0 and 1, may be a point or the header that pandas writes. "
            "Pass --header-lines 0 for a point, or 1 for a header."
        )
    return points


def read_labels(path, n_points, *, variable=None, delimiter=",", header_lines=None):
    """Return the labels in a file: one for each point, of two classes."""

    def holds_labels(table):
        return table.dtype.kind in "biufU" and table.squeeze().shape == (n_points,)

    tables = _read_tables(path, str, delimiter, header_lines)
    wanted = f"row or column of {n_points} labels"
    labels = _choose(path, tables, variable, wanted, holds_labels).ravel()
    text = np.char.strip(labels.astype(str))
    missing = np.isin(np.char.lower(text), ["", "nan"])
    if missing.any():
        raise ValueError(f"{path}: label {missing.argmax() + 1} is missing.")
    classes = np.unique(text).tolist()
    if len(classes) != 2:
        raise ValueError(f"{path}: expected 2 classes, found {len(classes)}: {classes[:6]}.")
    return text


def _is_csv(path):
    return Path(path).suffix.lower() == ".csv"


def _holds_points(table):
    is_real_table = table.dtype.kind in "iuf" and table.ndim == 2
    return is_real_table and min(table.shape) == 2 and max(table.shape) >= MIN_POINTS


def _read_tables(path, dtype, delimiter, header_lines):
    """Return the file's arrays by name."""
    if _is_csv(path):
        return {"table": _read_csv(path, dtype, delimiter, header_lines or 0)}
    if Path(path).suffix.lower() != ".mat":
        raise ValueError(f"{path}: the name must end in .csv or .mat.")
    try:
        variables = loadmat(path, appendmat=False, spmatrix=False)
    except Exception as error:  # A damaged file can raise almost anything.
        raise ValueError(f"{path}: cannot be read as a MAT-file up to -v7: {error}") from error
    return {name: np.asarray(value) for name, value in variables.items() if name[:2] != "__"}


def _read_csv(path, dtype, delimiter, header_lines):
    try:
        # NumPy warns of blank lines and of an empty file. The shape is checked afterwards.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return np.loadtxt(
                path,
                dtype,
                comments=None,
                delimiter=delimiter,
                skiprows=header_lines,
                ndmin=2,
                encoding="utf-8-sig",
                quotechar='"',
            )
    except OSError as error:
        raise ValueError(f"{path}: cannot be opened: {error}") from error
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{path}: {str(error).rstrip('.')}. Expected UTF-8 text, with decimal points and "
            f"{delimiter!r} between values. See --delimiter and --header-lines."
        ) from error


def _choose(path, tables, variable, wanted, fits):
    """Return the one table that fits, or the named one if it does."""
    names = [name for name, table in tables.items() if variable in (None, name) and fits(table)]
    if len(names) > 1:
        raise ValueError(
            f"{path}: each of {names} is a {wanted}. "
            "Name one with --points-variable or --labels-variable."
        )
    if not names:
        named = f" named {variable!r}" if variable else ""
        found = ", ".join(f"{name} {table.shape} {table.dtype}" for name, table in tables.items())
        raise ValueError(f"{path}: expected a {wanted}{named}, found: {found or 'nothing'}.")
    return tables[names[0]]
