"""Cuts long work on the MetaDB into short steps."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that keep a transaction short and an IN clause within SQLite's limit."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
