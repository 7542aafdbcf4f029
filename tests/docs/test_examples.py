"""Every example runs, gives the answers that its page discusses, and fits that page."""

import re
from functools import cache

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import homogeneity_score

from docs import redraw
from skclust.metrics import clustering_accuracy

# What may differ between machines: in the blocks whose titles match, the text that matches.
VARYING = {
    "": r"[\d.,]+ +(ms|s|times)\b",
    "(?i)seconds|race|first call": r"-?\d+\.\d+",
    "moved along x": r"\de[-+]\d\d",  # Rounding errors.
    "(?i)topics": r"(?s)(?<=opics\n).*",  # The texts are SciPy's docstrings.
    "Communities": r"\d+ characters: .*|modularity .*",  # BLAS' rounding decides near ties.
}


def lasting_output(page):
    """Return the lines of a page's output blocks, without what varies and without alignment."""
    lines = []
    for block in redraw.OUTPUT_BLOCK.finditer(page):
        text = block[0]
        for title, varying in VARYING.items():
            text = re.sub(varying, "?", text) if re.search(title, block[1]) else text
        lines += [" ".join(line.split()) for line in text.splitlines()]
    return lines


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    return cache(lambda name, *arguments: redraw.run_example(name, folder, arguments))


@pytest.fixture
def results(run):
    """Run an example, check it against its page, and return its variables."""

    def checked(name):
        variables, output, figures = run(name)
        page = redraw.PAGES[name].read_text(encoding="utf-8")
        fresh = lasting_output(redraw.with_output(page, output))
        assert lasting_output(page) == fresh, f"Stale output: run python docs/redraw.py {name}"
        assert all(f"figures/{figure.name})" in page for figure in figures)
        return variables

    return checked


def test_every_script_has_a_page():
    scripts = {script.stem for script in redraw.EXAMPLES.glob("*.py")}
    assert scripts - {"two_moons_files"} == set(redraw.PAGES)


def test_output_replaces_only_its_own_block():
    page = "# Page\n\n```text\n# One\nold\n```\n\n```text\nkept\n```\n"
    assert redraw.with_output(page, "# One\nnew\n\n") == page.replace("old", "new")
    with pytest.raises(ValueError, match="# Two"):
        redraw.with_output(page, "# One\nnew\n# Two\n")


def test_stale_output_is_noticed_and_another_time_is_not():
    page = "```text\n# One\naccuracy 96.7%, in 9.1 ms\n```\n"
    assert lasting_output(page) != lasting_output(page.replace("96.7", "96.8"))
    assert lasting_output(page) == lasting_output(page.replace("9.1", " 12.5"))


