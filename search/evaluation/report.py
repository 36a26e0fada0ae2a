"""Writes an experiment's figures as CSV, as plots and as a table."""

import csv
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from search.evaluation.measuring import Measured


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def table(measured: list[Measured]) -> list[list[str]]:
    """A header, and a row for each run."""
    keys = list(dict.fromkeys(key for run in measured for key in run.settings))
    return [
        [*keys, *measured[0].figures],
        *(
            [_text(run.settings.get(key, "")) for key in keys]
            + [
                f"{value:.1f}" if name.endswith("_ms") else f"{value:.4f}"
                for name, value in run.figures.items()
            ]
            for run in measured
        ),
    ]


def write_report(measured: list[Measured], title: str, folder: Path) -> None:
    with (folder / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table(measured))
    names = list(measured[0].figures)
    _plot(measured, [name for name in names if not name.endswith("_ms")], title).savefig(
        folder / "quality.png"
    )
    _plot(measured, [name for name in names if name.endswith("_ms")], title).savefig(folder / "timings.png")


def _plot(measured: list[Measured], names: list[str], title: str) -> Figure:
    """A panel of bars for each figure, with a bar for each run."""
    labels = [
        ", ".join(
            value if key == "preset" else f"{key} {_text(value)}" for key, value in run.settings.items()
        )
        for run in measured
    ]
    figure = Figure(figsize=(3 + 3 * len(names), 1.2 + 0.3 * len(measured)), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, names, strict=True):
        bars = panel.barh(range(len(measured)), [run.figures[name] for run in measured], color="#14665c")
        panel.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
        panel.set_xlabel(name.replace("_", " "))
        panel.margins(x=0.15)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(measured)), [label[:70] for label in labels], parse_math=False)
    panels[0].invert_yaxis()
    figure.suptitle(title, parse_math=False)
    return figure
