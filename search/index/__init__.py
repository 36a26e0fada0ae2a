"""Index files: the vectors of each image's regions, with codes that bound their distances."""

from search.index.dynregfile import DynRegFile
from search.index.entry import Entry
from search.index.errors import IndexDamaged
from search.index.vafile import VAFile

__all__ = ["DynRegFile", "Entry", "IndexDamaged", "VAFile"]
