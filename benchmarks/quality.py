"""Retrieval quality through `import_images` and `search --batch`."""

import statistics
from argparse import Namespace
from typing import Any

from benchmarks.installation import Installation
from benchmarks.labelled import LabelledSet
from benchmarks.tables import print_header, print_row


def run(options: Namespace) -> None:
    print_header(["Set", "Preset", "Query", "mAP", "Precision at 10", "at 50", "Median ms, all ranked"])
    for labelled in map(LabelledSet, options.sets):
        rbir = Installation(options.work / labelled.name)
        rbir.run("import_images", labelled.images, "--presets", options.presets)
        for preset in options.presets.split(","):
            for kind in ("box", "whole photo"):
                answers = list(rbir.answers(queries(labelled, preset, with_box=kind == "box")))
                rankings = [[result["path"] for result in answer["results"]] for answer in answers]
                figures = [*labelled.score(rankings), labelled.score(rankings, 50)[1]]
                milliseconds = statistics.median(answer["stats"]["elapsed_ms"] for answer in answers)
                print_row(labelled.name, preset, kind, *(f"{x:.3f}" for x in figures), f"{milliseconds:.0f}")


def queries(labelled: LabelledSet, preset: str, with_box: bool = True) -> list[dict[str, Any]]:
    return [
        {
            "references": [
                {"file": str(labelled.images / query["image"]), "parts": [{"box": query["box"]}] * with_box}
            ],
            "preset": preset,
            "k": 10_000,
        }
        for query in labelled.queries
    ]
