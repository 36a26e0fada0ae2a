"""A throwaway RBIR, driven through its commands as a user would."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MANAGE = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]


class Installation:
    def __init__(self, data_dir: Path, **variables: str) -> None:
        self.data_dir = data_dir
        # A database or broker of the person's own must not receive benchmark photos.
        theirs = {"RBIR_DATABASE_URL": "", "RBIR_BROKER_URL": "", "RBIR_PRESETS": ""}
        self.environment = os.environ | theirs | {"RBIR_DATA_DIR": str(data_dir)} | variables

    def run(self, *arguments: object, stdin: str | None = None) -> str:
        command = [*MANAGE, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, input=stdin, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def answers(self, queries: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        lines = self.run("search", "--batch", "-", stdin="\n".join(map(json.dumps, queries)))
        return map(json.loads, lines.splitlines())

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Gives the sign-in link."""
        command = [*MANAGE, "serve", "--port", "0"]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                links = (re.search(r"http://\S+", line) for line in server.stdout or ())
                yield next(filter(None, links)).group()
            finally:
                server.terminate()
