"""Draw every case's ratio from the files that `python -m benchmarks --json` wrote."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from skclust.plot import COLORS

TITLES = {
    "everyday": "k-means, everyday tables",
    "kmeans": "k-means, same start",
    "kmeans_sizes": "k-means, large data",
    "samples": "k-means on a sample",
    "streams": "k-means on a stream",
    "one_feature": "k-means on one feature",
    "kmeans_auto": "k-means, finding k",
    "soft_kmeans": "soft k-means",
    "balanced": "k-means with size limits",
    "spectral": "spectral clustering of points",
    "graphs": "spectral clustering of networks",
    "embeddings": "spectral clustering, wide data",
    "images": "image segmentation",
    "linkage": "single linkage",
    "regression": "quadratic regression",
    "dask_cluster": "k-means on Dask",
}


def ratios_by_job(files: list[Path]) -> dict[str, list[float]]:
    suites = {
        name: rows
        for file in files
        for name, rows in json.loads(file.read_text())["suites"].items()
    }
    return {
        title: [row["ratio"] for row in suites[name] if row["ratio"]]
        for name, title in TITLES.items()
        if name in suites
    }


def draw(ratios: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(7.5, 1 + 0.4 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    for name, values in ratios.items():
        ax.scatter(values, [name] * len(values), color=COLORS[0], alpha=0.55, linewidths=0)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer (a dot is one input)")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}x"))
    ax.grid(axis="x", alpha=0.3)
    ax.invert_yaxis()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    draw(ratios_by_job(arguments.files)).savefig(arguments.picture, dpi=100)
