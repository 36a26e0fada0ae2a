import argparse
import json
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from catalog.importing import folder_library, scan
from catalog.management.base import RbirCommand, existing_folder
from catalog.preset_names import preset_names
from search.management.waiting import index_and_wait, summary


def _presets(text: str) -> list[str]:
    try:
        return preset_names(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from error


class Command(RbirCommand):
    help = (
        "Index a folder in place, and return when all of it is searchable. Run it again to pick up changes."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", type=existing_folder)
        parser.add_argument("--presets", metavar="A,B", type=_presets, help="default: RBIR_PRESETS")
        parser.add_argument("--json", dest="as_json", action="store_true", help="print the counts as JSON")

    def handle(self, folder: Path, presets: list[str] | None, as_json: bool, **_: Any) -> None:
        counts = index_and_wait(scan(folder_library(folder, presets))).counts()
        self.stdout.write(json.dumps(counts) if as_json else summary(counts))
