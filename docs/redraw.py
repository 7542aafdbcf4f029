"""Run the examples, redraw their figures and refresh the output shown in their pages.

An example names each figure, and starts each part of its output with a line "# Title". A figure
goes to docs/figures/NAME.png, and a part replaces the text block that starts with the same line.
"""

import argparse
import io
import re
import runpy
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import matplotlib
import numpy as np
from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parent
EXAMPLES = DOCS / "examples"
PAGES = {
    "quickstart": EXAMPLES / "README.md",  # First, since it times a process's first fit.
    "six_pixels": EXAMPLES / "six_pixels.md",
    "softmax": EXAMPLES / "softmax.md",
    "two_moons": EXAMPLES / "two_moons.md",
    "quadratic": EXAMPLES / "quadratic.md",
    "memory_order": EXAMPLES / "memory_order.md",
    "iris_kmeans": EXAMPLES / "iris_kmeans.md",
    "iris_linkage": EXAMPLES / "iris_linkage.md",
    "everyday": EXAMPLES / "everyday.md",
    "wine_maps": DOCS / "metrics-and-plots.md",
    "sorted_stream": DOCS / "large-data.md",
    "cluster_count": DOCS / "cluster-count.md",
    "shapes": DOCS / "choosing.md",
}
OUTPUT_BLOCK = re.compile(r"^```text\n(# [^\n]+)\n.*?^```$", re.MULTILINE | re.DOTALL)
DOTS_PER_INCH = 100


class Run(NamedTuple):
    variables: dict[str, Any]
    output: str
    figures: list[Path]


def run_example(name: str, folder: Path, arguments: Sequence[str] = ()) -> Run:
    """Run an example as a script, and save its figures in the folder instead of showing them."""
    script = str(EXAMPLES / f"{name}.py")
    matplotlib.use("agg")
    pyplot.close("all")
    try:
        with (
            patch.object(sys, "argv", [script, *arguments]),
            patch.object(sys, "path", [str(EXAMPLES), *sys.path]),
            patch.object(pyplot, "show"),
            np.printoptions(),  # A script may set its own.
            redirect_stdout(io.StringIO()) as output,
        ):
            variables = runpy.run_path(script, run_name="__main__")
        figures = [save_figure(label, folder) for label in pyplot.get_figlabels()]
    finally:
        pyplot.close("all")
    return Run(variables, output.getvalue(), figures)


def save_figure(label: str, folder: Path) -> Path:
    """Save a figure with a palette of 256 colours, which takes a third of the space."""
    figure, path = pyplot.figure(label), folder / f"{label}.png"
    figure.set_dpi(DOTS_PER_INCH)
    pixels, size = figure.canvas.print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    # The palette averages white with its neighbours, which would grey the background.
    image.putpalette([255 if level > 250 else level for level in image.getpalette()])
    image.save(path, optimize=True)
    return path


def with_output(page: str, output: str) -> str:
    """Return the page's text with each of its output blocks brought up to date."""
    parts = re.split(r"^(?=# )", output, flags=re.MULTILINE)[1:]
    by_title = {part.splitlines()[0]: part.rstrip() for part in parts}
    if unmatched := set(by_title) ^ set(OUTPUT_BLOCK.findall(page)):
        raise ValueError(f"In only one of the page and the output: {sorted(unmatched)}")
    return OUTPUT_BLOCK.sub(lambda block: f"```text\n{by_title[block[1]]}\n```", page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, help="save the figures here, and change no page")
    parser.add_argument("example", nargs="?", choices=PAGES, help="by default all of them")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the example")
    options = parser.parse_args()
    if options.arguments and not options.into:
        parser.error("the pages show the default runs: put --into FOLDER before the example")
    folder = options.into or DOCS / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    for name in [options.example] if options.example else PAGES:
        run = run_example(name, folder, options.arguments)
        if options.into:
            print(run.output)
        else:
            text = with_output(PAGES[name].read_text(encoding="utf-8"), run.output)
            PAGES[name].write_text(text, encoding="utf-8")
        print(f"{name}:", *(path.name for path in run.figures))


if __name__ == "__main__":
    main()
