import signal
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from filelock import FileLock, Timeout

from catalog.management.base import RbirCommand, existing_folder


class Command(RbirCommand):
    help = "Start the web server and the indexing workers, import FOLDER, and print a link that signs you in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", nargs="?", type=existing_folder)
        parser.add_argument(
            "--port", metavar="N", type=int, help="default: 8000, or a free one if that is taken"
        )

    def handle(self, folder: Path | None, port: int | None, **_: Any) -> None:
        from rbir_site.server import serve  # Here, so that --help does not wait for the engine.

        # SIGINT too: a shell starts background jobs with it ignored.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit(0))
        try:
            lock = FileLock(settings.DATA_DIR / "serve.lock").acquire(timeout=0)
        except Timeout:
            raise CommandError(
                f"RBIR is already serving {settings.DATA_DIR}. To add a folder to it, use import_images."
            ) from None
        with lock:
            serve(folder, port, self.stdout.write)
