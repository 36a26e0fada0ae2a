"""The state of indexing as plain data, for the status page and the API."""

import shutil
from dataclasses import dataclass

from django.conf import settings
from django.db.models import Count, Max, Min, Sum

from catalog import clock, disk_use, jobs, storage
from catalog.heartbeat import live_workers
from catalog.models import Batch, File, Image, Job, Library, Space
from catalog.spaces import indexed_presets, spaces_of


@dataclass(frozen=True)
class PresetCount:
    name: str
    extracted: int  # Photos that have today's version of the preset's vectors.
    total: int  # Photos in the libraries that have the preset. A file not yet read counts as one.


@dataclass(frozen=True)
class LiveWorker:
    name: str
    driver: str
    files: int  # How many it holds now.
    fault: str  # Why it takes none, if that is so.


@dataclass(frozen=True)
class DiskPart:
    name: str
    bytes: int


@dataclass(frozen=True)
class Overview(jobs.Progress):
    paused: bool  # By an admin. `pause` also tells of other causes.
    files_per_second: float | None
    seconds_left: int | None
    presets: list[PresetCount]
    workers: list[LiveWorker]
    disk: list[DiskPart]
    free_bytes: int
    media_free_bytes: int | None  # If the media store is a folder on another disk.


def overview() -> Overview:
    progress, paused = jobs.progress(), jobs.is_paused()
    rate = _files_per_second() if progress.waiting and not (paused or progress.no_worker) else None
    return Overview(
        **vars(progress),
        paused=paused,
        files_per_second=rate,
        seconds_left=round(progress.waiting / rate) if rate and not progress.pause else None,
        presets=_preset_counts(progress.images),
        workers=_workers(),
        disk=[DiskPart(*part) for part in disk_use.parts().items()],
        free_bytes=shutil.disk_usage(settings.DATA_DIR).free,
        media_free_bytes=storage.free_bytes(),
    )


def _files_per_second() -> float | None:
    recent = Batch.objects.filter(finished_at__gt=clock.now() - jobs.RATE_WINDOW)
    work = recent.aggregate(done=Sum("files"), start=Min("started_at"), end=Max("finished_at"))
    if not work["done"] or work["end"] <= work["start"]:
        return None
    return work["done"] / (work["end"] - work["start"]).total_seconds()


def _workers() -> list[LiveWorker]:
    rows = list(live_workers().order_by("name").values_list("name", "driver", "fault"))
    held = Job.objects.filter(holder__in=[name for name, *_ in rows])
    files = dict(held.values_list("holder").annotate(Count("pk")))
    return [LiveWorker(name, driver, files.get(name, 0), fault) for name, driver, fault in rows]


def _preset_counts(images: int) -> list[PresetCount]:
    libraries = dict(Library.objects.values_list("pk", "presets"))
    unread = File.objects.filter(content_hash="", job__isnull=False)
    totals = {frozenset(libraries): images + unread.count()}
    by_space: dict[Space, int] = {}
    counts = []
    for name in indexed_presets():
        # Most presets share their libraries and many a space, and counting is what takes the time.
        having = frozenset(pk for pk, presets in libraries.items() if name in presets)
        if having not in totals:
            shown = Image.objects.filter(file__library__in=having)
            totals[having] = shown.count() + unread.filter(library__in=having).count()
        spaces = spaces_of([name])
        by_space |= {space: _extracted(space) for space in spaces if space not in by_space}
        extracted = min(by_space[space] for space in spaces)
        counts.append(PresetCount(name, extracted, max(extracted, totals[having])))
    return counts


def _extracted(space: Space) -> int:
    """All less the hidden, since a join would visit every image."""
    hidden = Image.objects.hidden().values("pk")
    return space.vectors.count() - space.vectors.filter(image__in=hidden).count()
