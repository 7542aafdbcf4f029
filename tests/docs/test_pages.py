"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib
import pytest
from matplotlib import pyplot

import skclust
from skclust import regression

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|\b(?:src|href)=\"([^\"]+)\"")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Yield the file and the anchor of each relative link and image."""
    for match in LINK.finditer(re.sub(r"`[^`]*`", "", prose(page))):
        url = urlsplit(match[1] or match[2])
        if not url.scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def python_blocks(page):
    text = page.read_text(encoding="utf-8")
    for block in FENCED.finditer(text):
        if block[2] == "python":
            # Blank lines in front make a traceback give the line in the page.
            padding = "\n" * text.count("\n", 0, block.start(3))
            yield padding + re.sub(f"(?m)^{block[1]}", "", block[3])


def run_blocks(page, blocks):
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    try:
        for code in blocks:
            exec(compile(code, str(page), "exec"), namespace)
    finally:
        pyplot.close("all")


@each_page
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks(page, [code for code in python_blocks(page) if "skl2onnx" not in code])


def test_the_onnx_recipe_runs():
    """skl2onnx and onnxruntime lag behind new releases of scikit-learn and Python."""
    for name in ("onnxruntime", "skl2onnx"):
        pytest.importorskip(name, exc_type=ImportError)
    page = ROOT / "docs" / "migrating.md"
    blocks = list(python_blocks(page))
    last = max(at for at, code in enumerate(blocks) if "skl2onnx" in code)
    run_blocks(page, blocks[: last + 1])


@each_page
def test_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_figure_is_shown():
    shown = {target for page in PAGES for target, _ in links(page)}
    assert set((ROOT / "docs" / "figures").glob("*.png")) <= shown


def test_the_reference_lists_every_public_name():
    listed = set()
    for block in FENCED.finditer((ROOT / "docs" / "api.md").read_text(encoding="utf-8")):
        module = re.search(r"currentmodule:: (\S+)", block[3])[1]
        listed |= {f"{module}.{name}" for name in re.findall(r"(?m)^   (\w+)$", block[3])}
    modules = skclust, skclust.metrics, skclust.plot
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    results = set(regression.__all__) - set(skclust.__all__)
    public |= {f"skclust.regression.{name}" for name in results}
    assert listed == public - {module.__name__ for module in modules}
