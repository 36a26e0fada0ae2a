"""An installation whose commands and server run in the background, and a browser to visit it with."""

import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urljoin

from search.evaluation.installation import COMMAND, Installation

Process = subprocess.Popen[str]
PATIENCE_SECONDS = 240


class Browser:
    """Asking for the `link` that `serve` printed signs it in as the owner."""

    def __init__(self, link: str) -> None:
        self.link, self._cookies = link, CookieJar()
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(self._cookies)
        )

    def ask(self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> str:
        request = urllib.request.Request(urljoin(self.link, path), body, headers or {})
        token = next((cookie.value for cookie in self._cookies if cookie.name == "rbir_csrf"), None)
        request.add_header("X-CSRFToken", token or "")
        with self._opener.open(request, timeout=PATIENCE_SECONDS) as response:
            return response.read().decode()


class Site(Installation):
    """All that its processes write to standard error goes to `log`."""

    def __init__(self, data_dir: Path, log: Path, **variables: str) -> None:
        super().__init__(data_dir, **variables)
        self.log = log

    def start(self, *arguments: object) -> Process:
        with self.log.open("a") as log:
            command = [*COMMAND, *map(str, arguments)]
            return subprocess.Popen(
                command, env=self.environment, stdout=subprocess.PIPE, stderr=log, text=True
            )

    @contextmanager
    def running(self, *arguments: object) -> Iterator[Process]:
        with self.start(*arguments) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def listening(self) -> Iterator[tuple[Process, str]]:
        """Gives the server and its link."""
        with self.running("serve", "--port", 0) as server:
            yield server, next(line.strip() for line in server.stdout or () if "http://" in line)
