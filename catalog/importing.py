"""Brings a library's rows in step with its folder, and queues what is new, changed or incomplete."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from catalog import jobs, media, workers
from catalog.changes import changing, delete_orphans
from catalog.estimate import check_room, estimate
from catalog.models import Job, Library
from catalog.paths import printable, readable
from catalog.scans import leases, relocation
from catalog.scans.applying import Import, apply
from catalog.scans.leases import Report
from catalog.scans.survey import Survey, broken_files, lacking_files, survey
from catalog.scans.walk import Found, Walk
from catalog.spaces import fetch_models, spaces_of

logger = logging.getLogger(__name__)
SHOWN_UNREADABLE = 20
UNMOUNTED = "A share was mounted here, and is not now"


def folder_library(folder: Path, presets: list[str] | None) -> Library:
    """The folder's library, whose next scan adds these presets. With none named, a new one gets the default.

    Raises ModelUnavailable before anything is changed.
    """
    root = folder.resolve()
    library = Library.objects.filter(root=str(root)).first() or relocation.moved_to(root)
    if library is None:
        presets = presets or settings.PRESETS
        fetch_models(presets)
        library, _ = Library.objects.get_or_create(root=str(root), defaults={"presets": presets})
    fetch_models([*library.presets, *(presets or [])])
    if library.root != str(root):
        logger.warning("The library %s has moved to %s.", printable(str(library)), printable(readable(root)))
        relocation.move(library, root)
    ask_presets(library, presets or [])
    return library


@changing()
def ask_presets(library: Library, presets: Iterable[str]) -> None:
    library.refresh_from_db(fields=["presets", "asked_presets"])
    asked = dict.fromkeys([*library.asked_presets, *presets])
    library.asked_presets = [name for name in asked if name not in library.presets]
    library.save(update_fields=["asked_presets"])


def turn_on(library: Library, presets: Iterable[str]) -> int:
    """Add presets to a library, and queue the files that lack them. Returns how many that is."""
    if set(presets := list(presets)) <= set(library.presets):
        return 0
    with changing():
        library.refresh_from_db(fields=["presets"])
        library.add_presets(presets)
        # A worker that holds a file has read the old presets.
        for job in Job.objects.filter(file__library=library).exclude(holder=""):
            jobs.enqueue([job.pk], Job.Priority(job.priority))
    lacking = set().union(*lacking_files(library, spaces_of(library.presets)).values())
    lacking -= set(library.files.filter(missing=True).values_list("pk", flat=True))
    jobs.enqueue_idle(sorted(lacking), Job.Priority.REINDEX)
    workers.wake()
    return len(lacking)


def scan(library: Library, say: Callable[[str], None] = logger.info, holder: str = "") -> Import:
    """Returns once the work is queued. `say` gets the estimate, and `holder` is a lease already claimed.

    Raises NoRoom or ModelUnavailable before anything is changed.
    """
    holder = holder or leases.claim(Library.objects.filter(pk=library.pk))
    with leases.holding(library, holder) as report:
        media.claim()
        library.refresh_from_db()
        presets = list(dict.fromkeys([*library.presets, *library.asked_presets]))
        if library.kind == Library.Kind.FOLDER:
            plan = _survey_folder(library, presets, report)
        else:  # Nobody else writes to these, so there is only the presets to see to.
            plan = Survey(lacking_files(library, spaces_of(presets)))
        if report.offline:
            relocation.yield_to_copies(library)
            result = Import()
        else:
            _admit(library, presets, plan, report)
            if report.estimate:
                say(report.estimate)
            result = apply(library, plan)
    delete_orphans()  # Workers that finished meanwhile left it to us.
    return replace(result, report=report)


def register(library: Library, found: Iterable[Found]) -> None:
    """Take these for all the library's files."""
    apply(library, survey(library, spaces_of(library.presets), found))


def _survey_folder(library: Library, presets: list[str], report: Report) -> Survey:
    walk = Walk(Path(library.root), settings.DATA_DIR, broken_files(library), Path(settings.MEDIA_ROOT))
    plan = Survey({}) if library.is_offline() else survey(library, spaces_of(presets), walk)
    if library.is_offline():  # It may have gone half-way through.
        report.offline = True
        return Survey({})
    # What we could not look at is not missing, and its photos stay searchable.
    unknown = walk.unreadable | dict.fromkeys(walk.bare.intersection(library.mounts) - walk.mounts, UNMOUNTED)
    prefixes = tuple(f"{path}/" if path else "" for path in unknown)
    plan.gone = [row for row in plan.gone if not f"{row.path}/".startswith(prefixes)]
    library.mounts = sorted(
        walk.mounts | {path for path in library.mounts if f"{path}/".startswith(prefixes)}
    )
    library.mounts = [path for path in library.mounts if readable(path) == path]  # JSON holds only text.
    library.save(update_fields=["mounts"])

    plan.decided["skipped"] += walk.skipped.total()
    report.found, report.new, report.changed = plan.found(), len(plan.new), len(plan.changed)
    report.moved, report.gone, report.skipped = len(plan.moved), len(plan.gone), walk.skipped.most_common()
    report.unreadable = [(readable(path), cause) for path, cause in unknown.items()][:SHOWN_UNREADABLE]
    report.more_unreadable = len(unknown) - len(report.unreadable)
    return plan


def _admit(library: Library, presets: list[str], plan: Survey, report: Report) -> None:
    """Turn the asked presets on, if all fits. Those that are refused must not hold up later scans."""
    asked = library.asked_presets
    try:
        report.estimate = check_room(estimate(presets, plan))
        fetch_models(asked)
    except Exception:
        _drop_asked(library, asked)
        raise
    turn_on(library, asked)
    _drop_asked(library, asked)


def _drop_asked(library: Library, presets: list[str]) -> None:
    if presets:
        with changing():
            library.refresh_from_db(fields=["asked_presets"])
            library.asked_presets = [name for name in library.asked_presets if name not in presets]
            library.save(update_fields=["asked_presets"])
