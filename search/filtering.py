"""Which images take part in a search. All of this applies before the best k are taken."""

from collections.abc import Collection
from typing import Any

import numpy as np
from django.db.models import Aggregate, Exists, OuterRef, TextField
from django.db.models.functions import Cast

from catalog.lookups.narrowing import narrow
from catalog.models import Image, Space
from search.builds import Build
from search.query import Query


class _Joined(Aggregate):
    """Texts with commas between them. A large archive's ids come twice as quickly so as row by row."""

    template = "%(function)s(%(expressions)s, ',')"
    function = "GROUP_CONCAT"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="STRING_AGG")


def chosen_images(query: Query, space: Space, build: Build) -> tuple[Collection[int] | None, list[int]]:
    """The only ids that may be hits, or None for all, and those that may not."""
    exclude = query.exclude + _just_removed(space, build)
    filters = query.filters.model_dump(exclude_defaults=True)
    # Every page of results sets this one, and the few newer images are quicker to list than the rest.
    if (newest := filters.pop("newest", None)) is not None:
        exclude += Image.objects.filter(pk__gt=newest).values_list("pk", flat=True)
    if not filters:
        return query.only, exclude
    text = narrow(**filters).aggregate(ids=_Joined(Cast("pk", TextField())))["ids"]
    passing = np.fromstring(text or "", np.int64, sep=",")
    return passing if query.only is None else passing[np.isin(passing, query.only)], exclude


def _just_removed(space: Space, build: Build) -> list[int]:
    """Images that have gone from the MetaDB, which the index has yet to learn."""
    pending = space.changes.filter(number__gt=build.index.log_position)
    shown = Image.objects.visible().filter(pk=OuterRef("image_id"))
    return list(pending.filter(~Exists(shown)).values_list("image_id", flat=True))
