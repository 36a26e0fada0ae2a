"""SIGKILLs and a full disk, during imports, uploads and reindexing, beside an undisturbed run.

The data folder is on a small tmpfs, which is mounted in a user namespace and goes with it. Linux only.
"""

import errno
import itertools
import random
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.archive import Archive, Owner, digest, make_photo, wait_for
from benchmarks.serving import Process
from benchmarks.tables import print_header, print_row
from search.evaluation.installation import SOURCE

KILLS = 50
SEED = 0
PHOTOS_AT_ONCE = 6
QUERIES = 6
NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]
HOLDERS = "SELECT DISTINCT holder FROM catalog_job WHERE holder != ''"
ALARMS = ["Rebuilding the index", "database is locked", "malformed"]  # In the log, though they may pass.
Episode = Generator[str, None, None]


def command(work: Path, kills: int, seed: int) -> list[str]:
    return [*NAMESPACE, sys.executable, "-m", "benchmarks.faults", str(work), str(kills), str(seed)]


def run(options: Namespace) -> None:
    work = options.work / "faults"
    shutil.rmtree(work, ignore_errors=True)
    sys.exit(subprocess.run(command(work, KILLS, SEED), cwd=SOURCE).returncode)


class Disturbance:
    """Each episode starts some work, and yields a line for each process that it has killed."""

    def __init__(self, work: Path, seed: int) -> None:
        self.rng, self.numbers = random.Random(seed), itertools.count()
        self.disk, self.folder, self.outbox = work / "disk", work / "photos", work / "outbox"
        self.rbir = Archive(self.disk / "data", work / "disturbed.log")
        self.unsent: list[Path] = []
        self.faults: list[str] = []
        self.to_come: list[Callable[[], Episode]] = []

    def new_photos(self, folder: Path, count: int = PHOTOS_AT_ONCE) -> list[Path]:
        return [make_photo(folder / f"{next(self.numbers):04}.jpg") for _ in range(count)]

    def send(self, owner: Owner) -> None:
        """Upload until one fails. A photo that was acknowledged is never sent again."""
        while self.unsent and owner.upload(self.unsent[0]):
            self.unsent.pop(0)

    def kill_worker(self, parent: Process, during: str) -> Iterator[str]:
        def busy() -> list[psutil.Process]:
            holders = {holder.rpartition(":")[2] for [holder] in self.rbir.rows(HOLDERS)}
            return [child for child in psutil.Process(parent.pid).children() if str(child.pid) in holders]

        wait_for(lambda: parent.poll() is not None or busy() or self.rbir.is_idle())
        time.sleep(self.rng.uniform(0, 0.4))
        if parent.poll() is None and (workers := busy()):
            with suppress(psutil.NoSuchProcess):
                workers[0].kill()
                yield f"A worker, {during}"

    def await_work(self, command: Process) -> None:
        wait_for(lambda: command.poll() is not None or not self.rbir.is_idle())

    def kill_writer(self, writer: Process, name: str) -> Iterator[str]:
        """As soon as it has made a new index file."""
        before = self.rbir.index_files()
        wait_for(lambda: writer.poll() is not None or self.rbir.index_files() - before, 0.0005)
        if writer.poll() is None:
            writer.kill()
            writer.wait()
            self.check_index()
            yield f"{name}, writing index files"

    def check_index(self) -> None:
        """At once, since a later rebuild would hide the damage. An index may not have been built yet."""
        with self.rbir.start("check_index") as check:
            lines = check.communicate()[0].splitlines()
        self.faults += [line for line in lines if "damaged" in line and "files are missing" not in line]

    def uploading(self) -> Episode:
        with self.rbir.serving() as (server, owner), ThreadPoolExecutor(1) as pool:
            self.unsent += self.new_photos(self.outbox)
            self.send(owner)
            yield from self.kill_worker(server, "during uploads")
            self.unsent += self.new_photos(self.outbox)
            sending = pool.submit(self.send, owner)
            left = self.rng.randrange(2, PHOTOS_AT_ONCE)
            wait_for(lambda: len(self.unsent) <= left or sending.done(), 0.001)
            time.sleep(self.rng.uniform(0, 0.02))
            server.kill()
            yield "The server, during uploads"

    def serving(self) -> Episode:
        with self.rbir.serving() as (server, owner):
            owner.ask("/status/reindex/", b"library=1")
            for _ in range(2):
                yield from self.kill_worker(server, "during reindexing")
            self.unsent += self.new_photos(self.outbox, 1)
            self.send(owner)
            yield from self.kill_writer(server, "The server")

    def importing(self) -> Episode:
        self.new_photos(self.folder / "large")
        with self.rbir.running("import_images", self.folder / "large") as importer:
            self.await_work(importer)
            yield from self.kill_worker(importer, "during an import")
            if importer.poll() is None:
                importer.kill()
                yield "`import_images`, during extraction"
        with self.rbir.running("import_images", self.folder / "large") as importer:
            yield from self.kill_writer(importer, "`import_images`")

    def reindexing(self) -> Episode:
        preset = self.rng.choice([[], ["--preset", "objects"], ["--preset", "same"]])
        with self.rbir.running("reindex", "--library", self.folder / "small", *preset) as reindexer:
            self.await_work(reindexer)
            yield from self.kill_worker(reindexer, "during reindexing")
            yield from self.kill_writer(reindexer, "`reindex`")

    def repairing(self) -> Episode:
        shutil.rmtree(self.rng.choice(sorted((self.rbir.data_dir / "index").iterdir())))
        with self.rbir.running("check_index", "--repair") as repairer:
            yield from self.kill_writer(repairer, "`check_index --repair`")

    def kill(self, times: int) -> Counter[str]:
        episodes = [self.uploading, self.serving, self.importing, self.reindexing, self.repairing]
        killed: Counter[str] = Counter()
        while killed.total() < times:
            self.to_come = self.to_come or self.rng.sample(episodes, len(episodes))
            with closing(self.to_come.pop()()) as victims:
                killed.update(itertools.islice(victims, times - killed.total()))
        return killed

    def fill_disk(self) -> None:
        """While workers extract and an import runs, and with uploads to come."""
        self.new_photos(self.folder / "large")
        with self.rbir.serving() as (server, owner):
            owner.ask("/status/reindex/", b"library=1")
            with self.rbir.running("import_images", self.folder / "large") as importer:
                wait_for(lambda: self.rbir.rows(HOLDERS))
                self.unsent += self.new_photos(self.outbox)
                _fill(self.disk / "ballast")
                self.send(owner)
                wait_for(lambda: _fill(self.disk / "ballast") and importer.poll() is not None)
                for _ in range(50):  # Long enough for the workers to meet it again and again.
                    _fill(self.disk / "ballast")
                    time.sleep(0.1)
            if not self.unsent:
                self.faults.append("The full disk refused no upload.")
            if "disk of the data folder is full" not in owner.ask("/status/"):
                self.faults.append("The status page did not tell of the full disk.")
            (self.disk / "ballast").unlink()
            owner.ask("/status/resume/", b"")  # Or work would go on only after half a minute.
            self.send(owner)
            wait_for(self.rbir.is_idle)
            if self.unsent or server.poll() is not None:
                self.faults.append("The server did not get over the full disk.")

    def finish(self) -> None:
        """As a person would: start the server again, and repeat what was never acknowledged."""
        with self.rbir.serving() as (_, owner):
            self.send(owner)
            wait_for(self.rbir.is_idle)
        self.rbir.run("import_images", self.folder / "large")


