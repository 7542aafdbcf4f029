import importlib
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skclust import (
    LloydKMeans,
    NormalizedCut,
    QuadraticRegressor,
    SingleLinkage,
    SpectralMoons,
    plot,
)

POINTS = np.array([[0, 0], [1, 0], [0, 1], [4, 4], [5, 4], [4, 5.5]])
LABELS = [0, 0, 0, 1, 1, 1]
PATH = np.array([[0, 2, 0], [2, 0, 0.5], [0, 0.5, 0]])


class Peaked(BaseEstimator):
    """Scores best at sigma = 1."""

    def __init__(self, sigma=1.0, bonus=0):
        self.sigma, self.bonus = sigma, bonus

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        return -9 if self.sigma == "auto" else self.bonus - abs(np.log10(self.sigma))


@pytest.fixture
def ax():
    """Axes that must still render when the test is over."""
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("wrap", [np.array, sparse.coo_matrix, xr.DataArray])
def test_clusters_draws_each_point_with_its_group(ax, wrap):
    assert plot.clusters(wrap(POINTS), LABELS, centers=[[0, 1], [4, 5]], ax=ax) is ax
    assert np.array_equal(ax.collections[1].get_offsets(), POINTS[3:])
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [4, 5]]
    assert legend_of(ax) == ["cluster 0", "cluster 1", "centres"]


def drawn_points(ax):
    """Return the scatter plot's points, and the number of the group that each was drawn in."""
    parts = [np.asarray(dots.get_offsets()) for dots in ax.collections]
    return np.vstack(parts), np.repeat(range(len(parts)), list(map(len, parts)))


def separation(points, groups):
    return NearestCentroid().fit(points, groups).score(points, groups)


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("n_features", "n_clusters"), [(4, 2), (30, 4), (1100, 3)])
def test_wide_data_is_drawn_where_its_clusters_part(ax, wrap, n_features, n_clusters):
    labels = np.arange(300) % n_clusters
    X = np.random.default_rng(0).normal(size=(300, n_features))
    X[:, -2:] += 12 * np.column_stack([labels % 2, labels // 2])
    X[:, 0], X[:, 1] = 0.1, X[:, 1] * 50
    centers = [X[labels == label].mean(axis=0) for label in range(n_clusters)]
    plot.clusters(wrap(X), labels, centers=centers, ax=ax)
    points, groups = drawn_points(ax)
    assert separation(points, groups) == 1
    assert points.std(axis=0).min() > 0.1
    assert np.allclose(ax.lines[0].get_xydata(), NearestCentroid().fit(points, groups).centroids_)
    assert f"projection of {n_features:,} features" in ax.get_xlabel()


def test_the_projection_shows_more_than_principal_components(ax):
    X, y = load_digits(return_X_y=True)
    plot.clusters(X, y, ax=ax)
    assert separation(*drawn_points(ax)) > separation(PCA(2).fit_transform(X), y) + 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[0] * 5, range(5), np.eye(4)[[0, 0, 3, 3, 3]]])
@pytest.mark.parametrize("X", [np.ones((5, 4)), np.eye(5), sparse.csr_array((5, 9))])
def test_degenerate_wide_data_is_drawn(ax, X, labels):
    assert np.isfinite(drawn_points(plot.clusters(X, labels, ax=ax))[0]).sum() == 10


def test_too_many_clusters_for_a_legend_are_numbered_in_place(ax):
    X, y = make_blobs(400, centers=20, cluster_std=0.1, random_state=0)
    plot.clusters(X, 2 * y, ax=ax)
    assert ax.get_legend() is None
    assert [text.get_text() for text in ax.texts] == [str(2 * label) for label in range(20)]
    assert all(list(text.get_position()) in X[y == at].tolist() for at, text in enumerate(ax.texts))


