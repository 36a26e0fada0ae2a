import argparse
import errno
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError

from catalog import media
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
    """A command that works on a new data folder and reports a missing model or a full disk in plain words."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = _DJANGO_OPTIONS
    needs_database = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.needs_database:
                prepare_database()
            return super().execute(*args, **options)
        except ModelUnavailable as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The MetaDB cannot be used: {error}") from error
        except media.WrongStore as error:
            raise CommandError(media.explain(error)) from error
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise CommandError(f"{error.strerror}. Make room, and run the command again.") from error
            raise


def existing_folder(text: str | Path) -> Path:
    folder = typed_path(text)
    try:
        next(folder.iterdir(), None)
    except OSError as error:
        raise argparse.ArgumentTypeError(
            f"cannot read the folder {readable(folder)}: {error.strerror}"
        ) from error
    return folder
