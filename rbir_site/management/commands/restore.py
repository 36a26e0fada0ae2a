from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from catalog.management.base import RbirCommand, existing_folder
from catalog.models import Image
from rbir_site import backups


class Command(RbirCommand):
    help = "Put a backup into a new data folder or an empty database, and build the index from it."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", type=existing_folder)

    def handle(self, folder: Path, **_: Any) -> None:
        from search.catch_up import catch_up  # Here, so that --help does not wait for the engine.

        backups.restore(folder)
        self.stderr.write("Building the index.", str)
        catch_up()
        self.stdout.write(f"Restored {Image.objects.visible().count():,} photos.")
