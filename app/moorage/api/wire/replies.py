"""JSON replies, and failures as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from moorage.documents.faults import Fault, InvalidInput, Json
from moorage.errors import (
    Abandoned,
    Conflict,
    Expired,
    NotFound,
    NotReady,
    NotStored,
    PluginError,
    TimedOut,
    TooBusy,
)
from moorage.kube.compact import as_json

JSON, PROBLEM = "application/json", "application/problem+json"
_STATUSES = {
    Abandoned: 400,
    NotFound: 404,
    Conflict: 409,
    Expired: 410,
    PluginError: 500,
    TimedOut: 504,
    NotStored: 507,
}
_OWN_WORDS = {"extra_forbidden": "is not a query parameter of this route"}
_RETRY_AFTER = {"Retry-After": "5"}


class FieldError(BaseModel):
    """One fault in a request."""

    path: str = Field(examples=["pod.spec.containers[0].resources.requests.memory"])
    message: str
    line: int | None = None


class Problem(BaseModel):
    """A failure, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class JsonText(Response):
    """A reply whose body is JSON already."""

    media_type = JSON


def reply(body: object, status: int = 200) -> Response:
    """Return a value as a JSON reply."""
    return JsonText(as_json(body), status)


def problem(status: int, detail: str, headers: Any = None, **more: object) -> Response:
    """Return a failure as a problem document."""
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(orjson.dumps(body | {"detail": detail} | more), status, headers, PROBLEM)


async def handle(request: Request, error: Exception) -> Response:
    """Return the problem document for an exception that a route raised."""
    if isinstance(error, RequestValidationError):
        error = InvalidInput(
            Fault(each["loc"][1:], _OWN_WORDS.get(each["type"], each["msg"]))
            for each in error.errors()
        )
    if isinstance(error, InvalidInput):
        errors = [{"path": f.field, "message": f.message, "line": f.line} for f in error.faults]
        return problem(422, str(error), errors=errors)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "the connection closed before the body was whole")
    if isinstance(error, TooBusy):
        return problem(429, str(error), _RETRY_AFTER)
    return problem(_STATUSES.get(type(error), 503), str(error))


_MEANINGS = {
    401: "The service has a bearer token, and the request lacks it.",
    403: "Not on this listener, not from another site's page, or not by this host name.",
    404: "There is no such object.",
    409: Conflict.__doc__,
    410: Expired.__doc__,
    413: "The body is too large.",
    507: NotStored.__doc__,
    422: "The request is malformed. `errors` names each field.",
    429: f"{TooBusy.__doc__} `Retry-After` says when.",
    500: "A plugin failed. The reply names it, and the log has the rest.",
    503: NotReady.__doc__,
    504: TimedOut.__doc__,
}


def problems(*statuses: int) -> dict[int | str, Json]:
    """Describe a route's failures for OpenAPI."""
    content = {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}
