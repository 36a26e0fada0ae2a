"""Every refusal is ``{"error": "the cause"}``, with a status that says whose fault it is."""

import logging

import ninja.errors
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja.errors import HttpError
from pydantic import BaseModel, ValidationError

from search.index import IndexDamaged
from search.query import QueryError, explain
from segmentation.encoder import ModelUnavailable

logger = logging.getLogger(__name__)


class Refusal(BaseModel):
    error: str


def refusal(status: int, message: str) -> HttpResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"error": message}, status=status, headers=headers)


def why_unanswered(error: QueryError | ModelUnavailable) -> tuple[int, str]:
    """A status and a message. Why a model is missing is for the log: it names the server's folders."""
    if isinstance(error, ModelUnavailable):
        logger.warning("%s", error)
        return 503, "The server lacks the model that this needs. Its log has the cause."
    return 503 if isinstance(error.__cause__, IndexDamaged) else 422, str(error)


def refuse(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    match error:
        case HttpError(__cause__=QueryError() as cause):  # Ninja wraps what its parser raises.
            return refusal(422, str(cause))
        case HttpError():
            return refusal(error.status_code, error.message)
        case Http404():
            return refusal(404, str(error) or "There is nothing at this address.")
        case QueryError() | ModelUnavailable():
            return refusal(*why_unanswered(error))
        case ValidationError():
            return refusal(422, explain(error))
        case MultiPartParserError():
            return refusal(422, f"The body is not a multipart form ({error}).")
        case RequestDataTooBig():
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            return refusal(413, f"Apart from its files, a request has at most {limit:,} bytes.")
        case TooManyFilesSent():
            return refusal(413, f"A request has at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files.")
        case TooManyFieldsSent():
            return refusal(413, f"A request has at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.")
    logger.exception("%s %r failed.", request.method, request.path)
    if isinstance(error, OperationalError | OSError):
        return refusal(503, "The server cannot use its database or its disk just now. Its log has the cause.")
    return refusal(500, "The server met a fault of its own. Its log has the cause.")


def invalid(contexts: list[ninja.errors.ValidationErrorContext]) -> QueryError:
    """What the command line would say, without the names of our views' arguments."""
    problems = [
        ": ".join(filter(None, [".".join(map(str, item["loc"][1:] or item["loc"])), item["msg"]]))
        for context in contexts
        for item in context.pydantic_validation_error.errors()
    ]
    return QueryError("; ".join(problems[:3]).replace("Value error, ", ""))
