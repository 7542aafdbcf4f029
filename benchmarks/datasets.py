"""The benchmarks' inputs: public data sets from the `--data` folder, and generated ones.

The folder may hold any of these. A case whose file is absent is skipped.

- `battery/*/NAME.data.gz`, `NAME.labels0.gz`: M. Gagolewski's clustering-data-v1.
- `bsds/ID.jpg`, `ID.mat`: the BSDS500 test set (Arbelaez, Maire, Fowlkes and Malik).
- `t10k-images-idx3-ubyte.gz`, `t10k-labels-idx1-ubyte.gz`: MNIST (LeCun, Cortes and Burges).
- `letter-recognition.data`, `iris.data`: the UCI Machine Learning Repository.
- `real/NAME.npz`, `NAME.labels.gz`: labelled sets, sparse or as the array `X`. satimage,
  optdigits, segment, wine, wisconsin and libras (UCI, through KEEL); coil20 (Nene, Nayar and
  Murase); orl (AT&T Laboratories Cambridge); basehock (20 Newsgroups); m10 (CiteSeer titles);
  banking77 (Casanueva et al., embedded by all-MiniLM-L6-v2).
- `small/NAME.npz`, `NAME.labels.gz`: small labelled sets. ionosphere, australian, led7, votes and
  vowel (UCI, through KEEL); pixraw, lung and lymphoma (through scikit-feature).
- `graphs/NAME.npz`, `NAME.labels.gz`: networks with known communities, collected by V. Ivashkin.
- `Pontius.dat`: NIST's Statistical Reference Datasets.
- `Twomoons.mat`: 400 points (`twomoons`) and their classes (`labels`).
"""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.io import loadmat
from sklearn.datasets import load_sample_image, make_circles, make_moons
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.case import MissingData

_folder: Path | None = None


class Labelled(NamedTuple):
    """Rows and their classes, numbered from 0. Noise is -1."""

    X: np.ndarray
    y: np.ndarray

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1


class Photograph(NamedTuple):
    """An RGB image, and the label images that several people drew for it."""

    image: np.ndarray
    segmentations: list[np.ndarray]


class Certified(NamedTuple):
    """A regression problem with certified coefficients and standard errors, constant first."""

    X: np.ndarray
    y: np.ndarray
    coefficients: np.ndarray
    standard_errors: np.ndarray


def use_folder(folder: Path | None) -> None:
    """Say where the public data sets are."""
    global _folder
    _folder = folder


def _find(pattern: str) -> list[Path]:
    return sorted(_folder.glob(pattern)) if _folder else []


def _file(pattern: str) -> Path:
    if found := _find(pattern):
        return found[0]
    raise MissingData(f"it needs `{pattern}` in the `--data` folder.")


def battery_names() -> list[str]:
    """The battery's sets, as "sipu/a2". Without any, one name whose case is reported skipped."""
    paths = _find("battery/*/*.data.gz")
    return [f"{path.parent.name}/{path.name.removesuffix('.data.gz')}" for path in paths] or ["*/*"]


def battery(name: str) -> Labelled:
    """One labelled set, named as "sipu/a2" or just "a2"."""
    stem = f"battery/{name}" if "/" in name else f"battery/*/{name}"
    X = np.loadtxt(_file(f"{stem}.data.gz"), ndmin=2)
    return Labelled(X, np.loadtxt(_file(f"{stem}.labels0.gz"), dtype=np.intp) - 1)


def names_in(folder: str) -> list[str]:
    """The sets in "real", "small" or "graphs". Without any, one name, whose case is skipped."""
    return [path.stem for path in _find(f"{folder}/*.npz")] or ["*"]


def labelled(folder: str, name: str) -> Labelled:
    """One real data set, or one network's adjacency matrix."""
    path = _file(f"{folder}/{name}.npz")
    with np.load(path) as arrays:
        X = arrays["X"] if "X" in arrays else sparse.load_npz(path)
    if sparse.issparse(X):  # scikit-learn's solvers refuse 64-bit indices, which this narrows.
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)
    classes = np.loadtxt(path.with_suffix(".labels.gz"), dtype=str)
    return Labelled(X, np.unique(classes, return_inverse=True)[1])


