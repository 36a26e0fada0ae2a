"""A Query as the pages' addresses carry it. An address never names a file."""

import json
from typing import Any
from urllib.parse import quote, urlencode

from django.http import QueryDict
from django.urls import reverse
from pydantic import ValidationError

from search.planning import clicked_parts, default_preset
from search.query import Part, Query, QueryError, Reference, explain

_SHORT_FORM = {"image", "visitor", "regions", "box", "polygon", "mask", "preset", "segmenter"}
_OF_THE_PAGE = {"page"}


def parse(parameters: QueryDict, ignore: tuple[str, ...] = (), **defaults: Any) -> Query:
    """Read ``q=JSON``, or ``image=7&regions=1,4&box=x0,y0,x1,y1&polygon=x,y,...&mask=...&preset=objects``.

    `defaults` are for the short form, and `ignore` names a view's own parameters. The preset is always set.
    """
    known = {"q"} if "q" in parameters else _SHORT_FORM
    # A misspelt parameter must not quietly become a search with the whole photo.
    if unknown := sorted(set(parameters) - known - _OF_THE_PAGE - set(ignore)):
        raise QueryError(f"The address has a parameter that means nothing here: {unknown[0]}.")
    try:
        text = parameters.get("q")
        query = _short_form(parameters, defaults) if text is None else Query.model_validate_json(text)
    except ValidationError as error:
        raise QueryError(explain(error)) from error
    refuse_files(query)
    query.preset = query.preset or defaults.get("preset") or default_preset()
    return query


def refuse_files(query: Query) -> None:
    """No request may make the server read a path."""
    for reference in query.references:
        if reference.file is not None or any(part.mask_file is not None for part in reference.parts):
            raise QueryError(
                "Only the command line can name a file. Send the photo itself (drop it on a page, or POST "
                'it to /api/search/photo), and give a mask as "mask", in base64.'
            )


def _short_form(parameters: QueryDict, defaults: dict[str, Any]) -> Query:
    values = defaults | parameters.dict()
    parts: list[dict[str, Any]] = [{"box": box.split(",")} for box in parameters.getlist("box")]
    for numbers in (polygon.split(",") for polygon in parameters.getlist("polygon")):
        parts.append({"polygon": [numbers[i : i + 2] for i in range(0, len(numbers), 2)]})
    parts += [{"mask": mask} for mask in parameters.getlist("mask")]
    photo = {key: values[key] for key in ("image", "visitor") if key in values}
    query = Query.model_validate({"references": [photo | {"parts": parts}], "preset": values.get("preset")})
    if regions := ",".join(filter(None, parameters.getlist("regions"))):
        [reference] = query.references
        clicked = Part.model_validate({"regions": regions.split(","), "segmenter": values.get("segmenter")})
        glued = clicked_parts(query, clicked.regions or [], clicked.segmenter)
        query.references = [Reference.model_validate(photo | {"parts": glued + reference.parts})]
    return query


def dump(query: Query) -> str:
    return json.dumps(
        query.model_dump(mode="json", by_alias=True, exclude_defaults=True), separators=(",", ":")
    )


def _with_query(path: str, query: Query, **more: int) -> str:
    return f"{path}?{urlencode({'q': dump(query), **more}, safe=',:[]', quote_via=quote)}"


def results_url(query: Query, page: int = 1) -> str:
    return _with_query(reverse("results"), query, **({"page": page} if page > 1 else {}))


def edit_url(query: Query, reference: int = 0) -> str:
    """The image page of one reference's photo, with the whole query in its tray."""
    photo = query.references[reference]
    path = reverse("visitor", args=[photo.visitor]) if photo.visitor else reverse("image", args=[photo.image])
    return _with_query(path, query)
