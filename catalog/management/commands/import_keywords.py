from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from catalog.management.base import RbirCommand
from catalog.paths import printable, readable, typed_path
from catalog.sheets.reading import SheetError
from catalog.sheets.tagging import import_keywords


class Command(RbirCommand):
    help = "Tag photos from a spreadsheet's CSV."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=typed_path, help='a CSV with the headings "File", "Path" or "Id", and "Keywords"'
        )

    def handle(self, file: Path, **_: Any) -> None:
        try:
            sheet = file.open("rb")
        except OSError as error:
            raise CommandError(f"Cannot read {readable(file)}: {error.strerror}.") from error
        try:
            with sheet:
                report = import_keywords(sheet)
        except SheetError as error:
            raise CommandError(f"{printable(str(error))} Nothing was imported.") from error
        for line, photo, cause in report.misses:
            self.stderr.write(printable(f"Line {line}: {photo}: {cause}"))
        if report.unread:
            self.stderr.write(printable(f"Columns not read: {', '.join(report.unread)}"))
        self.stdout.write(
            f"rows {report.rows:,}, photos {report.photos:,}, tags added {report.added:,}, "
            f"rows unmatched {len(report.misses):,}"
        )
        if report.misses:
            raise CommandError("Some rows were not matched. The others were imported.")