def test_memberships_blend_the_colours(ax):
    plot.clusters([[0], [1]], [[1, 0], [0.5, 0.5]], ax=ax)
    blue, red = map(to_rgb, plot.COLORS[:2])
    assert np.allclose(ax.collections[0].get_facecolors()[:, :3], [blue, np.add(blue, red) / 2])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_users_text_stays_text(ax, frame):
    X = frame({"note": ["a", "b"], "$a_$": [0, 1], "_b": [2, 3]})
    plot.clusters(X, ["_hidden", r"$\nonsense$"], features=["$a_$", 2], ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$a_$", "_b")
    assert legend_of(ax) == [r"$\nonsense$", "_hidden"]


def test_embedding_skips_the_constant_eigenvector(ax):
    model = make_pipeline(NormalizedCut(3, affinity="rbf", sigma=3)).fit(POINTS)
    plot.embedding(model, [0] * 6, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("eigenvector 2", "eigenvector 3")
    assert np.allclose(ax.collections[0].get_offsets(), model[-1].embedding_[:, 1:])


def test_eigenvalue_gap_is_marked_at_the_models_count(ax):
    model = SpectralMoons(3, sigma=2).fit(POINTS)
    plot.eigenvalue_gap(model, ax=ax)
    assert np.array_equal(ax.lines[0].get_ydata(), model.eigenvalues_)
    assert legend_of(ax)[1].startswith("gap after 3")


def test_graph_cut_separates_the_cut_edges(ax):
    places = [[0, 0], [1, 0], [1, 1]]
    plot.graph_cut(sparse.csr_array(PATH), [0, 0, 1], positions=places, names=["$_$", 1, 2], ax=ax)
    (kept,), (cut,) = (lines.get_segments() for lines in ax.collections[:2])
    assert (kept[[0, -1]].tolist(), cut[[0, -1]].tolist()) == (places[:2], places[1:])
    assert [text.get_text() for text in ax.texts] == ["2", "0.5", "$_$", "1", "2"]


def test_an_edge_bends_around_a_node_in_its_way(ax):
    plot.graph_cut(PATH, positions=[[0, 0], [2, 0], [1, 0]], ax=ax)
    long, short = ax.collections[0].get_segments()
    assert np.abs(long[:, 1]).max() > 0.2
    assert not short[:, 1].any()


def test_a_graph_without_edges(ax):
    assert len(plot.graph_cut(np.zeros((2, 2)), [0, 1], ax=ax).texts) == 2


@pytest.mark.parametrize(
    "image",
    [
        *(np.eye(2), np.eye(2, dtype=bool), np.ones((2, 2, 4), np.uint8), np.full((2, 2, 3), 4000)),
        *(np.arange(8).reshape(2, 2, 2), np.ones((2, 2, 2)), xr.DataArray(np.eye(2))),
    ],
)
def test_segmentation_draws_borders_between_pixels(ax, image, caplog):
    plot.segmentation(image, [[1, 2], [1, 1]], ax=ax)
    ends = ax.lines[0].get_xydata().reshape(-1, 3, 2)[:, :2]
    assert ends.tolist() == [[[0.5, -0.5], [0.5, 0.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert "Clipping" not in caplog.text


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 2), (2, 3, 3)])
def test_masked_pixels_do_not_set_the_contrast(ax, shape):
    image = np.linspace(0, 1, np.prod(shape)).reshape(shape)
    image[0, 0] = -9999
    plot.segmentation(np.ma.masked_equal(image, -9999), np.ones((2, 3)), ax=ax)
    assert np.ptp(ax.images[0].get_array()[1]) > 0.3
    assert ax.images[0].get_array().min() >= 0


def test_quadratic_fit_draws_the_prediction_and_its_band(ax):
    X, y = np.arange(6.0)[:, None], pd.Series([0, 1, 5, 9, 15, 26], name="$cost_$")
    model = QuadraticRegressor().fit(X, y)
    plot.quadratic_fit(model, X, y, ax=ax)
    plot.quadratic_fit(make_pipeline(model), X, y, n_std=2, ax=ax)
    grid = ax.lines[0].get_xdata()[:, None]
    mean, std = model.predict(grid, return_std=True)
    assert np.allclose(ax.lines[0].get_ydata(), mean)
    tops = [band.get_paths()[0].vertices[:, 1].max() for band in ax.collections[1::2]]
    assert np.allclose(tops, [model.predict_interval(grid).max(), (mean + 2 * std).max()])
    assert ax.get_ylabel() == "$cost_$"


def test_a_penalised_fit_has_no_band(ax):
    X, y = POINTS[:, :1], POINTS[:, 1]
    plot.quadratic_fit(QuadraticRegressor(alpha=1).fit(X, y), X, y, ax=ax)
    assert legend_of(ax) == ["data", "fit"]


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize(("peak", "note"), [(1, "1)"), (50, "50), outside the data")])
def test_response_surface_passes_through_the_stationary_point(ax, steps, peak, note):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "$b_$", "c"])
    y = pd.Series(5 - ((X - [peak, 0.5, 1]) ** 2).sum(axis=1), name="$y_$")
    model = make_pipeline(*steps, QuadraticRegressor()).fit(X, y)
    plot.response_surface(model, X, y, features=["$b_$", "a"], ax=ax)
    assert legend_of(ax) == [f"maximum: 5 at (0.5, {note}"]
    assert (ax.collections[0].zmax == pytest.approx(5, abs=0.01)) == (peak == 1)
    assert ax.get_ylim()[1] < 5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_with_other_features_exact_points_lie_on_the_curve(ax, frame):
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    X, y = frame({"a": a, "b": b}), np.column_stack([a, b**2 + 3 * a])
    plot.quadratic_fit(QuadraticRegressor().fit(X, y), X, y, feature="b", target=1, ax=ax)
    assert np.allclose(ax.collections[0].get_offsets()[:, 1], b**2 + 3 * a.mean())


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("draw", [plot.quadratic_fit, plot.response_surface])
def test_a_search_around_nested_pipelines_is_drawn_as_its_best_model(ax, draw, routing):
    X = pd.DataFrame(np.random.default_rng(0).normal(5, 2, (40, 2)), columns=["a", "b"])
    y = np.cos(X["a"] / 2 - 2) - (X["b"] - 5) ** 2
    expected = draw(QuadraticRegressor().fit(X, y), X, y, ax=Figure().subplots())
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = make_pipeline(StandardScaler(with_std=False), QuadraticRegressor())
        search = GridSearchCV(make_pipeline(StandardScaler(), inner), {}, cv=2).fit(X, y)
        draw(search, X, y, ax=ax)
    assert legend_of(ax) == legend_of(expected)
    assert np.allclose(ax.dataLim, expected.dataLim)


