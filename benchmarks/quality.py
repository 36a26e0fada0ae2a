"""Every preset on each labelled set, through `manage.py evaluate`."""

import csv
import json
from argparse import Namespace

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import Installation
from segmentation.presets import PRESETS


def run(options: Namespace) -> None:
    presets = options.presets.split(",") if options.presets else list(PRESETS)
    options.work.mkdir(parents=True, exist_ok=True)
    experiment, out = options.work / "presets.toml", options.work / "report"
    experiment.write_text(f"[sweep]\npreset = {json.dumps(presets)}\n")
    for folder in options.sets:
        Installation(options.work / "unused").run(
            "evaluate", folder, experiment, "--out", out, "--work", options.work
        )
        header, *rows = csv.reader((out / "results.csv").read_text().splitlines())
        print_header([folder.resolve().name, *header[1:]])
        for row in rows:
            print_row(*row)
