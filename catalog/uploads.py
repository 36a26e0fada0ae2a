"""Photos that people send through the browser. Unlike a folder's, their originals are ours to keep."""

from dataclasses import dataclass
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.template.defaultfilters import filesizeformat

from catalog import jobs, workers
from catalog.changes import forget_samples
from catalog.importing import turn_on
from catalog.models import File, Job, Library, content_hash
from segmentation.decode import WORKING_SIDE, DecodeError, Picture, decode


class UploadRefused(Exception):
    """The message tells the person why."""


@dataclass(frozen=True)
class Upload:
    file: File
    is_new: bool  # False if the same bytes were uploaded before.


def _library() -> Library:
    """Uploads are indexed with every preset that the imported folders have."""
    folders = Library.objects.filter(kind=Library.Kind.FOLDER).values_list("presets", flat=True)
    library, _ = Library.objects.get_or_create(kind=Library.Kind.UPLOADS, root="uploads")
    turn_on(library, [name for presets in folders for name in presets] or settings.PRESETS)
    return library


def read_upload(upload: UploadedFile, long_side: int = WORKING_SIDE) -> Picture:
    if (upload.size or 0) > settings.MAX_UPLOAD_BYTES:
        limit = filesizeformat(settings.MAX_UPLOAD_BYTES)
        raise UploadRefused(f"The file is larger than {limit} (RBIR_MAX_UPLOAD_BYTES).")
    try:
        return decode(cast(BinaryIO, upload.file), long_side=long_side, max_pixels=settings.MAX_PIXELS)
    except DecodeError as error:
        raise UploadRefused(str(error)) from error


def accept(upload: UploadedFile) -> Upload:
    """Keep an uploaded photo and queue it, ahead of any import."""
    read_upload(upload)
    upload.seek(0)
    digest = content_hash(cast(BinaryIO, upload.file))
    library = _library()
    # Stored under its hash: the person's file name is only ever shown.
    path = f"{digest[:2]}/{digest}"
    try:
        default_storage.save(f"{library.root}/{path}", upload)
    except OSError as error:
        raise UploadRefused(f"The file could not be stored: {error.strerror}.") from error
    with transaction.atomic():
        file, is_new = library.files.get_or_create(
            path=path, defaults={"name": upload.name, "size": upload.size, "mtime_ns": 0}
        )
        if is_new or file.status in File.FAILURES:
            jobs.enqueue([file.pk], Job.Priority.UPLOAD)
    forget_samples()
    workers.wake()
    return Upload(file, is_new)