@pytest.mark.filterwarnings("ignore:The design has rank", "error:The design cannot")
def test_flags_are_held_at_values_that_occur():
    rng = np.random.default_rng(0)
    levels, (a, b) = rng.choice(3, 90, p=[0.2, 0.5, 0.3]), rng.uniform(-1, 1, (2, 90))
    X, y = np.column_stack([np.eye(3)[levels], a, b]), 4 + levels - (a - 0.3) ** 2 - b**2
    model, (left, right) = QuadraticRegressor().fit(X, y), Figure().subplots(1, 2)
    grid, curve = plot.quadratic_fit(model, X, y, feature=3, ax=left).lines[0].get_data()
    assert np.allclose(curve, 5 - (grid - 0.3) ** 2 - b.mean() ** 2)
    assert legend_of(left)[-1] == "95% prediction interval"
    plot.response_surface(model, X, y, ax=right)
    assert np.allclose(right.lines[0].get_xydata(), [[0.3, 0]])
    assert right.collections[0].zmax == pytest.approx(5, abs=0.01)


@pytest.mark.filterwarnings("ignore:The design has rank", "error:The design cannot")
def test_a_mixture_is_drawn_on_its_plane(ax):
    X = np.random.default_rng(0).dirichlet([2, 2, 2], 40)[:, ::-1]
    model = QuadraticRegressor().fit(X, y := np.sin(3 * X[:, 2]) + X[:, 0] ** 2)
    assert "95% prediction interval" in legend_of(plot.quadratic_fit(model, X, y, ax=ax))


