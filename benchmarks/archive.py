"""An installation that people add photos to, through its commands and over HTTP, for the fault run."""

import hashlib
import http.client
import json
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import PIL.Image

from benchmarks.serving import PATIENCE_SECONDS, Browser, Process, Site

T = TypeVar("T")
SCENES = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "ihc.png"]
BOUNDARY = "fault-run-boundary"


def make_photo(path: Path) -> Path:
    """A turned crop of one of scikit-image's photos. The name decides which."""
    rng = random.Random(path.name)
    with PIL.Image.open(str(files("skimage.data") / rng.choice(SCENES))) as scene:
        x, y = rng.randrange(scene.width - 200), rng.randrange(scene.height - 200)
        crop = scene.convert("RGB").rotate(rng.uniform(0, 360)).crop((x, y, x + 200, y + 150))
    path.parent.mkdir(parents=True, exist_ok=True)
    crop.save(path, quality=90)
    return path


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def wait_for(condition: Callable[[], T], seconds_between: float = 0.02) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing happened for {PATIENCE_SECONDS} s.")
        time.sleep(seconds_between)
    return result


class Owner(Browser):
    def __init__(self, link: str) -> None:
        super().__init__(link)
        self.ask(link)
        self.ask("/upload/")  # For its CSRF cookie.

    def upload(self, photo: Path) -> bool:
        """Whether the server said that it has the photo."""
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="photos"; filename="{photo.name}"'
        body = f"{head}\r\n\r\n".encode() + photo.read_bytes() + f"\r\n--{BOUNDARY}--\r\n".encode()
        headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}", "Accept": "application/json"}
        try:
            answer = json.loads(self.ask("/upload/", body, headers))
        except (OSError, http.client.HTTPException, ValueError):
            return False
        return answer["receipts"][0]["state"] in ("added", "known")


class Archive(Site):
    def __init__(self, data_dir: Path, log: Path) -> None:
        super().__init__(data_dir, log, RBIR_WORKERS="2")

    @contextmanager
    def serving(self) -> Iterator[tuple[Process, Owner]]:
        with self.listening() as (server, link):
            yield server, Owner(link)

    def rows(self, sql: str) -> list[Any]:
        with closing(sqlite3.connect(self.data_dir / "metadb.sqlite3", timeout=60)) as database:
            return database.execute(sql).fetchall()

    def is_idle(self) -> bool:
        return not self.rows("SELECT 1 FROM catalog_backlog UNION SELECT 1 FROM catalog_job")

    def index_files(self) -> set[Path]:
        try:
            return set((self.data_dir / "index").glob("*/*/*"))
        except FileNotFoundError:  # A build was deleted as we looked.
            return self.index_files()
