"""Photos that people send through the browser. Unlike a folder's, their originals are ours to keep."""

import hashlib
import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple, cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import OperationalError
from django.template.defaultfilters import filesizeformat

from catalog import jobs, media, removal, workers
from catalog.changes import changing, forget_samples, settle
from catalog.importing import turn_on
from catalog.models import File, Image, Job, Library, content_hash
from catalog.paths import printable
from catalog.scans.walk import claims_to_be_image, shot_of, skip_causes
from catalog.spooling import Unstored
from segmentation.decode import WORKING_SIDE, DecodeError, NotAnImage, Picture, decode

MAX_NAME_LENGTH = 1024
COPIES_IN_TRANSIT = 3  # The web server's, Django's, and the one that is kept.
State = Literal["added", "known", "restored", "skipped", "refused"]
MESSAGES = {"added": "Added", "known": "Already uploaded", "restored": "Restored: it had been removed"}


class UploadRefused(Exception):
    """The message tells the person why."""


class UploadSkipped(UploadRefused):
    """The file is no photo, and does not claim to be one."""


@dataclass(frozen=True)
class Upload:
    file: File
    is_new: bool  # False if the same bytes were uploaded under this name before.
    was_removed: bool


class Receipt(NamedTuple):
    name: str
    state: State
    message: str
    file: int | None = None  # The File's id, if it was kept.


def _library() -> Library:
    """Uploads are indexed with every preset that the imported folders have."""
    folders = Library.objects.filter(kind=Library.Kind.FOLDER).values_list("presets", flat=True)
    library, _ = Library.objects.get_or_create(kind=Library.Kind.UPLOADS, root="uploads")
    turn_on(library, [name for presets in folders for name in presets] or settings.PRESETS)
    return library


def tidy_name(name: str) -> str:
    """A sender's path as it is shown. It is only ever text: nothing is opened by it."""
    text = unicodedata.normalize("NFC", name).encode(errors="replace").decode()
    return printable("/".join(step for step in text.replace("\\", "/").split("/") if step.strip(". ")))


def size_refusal(size: int) -> str:
    if size <= settings.MAX_UPLOAD_BYTES:
        return ""
    return f"The file is larger than {filesizeformat(settings.MAX_UPLOAD_BYTES)} (RBIR_MAX_UPLOAD_BYTES)."


def read_upload(upload: UploadedFile, long_side: int = WORKING_SIDE) -> Picture:
    if isinstance(upload, Unstored):
        raise UploadRefused(f"The file could not be stored: {upload.cause}.")
    if cause := size_refusal(upload.size or 0):
        raise UploadRefused(cause)
    try:
        return decode(cast(BinaryIO, upload.file), long_side=long_side, max_pixels=settings.MAX_PIXELS)
    except DecodeError as error:
        raise UploadRefused(str(error)) from error


