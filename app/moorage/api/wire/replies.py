"""JSON replies, and failures as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from moorage.documents.faults import Fault, InvalidInput, Json
from moorage.errors import Conflict, NotReady, NotStored, PluginError
from moorage.kube.compact import as_json

JSON, PROBLEM = "application/json", "application/problem+json"
_JSON_HEADER = (b"content-type", JSON.encode())
_STATUSES = {Conflict: 409, PluginError: 500, NotStored: 507}


class FieldError(BaseModel):
    path: str = Field(examples=["pod.spec.containers[0].resources.requests.memory"])
    message: str
    line: int | None = None


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class JsonText(Response):
    """A reply that is JSON already. Response's own constructor is slow at working out headers."""

    def __init__(self, body: bytes, status: int = 200) -> None:
        self.status_code, self.body, self.background = status, body, None
        self.raw_headers = [(b"content-length", b"%d" % len(body)), _JSON_HEADER]


def reply(body: object, status: int = 200) -> Response:
    return JsonText(as_json(body), status)


def problem(status: int, detail: str, headers: Any = None, **more: object) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(orjson.dumps(body | {"detail": detail} | more), status, headers, PROBLEM)


def problem_for(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = InvalidInput(Fault(each["loc"][1:], each["msg"]) for each in error.errors())
    if isinstance(error, InvalidInput):
        errors = [{"path": f.field, "message": f.message, "line": f.line} for f in error.faults]
        return problem(422, str(error), errors=errors)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    return problem(_STATUSES.get(type(error), 503), str(error))


async def handle(request: Request, error: Exception) -> Response:
    return problem_for(error)


_MEANINGS = {
    401: "The service has a bearer token, and the request lacks it.",
    403: "Not on this listener, or not from another site's page.",
    404: "There is no such object.",
    409: Conflict.__doc__,
    413: "The body is too large.",
    507: NotStored.__doc__,
    422: "The request is malformed. `errors` names each field.",
    500: "A plugin failed. The reply names it, and the log has the rest.",
    503: NotReady.__doc__,
}


def problems(*statuses: int) -> dict[int | str, Json]:
    """Describe a route's failures for OpenAPI."""
    content = {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}
