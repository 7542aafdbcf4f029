import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import csv
from scipy import sparse

from skclust.metrics import cluster_profile


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix, lambda X: X + 2.0**30, np.float32])
def test_cluster_profile_equals_a_groupby(wrap):
    rng = np.random.default_rng(0)
    X, labels = rng.integers(0, 4, (60, 3)).astype(float), rng.choice(["b", "a", "c"], 60)
    X[::7, 1], X[:, 2] = np.nan, 0.1
    given = wrap(X)
    frame = pd.DataFrame(given.toarray() if sparse.issparse(given) else given, dtype=float)
    profile, groups = cluster_profile(given, labels), frame.groupby(labels)
    assert profile.cluster.tolist() == ["a", "b", "c"]
    assert profile.size.tolist() == groups.size().tolist()
    assert np.allclose(profile.mean, groups.mean(), rtol=1e-12)
    z = ((groups.mean() - frame.mean()) / frame.std(ddof=0)).to_numpy() * [1, 1, 0]
    assert np.allclose(profile.z, np.nan_to_num(z), atol=1e-6)
    assert np.isnan(given[0, 1])


def test_cluster_profile_returns_the_kind_of_frame_that_it_is_given():
    columns, labels = {"size": [1, None, 3, 5], "paid": [True, True, False, True]}, [4, 4, 2, 2]
    mixed = pd.DataFrame(columns).convert_dtypes().assign(city=["x", "y", "y", "y"])
    profile = cluster_profile(mixed, labels)
    assert profile["size"].to_dict() == {2: 2, 4: 2}
    assert profile["mean"].loc[4].to_dict() == {"size": 1, "paid": 1, "city=x": 0.5, "city=y": 0.5}
    for frame in pl.DataFrame(columns), pa.table(columns):
        found = cluster_profile(frame, labels)
        assert type(found) is type(frame)
        assert np.allclose(found["z size"], profile["z"]["size"])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([[1]], "1 rows, but labels has 2"),
        ([[1], [np.inf]], "infinity"),
        (pd.DataFrame({"rate": [1, np.inf]}), "'rate' contains infinity"),
        (pd.DataFrame({"tags": [[1], [2]]}), "'tags' holds lists"),
        (pl.DataFrame({"tags": [[1], [2]]}), "'tags' holds lists"),
        (pa.table({"tags": [{"a": 1}, {"a": 2}]}), "'tags' holds lists or records"),
    ],
)
def test_cluster_profile_names_bad_input(X, cause):
    with pytest.raises(ValueError, match=cause):
        cluster_profile(X, [0, 1])


def means_of(profile):
    """Return each feature's means as a list, from a profile of any library."""
    if isinstance(profile, pd.DataFrame):
        return profile["mean"].to_dict("list")
    columns = profile.to_dict(as_series=False) if hasattr(profile, "lazy") else profile.to_pydict()
    return {name[5:]: values for name, values in columns.items() if name.startswith("mean ")}


FILE = b"""age,city,paid,joined,note
20,Oslo,true,2020-01-01,
,,,,
40,Rome,false,2020-01-03,
50,Rome,true,2021-06-01,
"""
READERS = {
    "pandas": lambda file: pd.read_csv(file, parse_dates=["joined"]),
    "nullable": lambda file: READERS["pandas"](file).convert_dtypes(),
    "pandas on Arrow": lambda file: csv.read_csv(file).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda file: READERS["nullable"](file).astype(object),
    "categories": lambda file: READERS["pandas"](file).astype({"city": "category"}),
    "polars": lambda file: pl.read_csv(file, try_parse_dates=True),
    "categorical": lambda file: READERS["polars"](file).cast({"city": pl.Categorical}),
    "enum": lambda file: READERS["polars"](file).cast({"city": pl.Enum(["Rome", "Oslo"])}),
    "Arrow": csv.read_csv,
    "batch": lambda file: csv.read_csv(file).to_batches()[0],
    "dictionary": lambda file: pa.table(READERS["categories"](file)),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_of_one_file_gives_one_profile(reader):
    means = means_of(cluster_profile(READERS[reader](io.BytesIO(FILE)), [0, 0, 0, 1]))
    assert np.isnan(means.pop("note")).all()
    assert means == {
        "age": [30, 50],
        "paid": [0.5, 1],
        "joined": [datetime(2020, 1, 2), datetime(2021, 6, 1)],
        "city=Oslo": [0.5, 0],
        "city=Rome": [0.5, 1],
    }


OSLO = ZoneInfo("Europe/Oslo")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "values, mean",
    [
        ([Decimal("1.5"), Decimal("2.5")], 2),
        ([True, False], 0.5),
        ([date(2020, 1, 1), date(2020, 1, 2)], datetime(2020, 1, 1, 12)),
        ([timedelta(1), timedelta(3)], timedelta(2)),
        ([time(8), time(11)], timedelta(hours=9.5)),
        (
            [datetime(2020, 1, 1, hour, tzinfo=OSLO) for hour in (4, 6)],
            datetime(2020, 1, 1, 4, tzinfo=UTC),
        ),
    ],
)
def test_whatever_has_a_mean_gets_one(table, values, mean):
    means = means_of(cluster_profile(table({"c": [None, *values, None]}), [0, 0, 0, 1]))
    assert list(means) == ["c"] and means["c"][0] == mean and pd.isna(means["c"][1])


