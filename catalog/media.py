"""Whether this process's media store is the one that goes with the MetaDB.

The MetaDB names an empty file, the mark, that lies in the store. A host with a forgotten setting or an
unmounted share does not find it, and must then neither write there nor believe what is missing.
"""

import errno
import secrets

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from catalog.models import Counter, File, Library


class WrongStore(OSError):
    """An OSError, so that whoever copes with a full disk copes with this. `strerror` names no path."""

    def __init__(self, cause: str) -> None:
        super().__init__(errno.ENXIO, cause)


def _is_in_data_folder() -> bool:
    return not settings.STORAGE and settings.MEDIA_ROOT == settings.DATA_DIR / "media"


def _mark() -> str:
    return Counter.objects.values_list("media_mark", flat=True).first() or ""


def claim() -> None:
    """Mark our store as the installation's, if none is. For those who queue work, never for workers.

    An installation that is all in its data folder needs no mark.
    """
    if (_is_in_data_folder() and connection.vendor == "sqlite") or _mark():
        return
    upload = File.objects.filter(library__kind=Library.Kind.UPLOADS, missing=False).last()
    if upload and not default_storage.exists(upload.stored_name):
        raise WrongStore("it lacks the photos that were uploaded, so copy the former media folder into it")
    mark = f"rbir-{secrets.token_hex(8)}"
    try:
        default_storage.save(mark, ContentFile(b""))
    except OSError as error:
        raise WrongStore(str(error.strerror)) from error
    if not Counter.objects.filter(pk=Counter.row().pk, media_mark="").update(media_mark=mark):
        default_storage.delete(mark)  # Another server was first.


def check() -> None:
    """Raises OSError unless the store can be reached and is the installation's."""
    if (mark := _mark()) and not default_storage.exists(mark):
        raise WrongStore(f"it is not this installation's media store, which holds the file {mark}")


def explain(error: OSError) -> str:
    """For admins and the log: it names the store."""
    return (
        f"The media store {settings.STORAGE or settings.MEDIA_ROOT} cannot be used: {error.strerror}. "
        "Is its share mounted, and are RBIR_MEDIA_DIR and RBIR_STORAGE the same on every host?"
    )


def fault() -> str:
    """Why the store cannot be used from this process, if that is so."""
    try:
        check()
    except OSError as error:
        return explain(error)
    return ""
