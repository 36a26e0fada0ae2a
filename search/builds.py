"""Where a space's index files are. A build is the files that were made with one fit of the statistics."""

import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from catalog.models import Space
from search.index import DynRegFile, IndexDamaged
from search.models import Statistics
from search.normalisation import Normalisation


@dataclass(frozen=True, eq=False)
class Build:
    """Its folder is named KEY.RANDOM after the statistics, so that a rebuild never reuses a name."""

    index: DynRegFile
    normalisation: Normalisation

    def is_of(self, statistics: Statistics) -> bool:
        return self.index.folder.stem == statistics.key.hex


_open_builds: dict[Path, Build] = {}  # By the space's folder.


def space_folder(space: Space) -> Path:
    return settings.DATA_DIR / "index" / str(space)


def current_build(space: Space) -> Build | None:
    """The build that searches use, if there is one yet. Raises IndexDamaged."""
    parent = space_folder(space)
    try:
        folder = parent / (parent / "current").read_text(errors="replace")
    except FileNotFoundError:
        return None
    build = _open_builds.get(parent)
    if build is None or build.index.folder != folder:
        fits = {statistics.key.hex: statistics for statistics in space.statistics.defer("arrays")}
        if folder.stem not in fits:
            raise IndexDamaged(f"{folder} was not made from this MetaDB")
        build = _open_builds[parent] = Build(DynRegFile.open(folder), fits[folder.stem].unpack())
    return build


def start_build(statistics: Statistics) -> Build:
    normalisation, space = statistics.unpack(), statistics.space
    folder = space_folder(space) / f"{statistics.key.hex}.{secrets.token_hex(4)}"
    return Build(DynRegFile.create(folder, len(normalisation.mean), dtype=space.dtype), normalisation)


def switch_to(build: Build) -> None:
    """Make a complete build the current one, and delete the others. The caller holds the space's lock."""
    parent = build.index.folder.parent
    (parent / "next").write_text(build.index.folder.name)
    (parent / "next").replace(parent / "current")
    _open_builds[parent] = build
    for folder in parent.iterdir():
        if folder.is_dir() and folder != build.index.folder:
            shutil.rmtree(folder)
