"""The command line's Query and Answer, over HTTP."""

import shutil
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

import ninja
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest
from ninja.errors import HttpError
from pydantic import BaseModel, Field, SkipValidation, ValidationError

from catalog.access import Role
from catalog.spooling import Unstored
from search.address import refuse_files
from search.answers import answer
from search.api.errors import Refusal, why_unanswered
from search.api.routing import read_json, route
from search.query import Query, QueryError, Strict, explain
from search.results import Answer
from segmentation.encoder import ModelUnavailable

MAX_BATCH_QUERIES = 100
MAX_BATCH_HITS = 100_000

_EXAMPLE = {"references": [{"image": 1, "parts": [{"box": [0.1, 0.2, 0.6, 0.9]}]}], "k": 5}


def _example(body: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"example": body}}}}


class Batch(Strict):
    # Each is checked on its own, so that one bad query costs no other its answer.
    queries: list[Annotated[Query, SkipValidation]] = Field(min_length=1)


class Answers(BaseModel):
    answers: list[Answer | Refusal]


@route("POST", "/search", Role.PUBLIC, openapi_extra=_example(_EXAMPLE))
def search(request: HttpRequest, query: Query) -> Answer:
    """The photos that contain the given parts of images of the collection."""
    refuse_files(query)
    return answer(query)


def _checked(fields: object) -> Query | Refusal:
    try:
        query = Query.model_validate(fields)
        refuse_files(query)
    except ValidationError as error:
        return Refusal(error=explain(error))
    except QueryError as error:
        return Refusal(error=str(error))
    return query


def _answered(query: Query | Refusal) -> Answer | Refusal:
    try:
        return answer(query) if isinstance(query, Query) else query
    except (QueryError, ModelUnavailable) as error:
        return Refusal(error=why_unanswered(error)[1])


@route("POST", "/search/batch", Role.PUBLIC, openapi_extra=_example({"queries": [_EXAMPLE]}))
def search_batch(request: HttpRequest, batch: Batch) -> Answers:
    """An Answer for each Query, in order. One that cannot be answered gets an error in its place."""
    if len(batch.queries) > MAX_BATCH_QUERIES:
        raise HttpError(413, f"A batch has at most {MAX_BATCH_QUERIES} queries.")
    queries = list(map(_checked, batch.queries))
    if sum(query.k for query in queries if isinstance(query, Query)) > MAX_BATCH_HITS:
        raise HttpError(413, f"The k of a batch's queries add up to at most {MAX_BATCH_HITS:,}.")
    return Answers(answers=list(map(_answered, queries)))


_SENT = "the photo that was sent"  # Stands in as a visitor, until the query has been checked.


def _about_sent_photo(fields: Any) -> Query:
    """A Query whose references may leave out their photo, or be left out themselves."""
    references = fields.setdefault("references", [{}]) if isinstance(fields, dict) else None
    for reference in references if isinstance(references, list) else []:
        if isinstance(reference, dict) and not reference.keys() & {"image", "file", "visitor"}:
            reference["visitor"] = _SENT
    query = Query.model_validate(fields)
    refuse_files(query)
    if all(reference.visitor != _SENT for reference in query.references):
        raise QueryError('No reference is the photo that was sent. Leave "image" out of one.')
    return query


def _query_text(request: HttpRequest, field: str) -> bytes:
    """curl sends ``-F query=@q.json`` as a file. Ignoring it would search with the whole photo."""
    if unknown := sorted({*request.POST, *request.FILES} - {"photo", "query"}):
        raise QueryError(f'There is no field {unknown[0]} here. Keys of the Query go into "query".')
    if len(request.FILES.getlist("photo")) > 1:
        raise QueryError("Send one photo to search with.")
    if file := request.FILES.get("query"):
        if (file.size or 0) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        return file.read()
    return field.encode()


@route("POST", "/search/photo", Role.PUBLIC)
def search_with_photo(
    request: HttpRequest, photo: ninja.File[ninja.UploadedFile], query: ninja.Form[str] = "{}"
) -> Answer:
    """Search with a photo that is sent along, and is not kept.

    `query` is a Query in JSON. Each of its references that has no `image` is the photo.
    """
    asked = _about_sent_photo(read_json(_query_text(request, query)))
    if isinstance(photo, Unstored):
        raise HttpError(503, f"The photo could not be stored: {photo.cause}.")
    # As a file, so that the answer is the command line's to the last digit.
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(photo, copy)
        copy.flush()
        for reference in asked.references:
            if reference.visitor == _SENT:
                reference.visitor, reference.file = None, copy.name
        try:
            return answer(asked)
        except QueryError as error:
            raise QueryError(str(error).replace(copy.name, str(photo.name))) from error.__cause__
