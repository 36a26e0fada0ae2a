from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from catalog.management.base import RbirCommand


class Command(RbirCommand):
    help = "Verify every byte of the index files, and that they hold the MetaDB's images."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--repair", action="store_true", help="rebuild what is damaged from the MetaDB")

    def handle(self, repair: bool, **_: Any) -> None:
        # Here rather than at the top, so that --help does not wait for the engine.
        from search.builds import all_indexes

        if settings.SHARDS:
            from search.shards.handover import check
        else:
            from search.checking import check

        damaged = 0
        for index in all_indexes():
            for sound, line in check(index, repair):
                self.stdout.write(line)
                damaged += not sound
        if damaged:
            kind = "Damaged or unchecked" if settings.SHARDS else "Damaged"
            raise CommandError(f"{kind} indexes: {damaged}. `check_index --repair` rebuilds them.")
