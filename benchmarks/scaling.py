"""Thesis 5.1.2 again: each method's time and candidates on random data, one setting varied at a time."""

import shutil
import statistics
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.random import default_rng

from benchmarks import synthetic
from benchmarks.stopwatch import timed
from benchmarks.tables import print_header, print_row
from search.engine import nearest_images

PLOTS = Path(__file__).resolve().parent.parent / "docs" / "plots"
QUERIES = 40
USUAL = {"images": 10_000, "regions": 8, "dimensions": 10, "k": 20}
VARIED = {
    "images": (1_000, 3_000, 10_000, 30_000, 100_000),
    "regions": (2, 4, 8, 16, 32),
    "dimensions": (4, 10, 32, 100, 384),
    "k": (1, 5, 20, 100, 1_000),
}
# Each line's name, and its colour, marker and dashes.
TIMES = {"scan": "C7s-", "ssa": "C0o-", "noa": "C1^-"}
COUNTS = {
    "scan: matchings": "C7s-",
    "ssa: matchings": "C0o-",
    "noa: matchings": "C1^-",
    "noa: candidates": "C1v--",
}


def run(options: Namespace) -> None:
    PLOTS.mkdir(exist_ok=True)
    print_header([*USUAL, *(f"{method} ms" for method in TIMES), *COUNTS])
    for varied, values in VARIED.items():
        points = []
        for value in values:
            setting = USUAL | {varied: value}
            points.append(_measure(options.work / "scaling", **setting))
            times, counts = (f"{points[-1][n]:.2f}" for n in TIMES), (f"{points[-1][n]:,.0f}" for n in COUNTS)
            print_row(*setting.values(), *times, *counts)
        _plot(varied, points).savefig(PLOTS / f"scaling-{varied}.png", dpi=100)


def _measure(folder: Path, images: int, regions: int, dimensions: int, k: int) -> dict[str, float]:
    """The median for each line of the plots. The queries are images of the collection, as in the thesis."""
    index = synthetic.build(folder, synthetic.uniform(default_rng(1), regions, dimensions), images)
    members = [entry.vectors for entry in index]
    queries = [np.array(members[oid]) for oid in default_rng(2).choice(images, QUERIES)]
    figures, answers = {}, []
    for method in TIMES:
        figures[method], rankings = timed(partial(nearest_images, index, k=k, method=method), queries)
        for stage in ("candidates", "matchings"):
            figures[f"{method}: {stage}"] = statistics.median(getattr(r.stats, stage) for r in rankings)
        answers.append([[hit.oid for hit in ranking] for ranking in rankings])
    assert all(answer == answers[0] for answer in answers), "the methods disagree"
    shutil.rmtree(folder)
    return figures


def _plot(varied: str, points: list[dict[str, float]]) -> Figure:
    figure = Figure((8, 3), layout="constrained")
    others = (f"{name} = {value:,}" for name, value in USUAL.items() if name != varied)
    figure.suptitle(", ".join(others), fontsize=10)
    values = VARIED[varied]
    panels = {"ms a query": TIMES, "images a query": COUNTS}
    for axes, (unit, lines) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, style in lines.items():
            axes.loglog(values, [point[name] for point in points], style, label=name, markersize=4)
        axes.set(xlabel=varied, ylabel=unit)
        axes.set_xticks(values, [f"{value:,}" for value in values])
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=8, frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return figure
