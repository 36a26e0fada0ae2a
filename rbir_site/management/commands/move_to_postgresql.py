from typing import Any

from catalog.database import MOVED
from catalog.management.base import RbirCommand
from catalog.models import Image
from rbir_site.moving import move_to_postgresql


class Command(RbirCommand):
    help = "Move the data folder's SQLite catalogue into the empty database that RBIR_DATABASE_URL names."
    needs_database = False

    def handle(self, **_: Any) -> None:
        move_to_postgresql()
        self.stdout.write(
            f"Moved the catalogue of {Image.objects.visible().count():,} photos. Keep RBIR_DATABASE_URL set "
            f"from now on. The old file is in the data folder as {MOVED}: delete it once all is well."
        )
