"""Cuts long work on the MetaDB into short steps."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
BREATH_SECONDS = 0.02


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that keep a transaction short and an IN clause within SQLite's limit."""
    for start in range(0, len(items), size):
        yield items[start : start + size]


def in_turns(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Chunks with a pause between them, since SQLite keeps no queue and would starve the other writers."""
    for number, chunk in enumerate(chunks(items)):
        time.sleep(BREATH_SECONDS if number else 0)
        yield chunk