def test_periods_mixed_objects_and_ordered_categories():
    frame = pd.DataFrame(
        {
            "day": pd.period_range("2020-01-01", periods=3, freq="D"),
            "rooms": [1, "1", "many"],
            "grade": pd.Categorical([10, 9, None], [9, 10, 11]),
        }
    )
    means = cluster_profile(frame, [0, 0, 0])["mean"].loc[0]
    assert list(means)[1:] == [2 / 3, 1 / 3, 0.5, 0.5, 0] and means["day"] == datetime(2020, 1, 2)
    assert cluster_profile(np.array([[1.0], [pd.NA], [Decimal(2)]]), [0, 0, 0]).mean == 1.5


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("n_values, n_rows", [(1900, 2000), (1900, 20_000), (40, 40)])
def test_an_id_column_is_refused_by_name(table, n_values, n_rows):
    frame = table({"customer": [f"c{row % n_values}" for row in range(n_rows)]})
    with pytest.raises(ValueError, match=r"'customer' .* an ID"):
        cluster_profile(frame, np.arange(n_rows) % 2)


def test_a_series_with_another_index_is_refused():
    frame, labels = pd.DataFrame({"a": [1, 2, 9]}), pd.Series([0, 0, 1])
    assert cluster_profile(frame, labels)["mean"]["a"].tolist() == [1.5, 9]
    with pytest.raises(ValueError, match="X and labels have different indexes"):
        cluster_profile(frame, labels[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have different indexes"):
        cluster_profile(frame, labels, sample_weight=labels.set_axis([4, 5, 6]))


def test_whole_weights_give_the_profile_of_repeated_rows():
    rng = np.random.default_rng(0)
    X, labels, weights = rng.normal(size=(80, 2)), rng.integers(3, size=80), np.arange(80) % 4
    X[::7, 1], X[0, 0] = np.nan, -1e15
    frame = pd.DataFrame(X).assign(city=rng.choice(["x", "y", None], 80))
    expected = cluster_profile(frame.loc[frame.index.repeat(weights)], labels.repeat(weights))
    found = cluster_profile(frame, labels, sample_weight=weights)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    flags = pd.get_dummies(frame["city"], dtype=float).where(frame["city"].notna(), axis=0)
    for table in np.c_[X, flags], sparse.csr_array(np.c_[X, flags]):
        found = cluster_profile(table, labels, sample_weight=weights * 1e-300)
        np.testing.assert_allclose(found.mean, expected["mean"])
        np.testing.assert_allclose(found.z, expected["z"])


@pytest.mark.parametrize("weights", [[0, 0], [1, -1], [1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        cluster_profile([[1], [2]], [0, 1], sample_weight=weights)


@pytest.mark.parametrize("library", [pd, pl])
def test_dates_that_a_reader_left_as_text_are_averaged(library):
    lines = [f"2024-01-{day:02},2024-01-{day:02}T12:00Z,2024-13-0{day % 2}" for day in range(1, 31)]
    table = library.read_csv(io.StringIO("\n".join(["day,moment,code", *lines, ",,"])))
    profile = cluster_profile(table, [0] * 15 + [1] * 16)

    def means(name):
        return list(profile["mean"][name] if library is pd else profile[f"mean {name}"])

    assert means("day") == [datetime(2024, 1, 8), datetime(2024, 1, 23)]
    assert means("moment") == [datetime(2024, 1, day, 12, tzinfo=UTC) for day in (8, 23)]
    assert means("code=2024-13-01") == [8 / 15, 7 / 15]
