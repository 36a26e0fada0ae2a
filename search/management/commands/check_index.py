from typing import Any

from django.core.management import CommandError, CommandParser

from catalog.management.base import RbirCommand


class Command(RbirCommand):
    help = "Verify every byte of the index files, and that they hold the MetaDB's images."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--repair", action="store_true", help="rebuild what is damaged from the MetaDB")

    def handle(self, repair: bool, **_: Any) -> None:
        # Here rather than at the top, so that --help does not wait for the engine.
        from search.builds import all_indexes
        from search.catch_up import rebuild
        from search.checking import verify
        from search.index import IndexDamaged

        damaged = 0
        for index in all_indexes():
            with index.writing():
                try:
                    self.stdout.write(f"{index}: sound, {verify(index):,} images")
                except IndexDamaged as damage:
                    self.stdout.write(f"{index}: damaged: {damage}")
                    if repair and (statistics := index.statistics.last()):
                        rebuild(index, statistics)
                        self.stdout.write(f"{index}: rebuilt, {verify(index):,} images")
                    else:
                        damaged += 1
        if damaged:
            raise CommandError(f"Damaged indexes: {damaged}. `check_index --repair` rebuilds them.")
