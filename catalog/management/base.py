import argparse
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from catalog.database import prepare_database
from catalog.paths import readable, typed_path
from segmentation.encoder import ModelUnavailable

# Django's options for developers still work, but would bury ours in --help.
_DJANGO_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
}


class RbirCommand(BaseCommand):
    """A command that works on a new data folder and reports a missing model in plain words."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = _DJANGO_OPTIONS
    needs_database = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        if self.needs_database:
            prepare_database()
        try:
            return super().execute(*args, **options)
        except ModelUnavailable as error:
            raise CommandError(error) from error


def existing_folder(text: str | Path) -> Path:
    folder = typed_path(text)
    try:
        next(folder.iterdir(), None)
    except OSError as error:
        raise argparse.ArgumentTypeError(
            f"cannot read the folder {readable(folder)}: {error.strerror}"
        ) from error
    return folder
