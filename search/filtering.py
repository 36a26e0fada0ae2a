"""Which images take part in a search. All of this applies before the best k are taken."""

from django.db.models import Exists, OuterRef

from catalog.models import Image, Space
from catalog.narrowing import narrow
from search.builds import Build
from search.query import Query


def chosen_images(query: Query, space: Space, build: Build) -> tuple[list[int] | None, list[int]]:
    """The only ids that may be hits, or None for all, and those that may not."""
    only, exclude = query.only, query.exclude + _just_removed(space, build)
    filters = query.filters.model_dump(exclude_defaults=True)
    # Every page of results sets this one, and the few newer images are quicker to list than the rest.
    if (newest := filters.pop("newest", None)) is not None:
        exclude += Image.objects.filter(pk__gt=newest).values_list("pk", flat=True)
    if filters:
        passing = narrow(**filters).values_list("pk", flat=True)
        only = list(passing if only is None else set(only).intersection(passing))
    return only, exclude


def _just_removed(space: Space, build: Build) -> list[int]:
    """Images that have gone from the MetaDB, which the index has yet to learn."""
    pending = space.changes.filter(number__gt=build.index.log_position)
    shown = Image.objects.visible().filter(pk=OuterRef("image_id"))
    return list(pending.filter(~Exists(shown)).values_list("image_id", flat=True))
