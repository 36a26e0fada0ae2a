"""A labelled set: images/, labels.json (file: labels) and queries.jsonl (image, label, box)."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


class LabelledSet:
    def __init__(self, folder: Path) -> None:
        self.name = folder.resolve().name
        self.images = folder.resolve() / "images"
        self.labels: dict[str, list[Any]] = json.loads((folder / "labels.json").read_text())
        self.queries = [json.loads(line) for line in (folder / "queries.jsonl").read_text().splitlines()]

    def score(self, rankings: Sequence[Sequence[str]], depth: int = 10) -> tuple[float, float]:
        """mAP and precision at `depth`, given a ranking of file names for each query."""
        scores = []
        for query, ranking in zip(self.queries, rankings, strict=True):
            # The query's own photo is dropped. A relevant photo that is never returned still counts.
            relevant = {name for name, labels in self.labels.items() if query["label"] in labels} - {
                query["image"]
            }
            hits = np.array([name in relevant for name in ranking if name != query["image"]])
            precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
            scores.append((precisions[hits].sum() / max(len(relevant), 1), hits[:depth].sum() / depth))
        mean_ap, precision = np.mean(scores, axis=0)
        return mean_ap, precision
