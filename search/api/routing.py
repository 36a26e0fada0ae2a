"""How a function becomes a route: its role, its parameters and its answer."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, get_origin, get_type_hints

import pydantic_core
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationErrorContext
from ninja.operation import Operation
from ninja.parser import Parser
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from catalog.access import Role
from search.api import errors
from search.api.auth import Bearer
from search.query import QueryError, Strict

View = Callable[..., BaseModel | HttpResponseBase]


def read_json(data: bytes) -> Any:
    """In UTF-8 or UTF-16, with or without a byte order mark, as editors and shells save it."""
    try:
        # Unlike json.loads, it bounds nesting and refuses halves of surrogate pairs.
        return pydantic_core.from_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        raise QueryError(f"Expected JSON ({error}).") from error


class _Parser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return read_json(request.body)


class _Api(NinjaAPI):
    def set_default_exception_handlers(self) -> None:
        self.add_exception_handler(Exception, errors.refuse)

    def validation_error_from_error_contexts(self, error_contexts: list[ValidationErrorContext]) -> NoReturn:
        raise errors.invalid(error_contexts)

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__


api = _Api(
    title="RBIR",
    version="1",
    description="Region-based image search. Programs send `Authorization: Bearer TOKEN`. "
    "Requests that you try here use your session.",
    urls_namespace="api",
    openapi_url=None,  # Ninja's own would be open to anyone.
    parser=_Parser(),
)


def _check_parameters(parameters: QueryDict, known: dict[str, FieldInfo]) -> None:
    """Ninja passes over what it does not expect, so a misspelt filter would quietly list everything."""
    for name, values in parameters.lists():
        if name not in known:
            raise HttpError(422, f"There is no parameter {name} here.")
        if len(values) > 1 and get_origin(known[name].annotation) is not list:
            raise HttpError(422, f"The parameter {name} is given twice.")


def route(method: str, path: str, role: Role, **options: Any) -> Callable[[View], View]:
    """The view returns a model or a response. Its argument `parameters`, if any, models the query string."""

    def register(view: View) -> View:
        hints = get_type_hints(view)
        known = hints.get("parameters", Strict).model_fields

        @wraps(view)
        def respond(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            _check_parameters(request.GET, known)
            result = view(request, **arguments)
            if isinstance(result, BaseModel):
                return HttpResponse(result.model_dump_json(), content_type="application/json")
            return result

        model = hints["return"] if issubclass(hints["return"], BaseModel) else None
        api.api_operation(
            [method],
            path,
            auth=Bearer(role),
            response={200: model, frozenset({401, 403, 404, 413, 422, 503}): errors.Refusal},
            description=f"{inspect.getdoc(view)}\n\nRole: {max(role, Role.VIEWER).name.lower()}"
            + (", or anyone in public mode." if role == Role.PUBLIC else "."),
            tags=[view.__module__.rpartition(".")[2]],
            **options,
        )(respond)
        return view

    return register
