from typing import Any

from django.core.management import CommandParser

from catalog import jobs
from catalog.importing import Import
from catalog.management.base import RbirCommand
from catalog.models import File
from catalog.spaces import fetch_models, indexed_presets
from search.management.waiting import index_and_wait, summary


class Command(RbirCommand):
    help = "Extract every file again from its original. Search keeps answering meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--failed", action="store_true", help="only the files that could not be read")

    def handle(self, failed: bool, **_: Any) -> None:
        fetch_models(indexed_presets())
        queued, left_out = jobs.reindex(jobs.failed_files() if failed else File.objects.all())
        if left_out:
            self.stderr.write(left_out)
        self.stdout.write(summary(index_and_wait(Import(queued=queued)).counts()))