def _fill(ballast: Path) -> bool:
    try:
        with ballast.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    return True


def _undisturbed(work: Path, folder: Path, uploads: list[Path]) -> Archive:
    rbir = Archive(work / "undisturbed", work / "undisturbed.log")
    rbir.run("import_images", folder / "small")
    with rbir.serving() as (_, owner):
        if not all(map(owner.upload, uploads)):
            raise RuntimeError(f"An undisturbed upload failed: see {rbir.log}.")
        wait_for(rbir.is_idle)
    rbir.run("import_images", folder / "large")
    return rbir


def _lost_or_doubled(rbir: Archive, photos: list[Path], uploads: list[Path]) -> Iterator[str]:
    files = Counter(rbir.rows("SELECT name, content_hash FROM catalog_file WHERE NOT missing"))
    expected = Counter((photo.name, digest(photo)) for photo in photos)
    yield from (f"Not there exactly once: {name}" for name, _ in (files - expected) + (expected - files))
    images = rbir.rows("SELECT content_hash FROM catalog_image WHERE file_id IS NOT NULL")
    if sorted(content for [content] in images) != sorted(map(digest, photos)):
        yield "The images are not the photos."
    unfinished = "SELECT name, status, cause FROM catalog_file WHERE status NOT IN ('indexed', 'unchanged')"
    yield from ("{} is {}. {}".format(*row) for row in rbir.rows(unfinished))
    kept = map(digest, (rbir.data_dir / "media" / "uploads").glob("??/*"))
    if sorted(kept) != sorted(map(digest, uploads)):
        yield "The stored originals are not the uploaded photos."


