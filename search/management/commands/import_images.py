import argparse
import json
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from catalog.estimate import NoRoom
from catalog.importing import folder_library, scan
from catalog.management.base import RbirCommand, existing_folder
from catalog.models import Library
from catalog.outages import patiently
from catalog.paths import printable
from catalog.preset_names import preset_names
from catalog.scans.leases import Report
from catalog.scans.walk import raw_advice
from search.management.waiting import index_and_wait, summary


def _presets(text: str) -> list[str]:
    try:
        return preset_names(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from error


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _say_passed_over(library: Library, report: Report) -> None:
    if report.offline and library.files.exists():
        _say(f"The folder {library} is empty. Is its disk or share mounted? Its photos stay searchable.")
    for path, cause in report.unreadable:
        _say(f"Could not look into {Path(str(library), path)}: {cause}.")
    if report.more_unreadable:
        _say(f"Nor into {report.more_unreadable:,} more.")
    if report.skipped:
        _say(f"Skipped: {', '.join(f'{count:,} {kind}' for kind, count in report.skipped)}.")
    if advice := raw_advice(dict(report.skipped)):
        _say(advice)


class Command(RbirCommand):
    help = (
        "Index a folder in place, and return when all of it is searchable. Run it again to pick up changes."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", type=existing_folder)
        parser.add_argument("--presets", metavar="A,B", type=_presets, help="default: RBIR_PRESETS")
        parser.add_argument("--json", dest="as_json", action="store_true", help="print the counts as JSON")

    def handle(self, folder: Path, presets: list[str] | None, as_json: bool, **_: Any) -> None:
        library = folder_library(folder, presets)
        try:
            result = patiently(lambda: scan(library, _say))
        except NoRoom as refusal:
            if not library.files.exists():  # Otherwise the schedule would import it once there is room.
                library.delete()
            raise CommandError(refusal) from refusal
        _say_passed_over(library, result.report)
        counts = patiently(index_and_wait(result).counts)
        self.stdout.write(json.dumps(counts) if as_json else summary(counts))