def bsds_names() -> list[str]:
    """The photographs' numbers. Without any, one name whose case is reported skipped."""
    return [path.stem for path in _find("bsds/*.jpg")] or ["*"]


def bsds(name: str) -> Photograph:
    """One photograph of the Berkeley segmentation data set."""
    from PIL import Image

    with Image.open(_file(f"bsds/{name}.jpg")) as image:
        pixels = np.array(image)
    drawings = loadmat(_file(f"bsds/{name}.mat"))["groundTruth"][0]
    return Photograph(pixels, [drawing["Segmentation"][0, 0] for drawing in drawings])


def mnist(dtype: DTypeLike = np.float64) -> Labelled:
    """10,000 digits of 784 pixels, from 0 to 255."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(_file(name).read_bytes()), np.uint8, offset=header)

    y = read("t10k-labels-idx1-ubyte.gz", header=8).astype(np.intp)
    X = read("t10k-images-idx3-ubyte.gz", header=16).reshape(len(y), -1)
    return Labelled(X.astype(dtype), y)


def _uci_table(name: str, class_column: int, dtype: DTypeLike) -> Labelled:
    table = np.loadtxt(_file(name).read_text().split(), dtype=str, delimiter=",")
    _, y = np.unique(table[:, class_column], return_inverse=True)
    return Labelled(np.delete(table, class_column, axis=1).astype(dtype, order="C"), y)


def letter(dtype: DTypeLike = np.float64) -> Labelled:
    """20,000 capital letters of 16 features."""
    return _uci_table("letter-recognition.data", 0, dtype)


def uci_iris(dtype: DTypeLike = np.float64) -> Labelled:
    """Iris as UCI distributes it: two rows differ from scikit-learn's copy."""
    return _uci_table("iris.data", -1, dtype)


def two_moons() -> Labelled:
    """400 points, sorted by class."""
    contents = loadmat(_file("Twomoons.mat"))
    _, y = np.unique(contents["labels"].ravel(), return_inverse=True)
    return Labelled(np.ascontiguousarray(contents["twomoons"]), y)


def pontius() -> Certified:
    """A load cell's calibration: 40 rows, with x up to three million."""
    lines = _file("Pontius.dat").read_text().splitlines()
    # The file's header gives these line numbers.
    coefficients, standard_errors = np.loadtxt(lines[30:33], usecols=(1, 2)).T
    y, x = np.loadtxt(lines[60:100]).T
    return Certified(x[:, None].copy(), y.copy(), coefficients, standard_errors)


def pixels(dtype: DTypeLike = np.float64) -> np.ndarray:
    """The 273,280 colours, from 0 to 1, of a photograph that ships with scikit-learn."""
    return (load_sample_image("china.jpg").reshape(-1, 3) / 255).astype(dtype)


def patches(n_rows: int, dtype: DTypeLike = np.float64, seed: int = 0) -> np.ndarray:
    """Random 10x10 colour patches (300 features) of the same photograph."""
    image = pixels(dtype).reshape(load_sample_image("china.jpg").shape)
    windows = sliding_window_view(image, (10, 10, 3))[:, :, 0]
    height, width = windows.shape[:2]
    chosen = np.random.default_rng(seed).choice(height * width, n_rows, replace=False)
    return windows[chosen // width, chosen % width].reshape(n_rows, -1)


def tfidf(
    n_rows: int = 20_000,
    n_words: int = 30_000,
    n_topics: int = 20,
    dtype: DTypeLike = np.float64,
    seed: int = 0,
) -> sparse.csr_matrix:
    """Unit-length rows for documents of about 120 words, drawn by Zipf's law.

    A third of a document's words follow its topic's own ranking of the vocabulary.
    """
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(n_rows), rng.integers(20, 220, n_rows))
    frequencies = 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, len(rows), p=frequencies / frequencies.sum())
    rankings = np.array([rng.permutation(n_words) for _ in range(n_topics)])
    topics = rng.integers(n_topics, size=n_rows)
    words = np.where(rng.random(len(rows)) < 1 / 3, rankings[topics[rows], words], words)
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words)), shape=(n_rows, n_words))
    return TfidfTransformer().fit_transform(counts).astype(dtype)


