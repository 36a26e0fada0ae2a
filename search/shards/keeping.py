"""A worker's own files: it builds them from the MetaDB, follows the log, and reports what it has."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import QuerySet

from catalog.heartbeat import holder_name
from catalog.models import Change, Vectors
from catalog.spaces import indexed_presets
from search.builds import Build, Index, all_indexes, delete_files
from search.catch_up import follow_log, rebuild, refuse_if_ahead
from search.checking import check
from search.index import IndexDamaged
from search.models import ShardWorker, Statistics
from search.refit import can_follow
from search.shards.layout import Shard
from search.shards.reports import BEAT_SECONDS, Holding, Report, file_report, last_change
from search.warming import warm_up

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.5
RETRY_SECONDS = 2


def _folder_of(shard: Shard) -> Path:
    return settings.DATA_DIR / "shards" / shard.queue


@dataclass(frozen=True, kw_only=True)
class ShardIndex(Index):
    """One shard's share of an index, under one fit. During a hand-over there are two."""

    shard: Shard
    fit: Statistics

    def __str__(self) -> str:
        return f"{super().__str__()} of {self.shard.queue}"

    @property
    def folder(self) -> Path:
        return _folder_of(self.shard) / self.fit.key.hex

    @property
    def statistics(self) -> QuerySet[Statistics]:
        return super().statistics.filter(key=self.fit.key)

    @property
    def changes(self) -> QuerySet[Change]:
        return self.shard.own_rows(super().changes)

    @property
    def vectors(self) -> QuerySet[Vectors]:
        return self.shard.own_rows(super().vectors)


class Keeper:
    """Builds in one thread and follows the log in another, so that a long build holds nothing else up."""

    def __init__(self, shard: Shard) -> None:
        self.shard, self.name = shard, holder_name()
        self.builds: dict[str, Build] = {}  # Those that queries may use, by the key of their statistics.
        self._indexes: dict[str, ShardIndex] = {}
        self._troubles: dict[Callable[[], object], str] = {}
        self._stopping, self._news, self._unbuilt = threading.Event(), threading.Event(), threading.Event()
        self._beating = threading.Thread(target=self._repeat, args=[self._beat], daemon=True)
        self._is_warm = False

    def start(self) -> None:
        self._beating.start()
        for duty in (self._follow, self._build):
            threading.Thread(target=self._repeat, args=[duty], daemon=True).start()

    def stop(self) -> None:
        """Sign off, so that no query waits for this worker."""
        self._stopping.set()
        self._news.set()
        self._beating.join()
        try:
            ShardWorker.objects.filter(name=self.name, queue=self.shard.queue).delete()
        except DatabaseError as error:
            logger.warning("%s could not sign off: %s", self.shard.queue, error)

    def _repeat(self, duty: Callable[[], object]) -> None:
        while not self._stopping.is_set():
            try:
                duty()
                self._troubles.pop(duty, None)
            except Exception as error:  # A full disk or a restarted database passes.
                if self._troubles.get(duty) != repr(error):
                    logger.exception("%s met trouble, and will try again.", self.shard.queue)
                self._troubles[duty] = repr(error)
                connection.close()
                self._stopping.wait(RETRY_SECONDS)

    def _beat(self) -> None:
        self._news.clear()
        holdings = {}
        for key, build in self.builds.copy().items():
            try:
                snapshot = build.index.snapshot()
            except IndexDamaged:
                continue
            holdings[key] = Holding(snapshot.manifest.log_position, len(snapshot))
        trouble = next((text for duty, text in self._troubles.copy().items() if duty != self._beat), "")
        file_report(self.shard, Report(self.name, holdings, trouble))
        self._news.wait(BEAT_SECONDS)

    def _follow(self) -> None:
        if not self._is_warm:
            warm_up(indexed_presets() or settings.PRESETS)
            self._is_warm = True
        folders = set(_folder_of(self.shard).glob("*"))  # First, as a replica may be making another.
        if folders and not Statistics.objects.exists():
            raise IndexDamaged("the MetaDB is empty, so the files are kept. See RBIR_DATABASE_URL.")
        self._indexes = {
            fit.key.hex: ShardIndex(**vars(index), shard=self.shard, fit=fit)
            for index in all_indexes()
            for fit in index.statistics.reverse()
        }
        for key in self.builds.keys() - self._indexes.keys():
            self.builds.pop(key, None)
        for folder in folders - {index.folder for index in self._indexes.values()}:
            delete_files(folder)
        # All are opened first: on a full disk, a build that cannot advance still answers.
        opened = [(index, build) for index in self._indexes.values() if (build := self._open(index))]
        behind = [index for index, build in opened if self._advance(index, build)]
        if not behind:
            self._stopping.wait(POLL_SECONDS)

    def _open(self, index: ShardIndex) -> Build | None:
        key = index.fit.key.hex
        try:
            build = index.current_build()
            if build:
                refuse_if_ahead(build)
        except IndexDamaged as damage:
            self._discard(index, damage)
            return None
        if build is None:
            self.builds.pop(key, None)
            self._unbuilt.set()
        elif self.builds.get(key) is not build:
            self.builds[key] = build
            self._news.set()
        return build

    def _advance(self, index: ShardIndex, build: Build) -> bool:
        """One step along the log. Returns whether there may be more."""
        end = last_change(index.space)
        try:
            if build.index.log_position >= end or not can_follow(index, index.fit):
                return False
            with index.writing():
                more = follow_log(index, build)
                if not more and build.index.log_position < end:  # The rest of the log is for other shards.
                    build.index.add_many((), (), log_position=end)
        except IndexDamaged as damage:
            self._discard(index, damage)
            return False
        self._news.set()
        return more

    def _discard(self, index: ShardIndex, damage: IndexDamaged) -> None:
        self.builds.pop(index.fit.key.hex, None)
        self._news.set()
        if index.statistics.exists():
            logger.warning("Rebuilding the index %s from the MetaDB: %s", index, damage)
            with index.writing():
                index.pointer.unlink(missing_ok=True)

    def _build(self) -> None:
        self._unbuilt.wait()
        self._unbuilt.clear()
        for index in self._indexes.values():
            if index.pointer.exists() or not can_follow(index, index.fit):
                continue
            with index.writing():
                try:
                    if not index.pointer.exists():  # A replica in the same folder may have been first.
                        rebuild(index, index.fit)
                except (IndexDamaged, OSError, Statistics.DoesNotExist):
                    if index.statistics.exists():  # Otherwise its folder was deleted for good reason.
                        raise

    def check(self, key: str, repair: bool) -> list[tuple[bool, str]]:
        return list(check(self._indexes[key], repair))
