"""Someone who uses a running server and the commands, always with new inputs, and the time they wait."""

import base64
import io
import itertools
import json
import random
import resource
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import PIL.Image
import PIL.ImageDraw
import psutil

from search.evaluation.installation import COMMAND, Installation

Json = dict[str, Any]


class Wait(NamedTuple):
    ms: float
    cpu_ms: float  # Of the server and the commands, on all cores. Other programs change it less.


class Person:
    def __init__(self, rbir: Installation, outside: list[Path]) -> None:
        """`outside` are photos that the collection lacks."""
        self.rbir, self.random = rbir, random.Random()
        with closing(sqlite3.connect(rbir.data_dir / "metadb.sqlite3")) as database:
            self.ids = [pk for [pk] in database.execute("SELECT id FROM catalog_image WHERE file_id")]
        # In turn, so that a photo has left every cache before it comes again.
        self._ids = itertools.cycle(self.random.sample(self.ids, len(self.ids)))
        self._outside = itertools.cycle(self.random.sample(outside, len(outside)))
        self._processes: list[subprocess.Popen[str]] = []
        self._browser = httpx2.Client(trust_env=False, follow_redirects=True, timeout=300)
        self._wait = Wait(0, 0)

    def close(self) -> None:
        self._browser.close()
        for process in self._processes:
            process.terminate()
            process.communicate()

    def waited(self) -> Wait:
        """Since the last call."""
        wait, self._wait = self._wait, Wait(0, 0)
        return wait

    @contextmanager
    def waiting(self) -> Iterator[None]:
        cpu, started = self._cpu_seconds(), time.perf_counter()
        yield
        seconds, cpu = time.perf_counter() - started, self._cpu_seconds() - cpu
        self._wait = Wait(self._wait.ms + 1000 * seconds, self._wait.cpu_ms + 1000 * cpu)

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """What is done in here does not count."""
        before = self._wait
        yield
        self._wait = before

    def _cpu_seconds(self) -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
        return sum(ended) + sum(sum(psutil.Process(its.pid).cpu_times()[:2]) for its in self._processes)

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        command, pipe = [*COMMAND, *map(str, arguments)], subprocess.PIPE
        process = subprocess.Popen(command, env=self.rbir.environment, stdin=pipe, stdout=pipe, text=True)
        self._processes.append(process)
        return process

    def start_server(self) -> None:
        """Until the sign-in link has led to the first page."""
        with self.waiting():
            server = self.start("serve", "--port", 0)
            link = httpx2.URL(next(line.strip() for line in server.stdout or () if "http://" in line))
            self._browser.base_url = link.join("/")
            self._browser.get(link).raise_for_status()

    def request(self, method: str, path: str, **content: Any) -> httpx2.Response:
        headers = {"X-CSRFToken": self._browser.cookies.get("rbir_csrf") or ""}
        with self.waiting():
            response = self._browser.request(method, path, headers=headers, **content)
        if not response.is_success:
            raise SystemExit(f"{response.status_code} from {response.url}: {response.text[-3000:]}")
        return response

    def get(self, path: str, **parameters: Any) -> httpx2.Response:
        return self.request("GET", path, params=parameters or None)

    def post(self, path: str, **content: Any) -> httpx2.Response:
        return self.request("POST", path, **content)

    def run(self, *arguments: object) -> str:
        with self.waiting():
            return self.rbir.run(*arguments)

    def ask(self, batch: subprocess.Popen[str], query: Json) -> Json:
        """One line of a running `search --batch -`."""
        assert batch.stdout
        with self.waiting():
            print(json.dumps(query), file=batch.stdin, flush=True)
            line = batch.stdout.readline()
        return json.loads(line)

    def image(self) -> int:
        return next(self._ids)

    def images(self, count: int) -> list[int]:
        return self.random.sample(self.ids, min(count, len(self.ids)))

    def file(self) -> Path:
        return next(self._outside)

    def photo(self, original: Path | None = None) -> tuple[str, bytes]:
        """The name and the bytes of a file that the server has never seen. Decoders ignore its tail."""
        return "new.jpg", (original or self.file()).read_bytes() + self.random.randbytes(16)

    def box(self) -> list[float]:
        x, y = self.random.uniform(0, 0.6), self.random.uniform(0, 0.6)
        return [round(side, 3) for side in (x, y, x + self.random.uniform(0.15, 0.4), y + 0.3)]

    def mask(self) -> str:
        canvas, file = PIL.Image.new("L", (256, 256)), io.BytesIO()
        PIL.ImageDraw.Draw(canvas).ellipse([256 * side for side in self.box()], fill=255)
        canvas.save(file, "PNG")
        return base64.urlsafe_b64encode(file.getvalue()).decode()