def blobs(
    n_rows: int,
    n_features: int,
    n_blobs: int,
    dtype: DTypeLike = np.float64,
    separation: float = 4.0,
    seed: int = 0,
) -> Labelled:
    """Unit Gaussians that overlap: in any dimension, centres are about `separation` apart."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(scale=separation / np.sqrt(2 * n_features), size=(n_blobs, n_features))
    y = rng.integers(n_blobs, size=n_rows)
    X = rng.standard_normal((n_rows, n_features))
    X += centers[y]
    return Labelled(X.astype(dtype, copy=False), y)


def uneven(data: Labelled, seed: int = 0) -> Labelled:
    """The same set with its classes thinned, by factors from 1 to 30."""
    rng = np.random.default_rng(seed)
    chances = rng.permutation(np.geomspace(1, 1 / 30, data.n_classes))
    rows = np.flatnonzero(rng.random(len(data.y)) < chances[data.y])
    return Labelled(data.X[rows], np.unique(data.y[rows], return_inverse=True)[1])


def thin_shapes(seed: int) -> list[Labelled]:
    """Rings, moons, spirals and lines with so few rows that 20 neighbours reach across."""
    rng = np.random.default_rng(seed)
    n_rows, n_arms = rng.integers(100, 200), rng.integers(2, 4)
    turns = np.linspace(1, rng.uniform(7, 10), rng.integers(80, 160))
    arms = [(turns + 1) * np.exp(1j * (turns + 2 * np.pi * a / n_arms)) for a in range(n_arms)]
    spirals = np.concatenate(arms).view(float).reshape(-1, 2)
    along = np.cumsum(rng.choice([0.05, 1], (2, n_rows), p=[0.6, 0.4]), axis=1)
    lines = np.column_stack([along.ravel(), np.repeat([0, rng.uniform(1.6, 3)], n_rows)])
    return [
        Labelled(*make_circles(n_rows, noise=0.04, factor=0.6, random_state=seed)),
        Labelled(*make_moons(n_rows // 2, noise=0.07, random_state=seed)),
        Labelled(rng.normal(spirals, 0.03), np.arange(n_arms).repeat(len(turns))),
        Labelled(lines, np.repeat([0, 1], n_rows)),
    ]


def rare_groups(seed: int) -> list[Labelled]:
    """Large clusters beside small groups that are apart, but light or not far."""
    rng = np.random.default_rng(seed)

    def clouds(sizes: list[int], n_features: int, distance: float) -> Labelled:
        y = np.repeat(np.arange(len(sizes)), sizes)
        centers = distance / np.sqrt(2) * np.eye(len(sizes), n_features)
        return Labelled(rng.normal(centers[y]), y)

    X, y = make_circles(700, noise=0.04, factor=0.2, random_state=seed)
    corners = 2 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]).repeat(3, axis=0)
    ring = np.vstack([X, rng.normal(corners, 0.03)]), np.append(y, 2 + np.arange(4).repeat(3))
    return [
        Labelled(*ring),
        clouds([2000, 60], 5, 10),
        clouds([500, 400, 8], 30, 30),
        clouds([1200, 600, 40, 25], 20, 11),
    ]


def repeated_rows(seed: int) -> list[Labelled]:
    """Clusters with copies and near-copies: in one clump, in far piles, and all over."""
    rng = np.random.default_rng(seed)
    X, y = make_moons(600, noise=0.08, random_state=seed)
    clump = np.vstack([X, rng.normal(X[0], 1e-4, (100, 2))]), np.append(y, [y[0]] * 100)
    piles = np.vstack([X, np.repeat([[9, 9], [9, -9]], 40, 0)]), np.append(y, [2] * 40 + [3] * 40)
    all_over = rng.normal(X[:200].repeat(25, axis=0), 1e-4), y[:200].repeat(25)
    prototypes, classes = rng.integers(2, size=(4, 10)), rng.integers(4, size=800)
    flipped = (prototypes[classes] ^ (rng.random((800, 10)) < 0.1)).astype(float), classes
    return [Labelled(*data) for data in (clump, piles, all_over, flipped)]
