"""A throwaway RBIR, driven through its commands as a user would."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-P", "-c", "from rbir_site.cli import main; main()"]


class EvaluationError(Exception):
    """The message says what to change."""


class Installation:
    def __init__(self, data_dir: Path, **variables: str) -> None:
        self.data_dir = data_dir
        # The person's own database and broker must not receive these photos.
        theirs = {"RBIR_DATABASE_URL": "", "RBIR_BROKER_URL": "", "RBIR_SHARDS": "", "RBIR_PRESETS": ""}
        theirs |= {"RBIR_MEDIA_DIR": "", "RBIR_STORAGE": "", "RBIR_STORAGE_OPTIONS": ""}
        path = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
        self.environment = (
            os.environ | theirs | {"RBIR_DATA_DIR": str(data_dir), "PYTHONPATH": path} | variables
        )
        if self.environment.get("RBIR_WORKERS") == "0":  # Nobody else would index for us.
            del self.environment["RBIR_WORKERS"]

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)

    def lines(self, *arguments: object) -> Iterator[str]:
        """A command's output, as it comes."""
        with self.start(*arguments) as process:
            try:
                yield from process.stdout or ()
            except GeneratorExit:
                process.kill()
                raise
        if process.returncode:
            raise EvaluationError(f"`{arguments[0]}` failed, for the reason above.")

    def run(self, *arguments: object) -> str:
        return "".join(self.lines(*arguments))

    def contents(self) -> dict[str, str]:
        """The content hash of each file that gave an image, by name."""
        with closing(sqlite3.connect(self.data_dir / "metadb.sqlite3")) as database:
            return dict(
                database.execute(
                    "SELECT name, content_hash FROM catalog_file WHERE content_hash != '' AND NOT missing"
                )
            )

    def answers(self, queries: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as batch:
            batch.writelines(f"{json.dumps(query, default=str)}\n" for query in queries)
            batch.flush()
            for answer in map(json.loads, self.lines("search", "--batch", batch.name)):
                if "error" in answer:
                    raise EvaluationError(answer["error"].partition(": ")[2])
                yield answer