def _searches(rbir: Archive, photos: list[Path]) -> list[list[Any]]:
    """Every photo's distance and matched region. Ids depend on the order of arrival, so they are left out."""
    queries = [
        {"references": [{"file": photo, "parts": parts}], "preset": preset, "k": len(photos)}
        for photo in photos[:: max(len(photos) // QUERIES, 1)][:QUERIES]
        for parts in ([], [{"box": [0.2, 0.2, 0.7, 0.8]}])
        for preset in ("objects", "same")
    ]
    return [
        sorted((hit["distance"], hit["path"], hit["matches"]) for hit in answer["results"])
        for answer in rbir.answers(queries)
    ]


def main(work: Path, kills: int, seed: int) -> list[str]:
    """Prints what was done, and gives the faults."""
    storm = Disturbance(work, seed)
    storm.disk.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", storm.disk], check=True)
    storm.new_photos(storm.folder / "small")
    storm.rbir.run("import_images", storm.folder / "small")
    killed = storm.kill(kills // 2)
    storm.fill_disk()
    killed += storm.kill(kills - kills // 2)
    storm.finish()

    uploads = sorted(storm.outbox.iterdir())
    photos = sorted(storm.folder.glob("*/*")) + uploads
    faults = storm.faults + list(_lost_or_doubled(storm.rbir, photos, uploads))
    faults += [line for line in storm.rbir.log.read_text().splitlines() if any(map(line.count, ALARMS))]
    with storm.rbir.start("check_index") as check:
        report = check.communicate()[0]
    if check.returncode or not report or report.count(f"sound, {len(photos):,} images") != report.count("\n"):
        faults.append(f"check_index says: {report}")
    answers = _searches(storm.rbir, photos)
    expected = _searches(_undisturbed(work, storm.folder, uploads), photos)
    equal = sum(
        ours == theirs and len(ours) == len(photos) for ours, theirs in zip(answers, expected, strict=True)
    )
    if equal < len(expected):
        faults.append("Searches differ from those of the undisturbed run.")

    print_header(["Killed", "Times"])
    for victim, times in sorted(killed.items()):
        print_row(victim, str(times))
    print(f"\n{killed.total()} kills and a full disk. {len(photos)} photos, {len(uploads)} of them uploaded.")
    print(f"{equal} of {len(expected)} searches equal the undisturbed run's. Faults: {len(faults)}.")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(main(Path(sys.argv[1]), *map(int, sys.argv[2:]))) or None)