def test_quickstart(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = results("quickstart")
    assert found["confusion"].trace() == 145
    assert found["moon_accuracy"] == 1
    assert found["ours"].inertia_ == pytest.approx(found["theirs"].inertia_, rel=1e-9)
    assert not list(tmp_path.iterdir())


def test_six_pixels(results):
    found = results("six_pixels")
    assert_array_equal(found["kmeans"].labels_, [0, 0, 1, 0, 0, 1])
    assert_allclose(found["kmeans"].cluster_centers_, [[0.5], [2.5]])
    assert_allclose(np.log(found["W"][0, 1:]), [-2, -5, -1, -3, -9])
    assert found["eigenvalues"][0] == pytest.approx(0.013750, abs=1e-6)
    assert found["ncut"].eigenvalues_[1] == pytest.approx(0.071829, abs=1e-6)
    assert clustering_accuracy([0, 0, 1, 0, 0, 1], found["ncut"].labels_) == 1
    assert_allclose([found["ncut"].ncut_, min(found["cuts"])], 0.073941, atol=1e-6)


def test_six_pixels_takes_another_image(run):
    """Its two parts are so unlike that the second eigenvalue is lost in rounding."""
    image = "[[10,20,200],[15,180,220]]"
    found, output, _ = run("six_pixels", image, "--start", "0", "255", "--sigma-value", "10")
    assert output.count("groups  [1 2 4] [3 5 6]") == 2
    for model in (found["kmeans"], found["ncut"]):
        assert clustering_accuracy([0, 0, 1, 0, 1, 1], model.labels_) == 1


@pytest.mark.parametrize(
    ("image", "cause"),
    [("[[1,2],[3]]", "equal rows"), ("[[1]]", "2 to 30"), ("[[0,1,255]]", "--sigma-value")],
)
def test_six_pixels_names_the_fault_of_an_image(run, capsys, image, cause):
    with pytest.raises(SystemExit):
        run("six_pixels", image)
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_softmax(results):
    found = results("softmax")
    assert_allclose(found["formula"], found["numerical"].x, atol=1e-5)
    assert_allclose(found["curves"][:, -1], [1, 0, 0], atol=1e-12)
    assert_allclose(found["model"].cluster_centers_, found["lloyd"].cluster_centers_, atol=1e-3)


def test_two_moons(results):
    found = results("two_moons")
    assert found["agrees"]
    assert clustering_accuracy(found["y"], found["best"].labels_) == 1
    assert clustering_accuracy(found["y"], found["plain"].labels_) < 0.8


def test_two_moons_needs_no_labels_and_no_units(run, tmp_path):
    default = run("two_moons").variables
    np.savetxt(tmp_path / "points.csv", 1000 * default["X"], delimiter=",")
    found = run("two_moons", str(tmp_path / "points.csv")).variables
    assert found["y"] is None
    assert clustering_accuracy(default["y"], found["best"].labels_) > 0.99


def test_two_moons_stops_with_the_readers_message(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("two_moons", "absent.csv")
    assert "absent.csv: cannot be opened" in capsys.readouterr().err


def test_quadratic(results):
    found = results("quadratic")
    for solve in (found["by_svd"], found["by_normal_equations"]):
        assert_allclose(solve(found["A"], found["y"]), found["coefficients"], rtol=1e-10)
    assert found["ranks"] == [3, 2]
    normal_equations, _, estimator = found["errors"]
    assert estimator < 1e-10 < 1e-3 < normal_equations


def test_memory_order(results):
    found = results("memory_order")
    A, b = np.arange(6.0).reshape(2, 3), np.full(2, np.nan)
    for multiply in found["methods"].values():
        multiply(A, np.array([1.0, 2.0, 3.0]), b)
        assert_array_equal(b, [8, 26])
    assert found["matrices"]["Fortran"].flags.f_contiguous


def test_iris_kmeans(results):
    found = results("iris_kmeans")
    assert found["model"].converged_
    assert found["confusion"].trace() in (133, 134)
    assert found["objectives"].min() == pytest.approx(78.851441)
    assert all(correlation < -0.95 for correlation in found["correlations"].values())
    assert found["true_objective"] == pytest.approx(89.2974)


def test_iris_linkage(results):
    found = results("iris_linkage")
    right = [150 * clustering_accuracy(found["y"], one.labels_) for one in found["models"].values()]
    assert_allclose(right[:2], [134, 102])
    assert right[2] > 134
    assert found["agrees"]


def test_everyday(results):
    found = results("everyday")
    species = found["profile"]["mean"].filter(like="species=")
    assert np.average(species.max(axis=1), weights=found["profile"]["size"]) > 0.85
    assert np.bincount(found["groups"]).min() == 45
    assert found["stability"]["count fixed"].min() > 0.85
    assert found["mistakes_flagged"] == 1
    assert np.median(found["topic_stability"]) > 0.75
    assert np.mean(found["foreign"] < found["cutoff"]) > 0.9
    assert_array_equal(found["loaded"].predict(found["table"]), found["segments"])
    assert homogeneity_score(found["sources"], found["topics"]) > 0.6
    assert nx.community.modularity(found["graph"], found["communities"]) > 0.45
    for search in found["searches"].values():
        assert clustering_accuracy(found["y"], search.predict(found["X"])) > 0.99
    assert all(found["race"])


def test_shapes(results):
    accuracy = results("shapes")["accuracy"]
    assert all(share > 0.9 for (_, name), share in accuracy.items() if name == "NormalizedCut")
    assert all(share > 0.9 for (_, name), share in accuracy.items() if name == "SingleLinkage")
    assert accuracy["rings", "LloydKMeans"] < 0.7 < accuracy["touching blobs", "LloydKMeans"]