def test_a_curve_between_two_levels_is_dotted(ax):
    X, y = np.array([[0], [0], [1], [1]]), [0, 1, 5, 6]
    plot.quadratic_fit(QuadraticRegressor().fit(X, y), X, y, ax=ax)
    assert (ax.lines[0].get_linestyle(), len(ax.collections)) == (":", 1)


def test_a_two_level_factorial_has_contours_but_no_stationary_point(ax):
    X, y = np.array([[150, 10], [150, 20], [200, 10], [200, 20]] * 2), np.arange(8) ** 2
    plot.response_surface(QuadraticRegressor().fit(X, y), X, y, ax=ax)
    assert not ax.lines
    assert legend_of(ax) == [
        "no stationary point that the design can estimate",
        "the design cannot estimate these contours",
    ]


@pytest.mark.parametrize("n_features", [2, 4])
def test_a_surface_needs_the_features_of_the_fit(ax, n_features):
    X = np.random.default_rng(0).normal(size=(20, 5))
    model = QuadraticRegressor().fit(X[:, :3], X[:, 4])
    with pytest.raises(ValueError, match="expecting 3 features"):
        plot.response_surface(model, X[:, :n_features], X[:, 4], ax=ax)


def test_a_projection_ignores_a_vanishing_column_and_refuses_vanishing_data(ax):
    X, labels = np.random.default_rng(0).normal(size=(20, 5)), np.arange(20) % 2
    plot.clusters(X * [1, 1, 1, 1, 1e-200], labels, ax=ax)
    assert np.ptp(ax.collections[0].get_offsets(), axis=0).min() > 0.1
    with pytest.raises(ValueError, match="rescale X"):
        plot.clusters(X * 1e-200, labels, ax=ax)


def test_cluster_count_marks_the_levels_and_crops_a_long_fall(ax):
    model = Peaked().fit(POINTS)
    model.cluster_counts_, model.n_clusters_, model.levels_ = (
        np.arange(1, 99),
        4,
        np.array([2, 4, 7]),
    )
    model.cluster_count_scores_ = np.r_[-np.inf, -np.abs(np.arange(2, 99) - 4.0)]
    plot.cluster_count(model, ax=ax)
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == [4, 2, 7]
    assert legend_of(ax) == ["chosen: 4", "other levels: 2, 7"]
    assert -20 < ax.get_ylim()[0] < -3 < 0 < ax.get_ylim()[1]


def test_cluster_count_draws_the_curve_and_the_choice(ax, three_blobs):
    model = LloydKMeans("auto", random_state=0).fit(three_blobs[0])
    curve, choice = plot.cluster_count(model, ax=ax).lines
    assert np.array_equal(curve.get_data(), [model.cluster_counts_, model.cluster_count_scores_])
    assert choice.get_xdata()[0] == 3
    with pytest.raises(ValueError, match="n_clusters='auto'"):
        plot.cluster_count(model.set_params(n_clusters=3).fit(three_blobs[0]))


