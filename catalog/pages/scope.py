"""The part of the collection that a browse page shows, and the ways on from it."""

from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import QueryDict
from django.urls import reverse

from catalog import tags
from catalog.lookups import folders
from catalog.lookups.narrowing import listed_ids

MAX_KEYWORDS_LENGTH = 200


class Link(NamedTuple):
    name: str
    url: str
    images: int = 0


@dataclass(frozen=True)
class Scope:
    keywords: str = ""
    folder: str = ""
    tag: str = ""

    @classmethod
    def read(cls, fields: QueryDict) -> Self:
        keywords = fields.get("keywords", "").strip()
        if len(keywords) > MAX_KEYWORDS_LENGTH:
            raise BadRequest(f"keywords has at most {MAX_KEYWORDS_LENGTH} characters")
        return cls(keywords, "/".join(folders.steps(fields.get("folder", ""))), fields.get("tag", "").strip())

    def __bool__(self) -> bool:
        return bool(self.keywords or self.folder or self.tag)

    def image_ids(self, *, after: int = 0, newest: int | None = None) -> QuerySet:
        """Newest first."""
        tags = [self.tag] if self.tag else []
        return listed_ids(keywords=self.keywords, folder=self.folder, tags=tags, after=after, newest=newest)

    def query(self) -> str:
        """The scope as the end of an address."""
        return "?" + urlencode({name: text for name, text in asdict(self).items() if text}) if self else ""

    def url(self) -> str:
        return reverse("browse") + self.query()

    def trail(self) -> list[Link]:
        """From all photos down to this scope."""
        names = folders.steps(self.folder)
        stops = [("Photos", Scope())]
        stops += [(name, Scope(folder="/".join(names[:depth]))) for depth, name in enumerate(names, 1)]
        if self.tag:
            stops.append((self.tag, replace(self, keywords="")))
        if self.keywords:
            stops.append((f"\u201c{self.keywords}\u201d", self))
        return [Link(name, scope.url()) for name, scope in stops]

    def subfolders(self) -> list[tuple[str, int]]:
        """None under keywords or a tag, which the counts know nothing of."""
        return [] if self.keywords or self.tag else folders.subfolders(self.folder)

    def tag_counts(self) -> list[tuple[str, int]]:
        return [] if self else tags.counts()

    def folder_link(self, name: str, images: int) -> Link:
        return Link(name, Scope(folder=f"{self.folder}/{name}".lstrip("/")).url(), images)

    def tag_link(self, name: str, images: int) -> Link:
        return Link(name, Scope(tag=name).url(), images)
