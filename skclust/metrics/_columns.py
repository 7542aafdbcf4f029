"""The columns of a pandas, polars or Arrow table, as numbers, times or categories."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

_MOST_VALUES = 1000  # Of a text column. A profile with more is unreadable.
_FEW_VALUES = 20  # With more, a column in which most rows differ is taken for an ID.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Numbers(NamedTuple):
    """A column that has a mean."""

    name: Any
    values: np.ndarray  # NaN where missing. Times are in microseconds.
    restore: Callable[[np.ndarray], Any] = np.asarray  # Takes means back to the column's type.


class Categories(NamedTuple):
    """A column whose values have frequencies."""

    name: Any
    levels: list[Any]
    codes: np.ndarray  # Positions in `levels`, and -1 where missing.


def read_column(X: Any, position: int, name: Any) -> Numbers | Categories:
    """Return a column of a frame, by what it holds and not by how it is stored."""
    column = (
        X.column(position) if hasattr(type(X), "column") else getattr(X, "iloc", X)[:, position]
    )
    dtype = column.dtype if hasattr(column, "dtype") else column.type
    kind = str(dtype).lower()
    is_categorical = kind.startswith(("categor", "enum", "dictionary"))
    if not is_categorical:
        array = np.asarray(column.dt.to_timestamp() if kind.startswith("period") else column)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return Numbers(name, array.astype(np.float64))
        if array.ndim == 1 and array.dtype.kind in "mM":
            return _read_times(name, column, array)
    try:
        distinct, codes = factorize(_to_list(column))
    except TypeError as error:
        raise ValueError(f"Column {name!r} holds lists or records: expand or drop it.") from error
    if not is_categorical:
        if all(isinstance(value, Real | Decimal | np.bool_) for value in distinct):
            return Numbers(name, np.array([*distinct, np.nan], np.float64)[codes])
        if dates := _as_dates(distinct):
            ticks = [(_in_utc(value) - _EPOCH) / _TICK for value in dates]
            zone = getattr(dates[0], "tzinfo", None)
            return Numbers(name, np.array([*ticks, np.nan])[codes], partial(_dates, zone))
        if all(isinstance(value, timedelta | time) for value in distinct):
            ticks = [_as_duration(value) / _TICK for value in distinct]
            return Numbers(name, np.array([*ticks, np.nan])[codes], _durations)
    declared = list(dtype.categories) if kind.startswith(("category", "enum")) else None
    return _as_categories(name, distinct, codes, declared)


def factorize(values: list[Any]) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values that are not missing, and each one's position there, or -1."""
    positions = dict.fromkeys(values, -1)
    distinct = [value for value in positions if not _is_missing(value)]
    positions.update(zip(distinct, range(len(distinct))))
    return distinct, np.fromiter(map(positions.__getitem__, values), np.intp, len(values))


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()  # Arrow reads an empty cell of a text column as "".
    return value is None or type(value).__name__ == "NAType" or value != value


def _to_list(column: Any) -> list[Any]:
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


def _as_dates(values: list[Any]) -> list[date] | None:
    """Return the values as dates, if all are. Text must be ISO 8601, the one unambiguous form."""
    if all(isinstance(value, date) for value in values):
        return values
    if not all(isinstance(value, str) and _ISO_DATE.match(value.strip()) for value in values):
        return None
    try:
        return [datetime.fromisoformat(value.strip()) for value in values]
    except ValueError:
        return None


def _as_categories(
    name: Any, distinct: list[Any], codes: np.ndarray, declared: list[Any] | None
) -> Categories:
    n_values, n_filled = len(distinct), np.count_nonzero(codes >= 0)
    if n_values > _MOST_VALUES or n_values > max(_FEW_VALUES, n_filled / 2):
        raise ValueError(
            f"Column {name!r} has {n_values:,} different values in {len(codes):,} rows, too many "
            "to be categories. Drop it if it is an ID or free text, convert it if it holds numbers "
            "or dates, or group its rare values."
        )
    if declared is None or len(declared) > _MOST_VALUES:
        texts = list(map(str, distinct))  # A column may mix numbers with text.
        distinct, declared = texts, sorted(set(texts))
    positions = {level: at for at, level in enumerate(declared)}
    return Categories(name, declared, np.array([*map(positions.get, distinct), -1])[codes])


def _read_times(name: Any, column: Any, array: np.ndarray) -> Numbers:
    is_missing = np.isnat(array)
    ticks = np.where(is_missing, np.nan, array.astype(f"{array.dtype.kind}8[us]").view(np.int64))
    if array.dtype.kind == "m":
        return Numbers(name, ticks, _durations)
    at = int(is_missing.argmin())
    first = _to_list(getattr(column, "iloc", column)[at : at + 1])[0]
    return Numbers(name, ticks, partial(_dates, getattr(first, "tzinfo", None)))


def _in_utc(value: date) -> datetime:
    """Return a moment. One without a time zone is read as UTC."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _as_duration(value: timedelta | time) -> timedelta:
    """Return a time of day as the time since midnight."""
    return datetime.combine(_EPOCH, value, UTC) - _EPOCH if isinstance(value, time) else value


def _durations(ticks: np.ndarray) -> np.ndarray:
    return np.rint(ticks).astype("m8[us]")


def _dates(zone: Any, ticks: np.ndarray) -> Any:
    if zone is None:
        return np.datetime64(0, "us") + _durations(ticks)
    since = _durations(ticks).tolist()
    return [None if span is None else (_EPOCH + span).astimezone(zone) for span in since]
