"""The MetaDB. Everything else on disk, but for uploaded originals, is derived from it."""

from catalog.models.extracted import RegionMap, Space, Vectors
from catalog.models.files import File, Library, content_hash
from catalog.models.images import Image, Keyword, Placement, Tag, Tagging
from catalog.models.work import Backlog, Batch, Change, Counter, Job, Worker

__all__ = [
    "Backlog",
    "Batch",
    "Change",
    "Counter",
    "File",
    "Image",
    "Job",
    "Keyword",
    "Library",
    "Placement",
    "RegionMap",
    "Space",
    "Tag",
    "Tagging",
    "Vectors",
    "Worker",
    "content_hash",
]
