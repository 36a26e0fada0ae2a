"""Where index files are. A build is the files that were made with one fit of the statistics."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from filelock import FileLock

from catalog.models import Change, Space, Vectors
from catalog.preset_names import get_preset
from catalog.spaces import BLOCKS, indexed_presets, is_known, is_outdated, map_feature, versions_of
from search.index import DynRegFile, IndexDamaged, VAFile
from search.models import Statistics
from search.normalisation import Normalisation
from segmentation.features import FEATURES
from segmentation.jigsaw.settings import Jigsaw


@dataclass(frozen=True, eq=False)
class Build:
    """Its folder is named KEY.RANDOM after the statistics, so that a rebuild never reuses a name."""

    index: DynRegFile
    normalisation: Normalisation

    def is_of(self, statistics: Statistics) -> bool:
        return self.index.folder.stem == statistics.key.hex


_open_builds: dict[Path, Build] = {}  # By the index's folder.


def _file_type(normalisation: Normalisation) -> type[DynRegFile]:
    return VAFile if normalisation.static_regions else DynRegFile


@dataclass(frozen=True)
class Index:
    """A space's vectors made searchable. What is applied at index time, such as a form, has its own."""

    space: Space
    quadratic: bool = False
    jigsaw: Jigsaw | None = None  # The space then holds maps, and the index their windows' signatures.

    @property
    def variant(self) -> str:
        if self.jigsaw:
            return "-".join(["step", str(self.jigsaw.step), "windows", *map(str, self.jigsaw.windows)])
        return "quadratic" if self.quadratic else ""

    def __str__(self) -> str:
        return f"{self.space}-{self.variant}" if self.variant else str(self.space)

    @property
    def folder(self) -> Path:
        return settings.DATA_DIR / "index" / re.sub("[:+]", "-", str(self))

    @property
    def statistics(self) -> QuerySet[Statistics]:
        return self.space.statistics.filter(variant=self.variant).defer("arrays").order_by("pk")

    @property
    def changes(self) -> QuerySet[Change]:
        return self.space.changes.all()

    @property
    def vectors(self) -> QuerySet[Vectors]:
        """Those that belong in the index."""
        return self.space.vectors.filter(image__file__isnull=False)

    @property
    def pointer(self) -> Path:
        """The file that names the current build."""
        return self.folder / "current"

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            yield

    def current_build(self) -> Build | None:
        """The build that searches use, if there is one yet. Raises IndexDamaged."""
        parent, folder = self.folder, self._current_folder()
        if folder is None:
            return None
        build = _open_builds.get(parent)
        if build is None or build.index.folder != folder:
            fits = {statistics.key.hex: statistics for statistics in self.statistics}
            if folder.stem not in fits:
                raise IndexDamaged(f"{folder} was not made from this MetaDB")
            normalisation = fits[folder.stem].unpack()
            build = _open_builds[parent] = Build(_file_type(normalisation).open(folder), normalisation)
        return build

    def start_build(self, statistics: Statistics) -> Build:
        self._delete_unused_builds()  # What an interrupted one left may be filling the disk.
        normalisation = statistics.unpack()
        folder = self.folder / f"{statistics.key.hex}.{secrets.token_hex(4)}"
        index = _file_type(normalisation).create(
            folder, len(normalisation.deviations), dtype=self.space.dtype
        )
        return Build(index, normalisation)

    def switch_to(self, build: Build) -> None:
        """Make a complete build the current one, and delete the others. Call it while `writing`."""
        (self.folder / "next").write_text(build.index.folder.name)
        (self.folder / "next").replace(self.pointer)
        _open_builds[self.folder] = build
        self._delete_unused_builds()

    def _current_folder(self) -> Path | None:
        try:
            return self.folder / self.pointer.read_text(errors="replace")
        except FileNotFoundError:
            return None

    def _delete_unused_builds(self) -> None:
        for folder in self.folder.iterdir():
            if folder.is_dir() and folder != self._current_folder():
                shutil.rmtree(folder)


def signature_indexes(jigsaw: Jigsaw) -> list[Index]:
    """One for each version of the maps, the newest first."""
    spaces = versions_of(BLOCKS, map_feature(jigsaw.block, jigsaw.signature))
    return [Index(space, jigsaw=jigsaw) for space in spaces]


def _has_form(space: Space) -> bool:
    form = FEATURES[space.feature].quadratic_form
    return form is not None and len(form) == space.size


def all_indexes() -> list[Index]:
    """Outdated ones too, which answer for the photos that have not been extracted again. They come last."""
    spaces = list(filter(is_known, Space.objects.exclude(segmenter=BLOCKS).order_by("pk")))
    quadratic = [Index(space, quadratic=True) for space in filter(_has_form, spaces)]
    jigsaws = filter(None, (get_preset(name).jigsaw for name in indexed_presets()))
    # Presets that differ only in their ranking features share an index.
    signatures = {str(index): index for jigsaw in jigsaws for index in signature_indexes(jigsaw)}
    indexes = [*map(Index, spaces), *quadratic, *signatures.values()]
    return sorted(indexes, key=lambda index: is_outdated(index.space))


def index_folders() -> set[Path]:
    """Of all the indexes that have files, be they of use or not."""
    return {lock.parent for lock in settings.DATA_DIR.glob("index/*/lock")}


def delete_files(folder: Path) -> None:
    _open_builds.pop(folder, None)
    shutil.rmtree(folder, ignore_errors=True)  # Another process may be doing the same.
