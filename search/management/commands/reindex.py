from typing import Any

from django.core.management import CommandError, CommandParser

from catalog import jobs, workers
from catalog.importing import Import
from catalog.management.base import RbirCommand
from catalog.models import File, Library
from catalog.paths import typed_path
from catalog.spaces import fetch_models
from search.management.waiting import index_and_wait, summary


class Command(RbirCommand):
    help = "Extract files again from their originals: all, or those chosen. Search keeps answering meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--failed", action="store_true", help="only the files that could not be read")
        parser.add_argument("--library", metavar="FOLDER", help="only this imported folder, or `uploads`")
        parser.add_argument("--preset", help="only this preset, in the libraries that have it")
        switch = parser.add_mutually_exclusive_group()
        switch.add_argument("--pause", action="store_true", help="pause all indexing, and queue nothing")
        switch.add_argument("--resume", action="store_true", help="let indexing go on, and queue nothing")

    def handle(
        self, failed: bool, library: str | None, preset: str | None, pause: bool, resume: bool, **_: Any
    ) -> None:
        if pause or resume:
            if failed or library is not None or preset is not None:
                raise CommandError("--pause and --resume apply to all indexing, and take no other option.")
            jobs.set_paused(pause)
            workers.wake()
            self.stdout.write("Indexing is paused." if pause else "Indexing is resumed.")
            return
        libraries = list(Library.objects.all()) if library is None else [_library(library)]
        presets = sorted({name for chosen in libraries for name in chosen.presets})
        if preset is not None and preset not in presets:
            raise CommandError(
                f"Nothing here is indexed with the preset {preset!r}. In use: {', '.join(presets) or 'none'}."
                " `import_images FOLDER --presets` adds one."
            )
        fetch_models(presets)
        files = jobs.failed_files() if failed else File.objects.all()
        queued, left_out = jobs.reindex(files.filter(library__in=libraries), preset or "")
        if left_out:
            self.stderr.write(left_out)
        self.stdout.write(summary(index_and_wait(Import(queued=queued)).counts()))


def _library(text: str) -> Library:
    libraries = {library.root: library for library in Library.objects.all()}
    if found := libraries.get(str(typed_path(text).resolve())) or libraries.get(text.lower()):
        return found
    known = ", ".join(map(str, libraries.values())) or "none"
    raise CommandError(f"{text!r} is not a library. The libraries are: {known}.")
