from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from catalog.management.base import RbirCommand
from catalog.models import Image
from catalog.paths import readable, typed_path
from rbir_site import backups


class Command(RbirCommand):
    help = "Copy the catalogue, the uploads and the thumbnails to a new folder, while RBIR runs."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", type=typed_path)

    def handle(self, folder: Path, **_: Any) -> None:
        backups.back_up(folder)
        self.stdout.write(
            f"Backed up the catalogue of {Image.objects.count():,} photos to {readable(folder)}."
        )
