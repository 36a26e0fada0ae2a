"""Finds the photos that people mean by paths and file names, however their system spells them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from catalog.models import File, Library
from catalog.paths import readable


def _spelling(path: str) -> str:
    """With slashes, one normal form, and no drive, scheme or leading slash."""
    if path.startswith("file:"):
        path = unquote(path.removeprefix("file:"))
    path = re.sub(r"\s", " ", path)  # Nobody types the narrow space in the name of a Mac's screenshot.
    path = re.sub(r"^/*[A-Za-z]:/", "", unicodedata.normalize("NFC", path).replace("\\", "/"))
    return "/".join(step for step in path.split("/") if step not in ("", "."))


def _base(path: str) -> str:
    return path.rpartition("/")[2]


class Names:
    """Only the files that could be meant by one of `asked` are kept in memory."""

    def __init__(self, asked: Iterable[str]) -> None:
        wanted = {_base(_spelling(path)).casefold() for path in asked}
        folders = Library.objects.filter(kind=Library.Kind.FOLDER).values_list("pk", "root")
        roots = {pk: _spelling(readable(root)) for pk, root in folders}
        # (way of naming, casefolded spelling): [(spelling, content hash)]
        self._files: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        files = File.objects.filter(missing=False).exclude(content_hash="")
        for library, name, content in files.values_list("library", "name", "content_hash").iterator():
            name = _spelling(name)
            base = _base(name)
            ways = {}
            if (stem := base.rpartition(".")[0]).casefold() in wanted:
                ways["stem"] = stem
            if base.casefold() in wanted:
                ways |= {"relative": name, "base": base}
                if root := roots.get(library):
                    ways |= {"absolute": f"{root}/{name}", "tail": f"{_base(root)}/{name}"}
                else:  # An uploaded folder's own name is already part of its photos'.
                    ways["tail"] = name
            for way, spelling in ways.items():
                self._files[way, spelling.casefold()].append((spelling, content))

    def contents(self, path: str, is_path: bool) -> set[str]:
        """The hashes of what the path names. Case counts only where it tells files apart."""
        for way, spelling in _readings(path, is_path):
            if files := self._files.get((way, spelling.casefold())):
                exact = {content for name, content in files if name == spelling}
                return exact or {content for _, content in files}
        return set()


def _readings(path: str, is_path: bool) -> Iterator[tuple[str, str]]:
    """The ways to take a path, the surest first."""
    spelling = _spelling(path)
    steps = spelling.split("/")
    if re.match(r"[/\\]", path) or len(steps) > 1:
        yield "absolute", spelling
    if is_path or "/" in path or "\\" in path:
        yield "relative", spelling
    if len(steps) == 1:
        yield from (("base", spelling), ("stem", spelling))
    # Another machine mounts the library elsewhere, under the same folder name.
    for start in range(max(len(steps) - 64, 0), len(steps) - 1):
        yield "tail", "/".join(steps[start:])