def ticks_of(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


def test_a_small_dendrogram_shows_every_merge_and_the_cut(ax):
    plot.dendrogram(make_pipeline(SingleLinkage(2)).fit([[0], [10], [1], [3], [12.5]]), ax=ax)
    *links, cut = ax.lines
    assert ticks_of(ax) == ["0", "2", "3", "1", "4"]
    assert [line.get_ydata()[-1] for line in links[::2]] == [1, 2, 2.5, 7]
    assert len({line.get_color() for line in links}) == 2
    assert 2.5 < cut.get_ydata()[0] < 7


def test_a_dendrogram_takes_names_by_position(ax):
    model = SingleLinkage(2).fit([[0], [10], [1], [3]])
    plot.dendrogram(model, names=pd.Series(["a", r"$\no$", "c", "d"], [3, 2, 1, 0]), ax=ax)
    assert ticks_of(ax) == ["a", "c", "d", r"$\no$"]
    with pytest.raises(ValueError, match="4 rows, but names has 3"):
        plot.dendrogram(model, names="abc")


def test_a_large_dendrogram_keeps_the_split_that_outliers_would_hide(ax):
    dense = np.random.default_rng(0).uniform(size=2000) + np.repeat([0, 2], 1000)
    model = SingleLinkage(2, min_cluster_size=100).fit(np.r_[dense, np.arange(1, 99) * 10][:, None])
    plot.dendrogram(model, max_leaves=12, ax=ax)
    counts = [int(text[1:-1]) if text[0] == "(" else 1 for text in ticks_of(ax)]
    assert (len(counts), sum(counts)) == (12, 2098)
    assert any(0.99 < line.get_ydata()[-1] < 1.02 for line in ax.lines[:-1])
    assert 0.01 < ax.lines[-1].get_ydata()[0] < 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_parts", [1, 3])
def test_a_dendrogram_joins_unconnected_parts_by_dotted_lines(ax, n_parts):
    graph = sparse.block_diag([sparse.csr_array(PATH)] * n_parts, "csr")
    plot.dendrogram(SingleLinkage(n_parts, metric="precomputed").fit(graph), ax=ax)
    assert len(ticks_of(ax)) == 3 * n_parts
    assert sum(line.get_linestyle() == ":" for line in ax.lines) == 2 * (n_parts - 1)
    assert ax.get_ylim()[1] < 3


def test_sigma_search_draws_a_sorted_curve_for_each_other_setting(ax):
    grid = {"peaked__sigma": [10, "auto", 0.1, 1], "peaked__bonus": [0, 5]}
    plot.sigma_search(GridSearchCV(make_pipeline(Peaked()), grid, cv=2).fit(POINTS), ax=ax)
    assert ax.lines[1].get_xydata().tolist() == [[0.1, 4], [1, 5], [10, 4]]
    assert legend_of(ax) == ["peaked__bonus=0", "peaked__bonus=5", "best: sigma = 1"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.clusters(POINTS, [0, 1]), "6 points"),
        (lambda: plot.clusters(POINTS, LABELS, features=[0, 2]), "no column 2"),
        (lambda: plot.clusters(POINTS, LABELS, features=[0, 1, 1]), "one or two"),
        (lambda: plot.clusters(np.ma.masked_equal(POINTS, 4), LABELS), "X has masked"),
        (lambda: plot.clusters(POINTS, np.ma.masked_equal(LABELS, 1)), "labels has masked"),
        (lambda: plot.clusters(POINTS, POINTS), "sum to 1"),
        (lambda: plot.clusters(POINTS, LABELS, centers=[[1]]), "centers"),
        (lambda: plot.embedding(Peaked().fit(POINTS)), "embedding_"),
        (lambda: plot.graph_cut(PATH, [0, 1]), "3 entries"),
        (lambda: plot.graph_cut(np.ones((300, 300))), "44,850 edges"),
        (lambda: plot.segmentation(np.eye(2), np.eye(3)), "2 by 2"),
        (lambda: plot.segmentation(np.ones((2, 2, 5)), np.eye(2)), "RGB"),
        (lambda: plot.sigma_search(GridSearchCV(Peaked(), {"bonus": [1]}).fit(POINTS)), "sigma"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.eigenvalue_gap(SpectralMoons())


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "skclust.plot")
    with pytest.raises(ImportError, match="'plot' extra"):
        importlib.import_module("skclust.plot")
