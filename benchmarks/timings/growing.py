"""Grows the catalogue of RBIR_DATA_DIR to so many searchable images, in a process of its own."""

import gc
import math
import os
import sys

import django

_SEARCHABLE = 0.97  # Of the replicas. The others have failed, are missing or were removed.


def main(images: int) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "rbir_site.settings"
    django.setup()
    from django.db import connection

    from benchmarks import replicas
    from search import catch_up

    # A write-ahead log would write everything twice, and the rows hold no cycles to collect.
    connection.cursor().execute("PRAGMA journal_mode=TRUNCATE").execute("PRAGMA synchronous=OFF")
    gc.disable()
    replicas.grow(math.ceil(images / _SEARCHABLE), whole_rows=True)
    gc.enable()
    connection.cursor().execute("PRAGMA journal_mode=WAL")
    catch_up.STEP_IMAGES = 15_000  # So that no segment is written twice.
    catch_up.catch_up()


if __name__ == "__main__":
    main(int(sys.argv[1]))