def _check(upload: UploadedFile, name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise UploadRefused(f"A name, with its folders, has at most {MAX_NAME_LENGTH:,} characters.")
    try:
        read_upload(upload, long_side=64)  # All of it is read, at the smallest scale that it offers.
    except UploadRefused as refusal:
        if isinstance(refusal.__cause__, NotAnImage) and not claims_to_be_image(name):
            raise UploadSkipped(str(refusal)) from refusal
        raise


def accept(upload: UploadedFile, name: str = "") -> Upload:
    """Keep an uploaded photo and queue it, ahead of any import. Once this returns, it outlives a crash.

    `name` is its path on the sender's side, since Django strips the folders from the upload's own.
    """
    name = tidy_name(name) or tidy_name(upload.name or "") or "Unnamed"
    _check(upload, name)
    upload.seek(0)
    digest = content_hash(cast(BinaryIO, upload.file))
    path = f"{digest[:2]}/{digest}"
    try:
        media.check()
        library = _library()
        _store(f"{library.root}/{path}", upload)
        with changing() as changed:
            removal.purge_if_expired(digest)
            _store(f"{library.root}/{path}", upload)  # A purge may have come between.
            result = _enter(library, path, name, digest, upload.size or 0)
            changed |= settle([digest])
    except OSError as error:
        raise UploadRefused(f"The file could not be stored: {error.strerror}.") from error
    except OperationalError as error:
        raise UploadRefused(f"The file could not be entered in the catalogue: {error}.") from error
    forget_samples()
    workers.wake()
    return result


def _store(name: str, upload: UploadedFile) -> None:
    if not default_storage.exists(name) or default_storage.size(name) != upload.size:
        default_storage.save(name, upload)


def _enter(library: Library, path: str, name: str, digest: str, size: int) -> Upload:
    if library.files.filter(path=path).exclude(name=name).exists():
        # The bytes are stored once. What follows the space only tells their further names apart.
        path += " " + hashlib.sha256(name.encode()).hexdigest()[:32]
    file, is_new = library.files.get_or_create(
        path=path, defaults={"name": name, "size": size, "mtime_ns": 0}
    )
    row = File.objects.filter(pk=file.pk)
    images = dict(Image.objects.filter(content_hash=digest).values_list("pk", "removed_at"))
    if is_new and images:  # One more name for a known photo, which needs no worker.
        row.update(content_hash=digest, status=File.Status.DUPLICATE)
        jobs.enqueue(removal.unfinished(row), Job.Priority.UPLOAD)
    elif is_new or file.status in File.FAILURES:
        jobs.enqueue([file.pk], Job.Priority.UPLOAD)
    removed = [pk for pk, removed_at in images.items() if removed_at]
    if removed:
        removal.reinstate(removed)
    return Upload(file, is_new, was_removed=bool(removed))


def receive(upload: UploadedFile, name: str = "") -> Receipt:
    """`accept`, with the outcome in words."""
    shown = tidy_name(name) or upload.name or ""
    try:
        result = accept(upload, name)
    except UploadRefused as refusal:
        return Receipt(shown, "skipped" if isinstance(refusal, UploadSkipped) else "refused", str(refusal))
    state: State = "restored" if result.was_removed else "added" if result.is_new else "known"
    return Receipt(result.file.name, state, MESSAGES[state], result.file.pk)


def receive_all(files: Sequence[UploadedFile], names: Sequence[str] = ()) -> list[Receipt]:
    """A receipt for each file, in order. What a folder's walk would pass over is skipped here too."""
    paths = [tidy_name(name) for name in names or [file.name or "" for file in files]]
    receipts: dict[int, Receipt] = {}
    # RAWs come last, since a JPEG that was refused does not stand for the RAW beside it.
    for raws in (False, True):
        refused = {paths[i] for i, receipt in receipts.items() if receipt.file is None}
        causes = skip_causes(set(paths) - refused)
        for i, (file, path) in enumerate(zip(files, paths, strict=True)):
            if shot_of(path)[2] == raws:
                receipts[i] = (
                    Receipt(path, "skipped", causes[path]) if path in causes else receive(file, path)
                )
    return [receipts[i] for i in range(len(files))]


def plan(offered: Sequence[tuple[str, int]]) -> list[Receipt | None]:
    """For each name and size, a receipt if the file need not be sent."""
    paths = [tidy_name(name) for name, _ in offered]
    causes, free = skip_causes(paths), shutil.disk_usage(settings.DATA_DIR).free

    def judge(path: str, size: int) -> Receipt | None:
        if path in causes:
            return Receipt(path, "skipped", causes[path])
        if cause := size_refusal(size):
            return Receipt(path, "refused", cause)
        if size * COPIES_IN_TRANSIT > free:
            return Receipt(path, "refused", "The server's disk is too full for it. Make room, then retry.")
        return None

    return [judge(path, size) for path, (_, size) in zip(paths, offered, strict=True)]
