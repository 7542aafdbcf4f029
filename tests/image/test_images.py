import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_image
from sklearn.metrics import adjusted_rand_score

from skclust import NormalizedCut, image_graph, segment_image
from skclust._graph.cut import ncut_value
from skclust.image import cues, superpixels
from skclust.image.pixels import to_lab

SIX_PIXELS = [[1, 0, 2], [1, 0, 3]]
UNIT = {"sigma_value": 0.5**0.5, "sigma_position": 0.5**0.5}


@pytest.fixture(scope="module")
def photograph():
    pytest.importorskip("PIL")
    return load_sample_image("china.jpg")[::4, ::4]


def shapes(size):
    """A disc and a bar on a background, as labels from 0."""
    y, x = np.mgrid[:size, :size] / size
    truth = (np.hypot(y - 0.35, x - 0.4) < 0.22).astype(int)
    truth[(y > 0.7) & (y < 0.85) & (x > 0.1)] = 2
    return truth


def agreement(truth, labels):
    return adjusted_rand_score(truth.ravel(), labels.ravel())


def assert_connected_segments(labels, count):
    assert_array_equal(np.unique(labels[labels > 0]), np.arange(1, count + 1))
    assert all(ndimage.label(labels == label)[1] == 1 for label in range(1, count + 1))


def test_six_pixels():
    W = image_graph(SIX_PIXELS, **UNIT, radius=None).toarray()
    assert_allclose(W[0], [0, *np.exp([-2, -5, -1, -3, -9])])
    D = np.diag(W.sum(axis=1))
    assert linalg.eigvalsh(D - W)[1] == pytest.approx(0.013750, abs=1e-6)
    model = NormalizedCut(affinity="precomputed").fit(W)
    assert model.eigenvalues_[1] == pytest.approx(0.071829, abs=1e-6)
    assert model.ncut_ == pytest.approx(0.073941, abs=1e-6)
    assert adjusted_rand_score(model.labels_, [0, 0, 1, 0, 0, 1]) == 1
    all_cuts = [ncut_value(W, bits >> np.arange(6) & 1) for bits in range(1, 32)]
    assert model.ncut_ == pytest.approx(min(all_cuts))
    assert_array_equal(segment_image(SIX_PIXELS, 2), [[1, 1, 2], [1, 1, 2]])


@pytest.mark.every_path
@pytest.mark.parametrize("shape", [(5, 7), (6, 3), (4, 5, 3), (1, 6), (6, 1, 4), (1, 1)])
@pytest.mark.parametrize("radius", [None, 0.5, 1, 2**0.5, 2.9, 50])
def test_image_graph_is_the_formula(shape, radius):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    values = image.reshape(shape[0] * shape[1], -1).astype(float)
    places = np.argwhere(np.ones(shape[:2]))
    apart = cdist(places, places)
    expected = np.exp(-(cdist(values, values) ** 2) / (2 * 90**2) - apart**2 / (2 * 3**2))
    expected[(apart == 0) | (apart > (radius or np.inf))] = 0
    W = image_graph(image, sigma_value=90, sigma_position=3, radius=radius)
    assert_allclose(W.toarray(), expected, rtol=1e-12)
    assert W.has_canonical_format
    assert (W != W.T).nnz == 0


@pytest.mark.every_path
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_image_graph_in_extreme_units(unit):
    options = {"sigma_position": 1, "radius": 2}
    W = image_graph(np.multiply(SIX_PIXELS, unit), sigma_value=unit, **options)
    assert_allclose(W.toarray(), image_graph(SIX_PIXELS, sigma_value=1, **options).toarray())


def test_image_graph_stores_no_zeros():
    assert image_graph([[0, 0, 1000]], **UNIT, radius=None).nnz == 2


