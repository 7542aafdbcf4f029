"""Draw every case's ratio from the files that `python -m benchmarks --json` wrote."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from skclust.plot import COLORS


def ratios_by_suite(files: list[Path]) -> dict[str, list[float]]:
    suites = {
        name: rows
        for file in files
        for name, rows in json.loads(file.read_text())["suites"].items()
    }
    return {name: [row["ratio"] for row in rows if row["ratio"]] for name, rows in suites.items()}


def draw(ratios: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(7.5, 1 + 0.4 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    for name, values in ratios.items():
        ax.scatter(values, [name] * len(values), color=COLORS[0], alpha=0.55, linewidths=0)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(
        xscale="log", xlabel="fastest peer's time over skclust's (a dot is a case)", ylabel="suite"
    )
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}x"))
    ax.grid(axis="x", alpha=0.3)
    ax.invert_yaxis()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    draw(ratios_by_suite(arguments.files)).savefig(arguments.picture, dpi=100)