def test_image_graph_refuses_more_pairs_than_memory_holds():
    image = np.zeros((3000, 4000), np.uint8)
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"143,999,988,000,000 pixel pairs.*GB.*smaller radius"):
        image_graph(image, **UNIT, radius=None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < image.nbytes


@pytest.mark.parametrize("name", ["sigma_value", "sigma_position", "radius"])
@pytest.mark.parametrize("value", [0, -1, np.nan, "wide"])
def test_image_graph_names_a_bad_parameter(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        image_graph(SIX_PIXELS, **{**UNIT, "radius": 1, name: value})


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ([1, 2, 3], "shape"),
        (np.zeros((2, 2, 2, 2)), "shape"),
        (np.zeros((0, 4)), "empty"),
        ([[1, np.nan]], "NaN"),
        ([[1, np.inf]], "infinity"),
        ([["a", "b"]], "real numbers"),
        ([[1j, 2]], "real numbers"),
    ],
)
def test_bad_images(image, message):
    with pytest.raises((ValueError, TypeError), match=message):
        image_graph(image, **UNIT, radius=1)
    with pytest.raises((ValueError, TypeError), match=message):
        segment_image(image, 1)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((3, 8, 8), {}, "channels last"),
        ((1, 1), {}, "more than the 1 pixels"),
        ((4, 4), {"n_segments": 0}, "n_segments"),
        ((4, 4), {"n_segments": 2.5}, "n_segments"),
        ((4, 4), {"mask": np.ones((4, 3), bool)}, "mask has shape"),
        ((4, 4), {"mask": np.zeros((4, 4), bool)}, "every pixel"),
        ((4, 4), {"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_requests(shape, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        segment_image(np.zeros(shape), **{"n_segments": 2, **options})


@pytest.mark.parametrize("size", [20, 100, 600])
@pytest.mark.parametrize("noise", [0, 0.08])
@pytest.mark.parametrize(
    "colors",
    [[0.1, 0.5, 0.9], [[0.2, 0.6, 0.2], [0.9, 0.1, 0.1], [0.3, 0.4, 1]]],
    ids=["grey", "rgb"],
)
def test_finds_shapes(size, noise, colors):
    truth = shapes(size)
    image = np.array(colors)[truth]
    labels = segment_image(image + np.random.default_rng(0).normal(0, noise, image.shape), 3)
    assert agreement(truth, labels) >= (0.97 if noise else 1)


def test_keeps_a_small_object():
    image = np.zeros((200, 200))
    image[50:54, 120:124] = 1
    assert_array_equal(segment_image(image, 2), image + 1)


def test_tells_texture_from_an_even_area_of_the_same_mean():
    truth = np.repeat([np.arange(120) >= 50], 100, axis=0)
    image = truth * np.random.default_rng(0).normal(size=truth.shape)
    assert agreement(truth, segment_image(image, 2)) > 0.9


def test_one_picture_in_many_forms(photograph):
    grey = photograph[..., 1]
    opaque = np.full_like(grey, 255)
    forms = [grey / 255, np.float32(grey) / 255, grey.astype(np.uint16) * 257, grey * 1e-30]
    forms += [grey.astype(int) - 128, np.asfortranarray(grey), grey.tolist(), grey[..., None]]
    forms += [np.dstack([grey, opaque]), np.dstack([grey] * 3), np.dstack([grey] * 3 + [opaque])]
    expected = segment_image(grey, 6)
    for form in forms:
        assert_array_equal(segment_image(form, 6), expected)
    expected = segment_image(photograph, 6)
    for form in (np.float32(photograph) / 255, np.dstack([photograph, opaque])):
        assert_array_equal(segment_image(form, 6), expected)


@pytest.mark.parametrize("n_segments", [1, 2, 16, 900])
def test_photograph_has_the_connected_segments_asked_for(photograph, n_segments):
    assert_connected_segments(segment_image(photograph, n_segments), n_segments)


def test_narrow_grey_image_is_not_colour():
    image = np.repeat([[0] * 3, [200] * 3], 5, axis=0).astype(np.uint8)
    assert_array_equal(segment_image(image, 2), image // 200 + 1)


@pytest.mark.parametrize(
    ("shape", "n_segments"), [((1, 1), 1), ((1, 9), 3), ((3000, 1), 4), ((60, 60), 5), ((3, 3), 9)]
)
def test_constant_images(shape, n_segments):
    assert_connected_segments(segment_image(np.ones(shape), n_segments), n_segments)


@pytest.mark.parametrize("size", [60, 700])
def test_masked_pixels_have_no_effect(size):
    truth = shapes(size)
    mask = np.hypot(*(np.mgrid[:size, :size] / size - 0.4)) < 0.4
    labels = segment_image(np.where(mask, truth, np.nan), 3, mask=mask)
    assert_array_equal(labels > 0, mask)
    assert_array_equal(labels, segment_image(np.where(mask, truth, 1e6), 3, mask=mask))
    assert agreement(truth[mask], labels[mask]) == 1


def test_mask_in_more_pieces_than_segments():
    mask = np.indices((50, 50)).sum(axis=0) % 2 == 0
    with pytest.warns(UserWarning, match="1250 separate pieces"):
        labels = segment_image(np.ones((50, 50)), 4, mask=mask)
    assert_array_equal(labels[mask], np.arange(1, 1251))


@pytest.mark.every_path
@pytest.mark.filterwarnings("ignore:mask has")
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**32), st.integers(1, 50), st.integers(1, 50), st.sampled_from([0, 0.1, 0.4])
)
def test_segments_are_connected_under_any_mask(seed, height, width, holes):
    rng = np.random.default_rng(seed)
    mask = rng.random((height, width)) >= holes
    mask[0, 0] = True
    n_segments = int(rng.integers(1, min(mask.sum(), 20) + 1))
    labels = segment_image(rng.integers(0, 3, (height, width, 3)), n_segments, mask=mask)
    assert_array_equal(labels > 0, mask)
    assert_connected_segments(labels, max(n_segments, ndimage.label(mask)[1]))


def test_lab_of_known_colours():
    colors = np.array([[[255, 0, 0], [0, 0, 255], [255, 255, 255], [0, 0, 0]]])
    expected = [[53.24, 80.09, 67.20], [32.30, 79.19, -107.86], [100, 0, 0], [0, 0, 0]]
    assert_allclose(to_lab(colors, np.ones((1, 4), bool))[:, 0].T, expected, atol=0.1)


def test_superpixels_do_not_depend_on_the_scan_size(monkeypatch):
    lab = np.random.default_rng(0).random((3, 40, 30), np.float32) * 100
    mask = np.ones((40, 30), bool)
    labels, count = superpixels.superpixels(lab, mask, 50)
    assert_connected_segments(labels + 1, count)
    assert count == 50
    monkeypatch.setattr(superpixels, "SCAN_PIXELS", 100)
    assert_array_equal(superpixels.superpixels(lab, mask, 50)[0], labels)


def test_histograms_share_pixels_between_bins():
    rng = np.random.default_rng(0)
    labels, plane = rng.integers(-1, 3, (6, 8), np.int32), rng.uniform(-2, 12, (3, 4))
    values = np.kron(plane.clip(0, 10), np.ones((2, 2)))
    shares = np.maximum(1 - np.abs(values[..., None] / 2 - np.arange(6)), 0)
    expected = [shares[labels == region].sum(axis=0) for region in range(3)]
    assert_allclose(cues._histograms(labels, 3, plane, 2, cues.Bins(0, 10, 6, 1)), expected, 1e-4)


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize(("offset", "faults"), [(0, [65535]), (30_000, [65535, 0])])
def test_hot_and_dead_pixels_do_not_flatten_the_picture(size, noise, channels, offset, faults):
    truth = shapes(size)
    image = np.random.default_rng(0).normal(40 + 60 * truth, noise, (channels, size, size))
    image = np.uint16(np.moveaxis(image, 0, -1) + offset)
    clean = agreement(truth, segment_image(image, 3))
    image[[0, 9][: len(faults)], 0, 0] = faults
    assert agreement(truth, segment_image(image, 3)) > max(clean - 0.01, 0.9)


@pytest.mark.parametrize("place", [np.s_[50:54, 60:64], np.s_[50:60, 60:70], np.s_[20:180, 90:92]])
def test_a_rare_bright_object_is_no_hot_pixel(place):
    truth = np.zeros((200, 200), int)
    truth[place] = 1
    image = np.random.default_rng(0).normal(1000 * truth)
    assert agreement(truth, segment_image(image, 2)) > 0.95


def test_both_stains_count_whatever_their_units():
    truth = shapes(100)
    stains = np.random.default_rng(0).normal(np.dstack([truth == 1, truth == 2]), 0.05)
    assert agreement(truth, segment_image(stains * [3000, 50], 3)) > 0.99


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_masked_array_is_its_own_mask(channels):
    truth = shapes(60)
    image, mask = np.multiply.outer(truth, np.ones(channels)), np.indices(truth.shape)[1] < 55
    image[:5] = -9999
    inside = mask & (np.indices(truth.shape)[0] >= 5)
    image = np.ma.masked_equal(image, -9999)
    assert_array_equal(segment_image(image, 3, mask=mask), segment_image(truth, 3, mask=inside))
    with pytest.raises(ValueError, match="image has masked values"):
        image_graph(image, **UNIT, radius=1)


def test_harmless_underflow_is_ignored():
    image = np.random.default_rng(0).integers(0, 256, (30, 30))
    with np.errstate(all="raise"):
        assert image_graph(image, **UNIT, radius=2).nnz
        assert segment_image(image * 1e-310, 3).max() == 3
