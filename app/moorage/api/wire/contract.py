"""The OpenAPI contract. Routes read their own bodies, so their models are attached here."""

from typing import Any

import orjson
from fastapi import FastAPI
from pydantic import TypeAdapter

from moorage.api.wire import examples
from moorage.api.wire.model_names import REFERENCE, name_models
from moorage.api.wire.replies import Problem, problems
from moorage.documents.faults import Json

_MODEL = "x-model"


def takes(model: type, example: Json) -> Json:
    """Return the `openapi_extra` of a route whose body is a `model`."""
    content = {"application/json": {"schema": {_MODEL: model.__name__}, "example": example}}
    _BODIES[model.__name__] = model
    return {"requestBody": {"required": True, "content": content}}


def streams(*models: type) -> dict[int | str, Json]:
    """Return the `responses` of a list whose watch sends a line of one of `models` at a time."""
    _BODIES.update({model.__name__: model for model in models})
    line = {"anyOf": [{"$ref": REFERENCE.format(model=model.__name__)} for model in models]}
    # Kubernetes' contract has the same key, though its watches too are sent as plain JSON.
    return {200: {"content": {"application/json;stream=watch": {"schema": line}}}}


_BODIES: dict[str, type] = {"Problem": Problem}


def install(app: FastAPI) -> None:
    """Make an application's contract include the bodies, and what the guards may answer."""
    generate = app.openapi

    def openapi() -> Json:
        if app.openapi_schema is None:
            _complete(generate())
        assert app.openapi_schema
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(contract: Json) -> None:
    adapters: Any = [(name, "validation", TypeAdapter(model)) for name, model in _BODIES.items()]
    schemas, definitions = TypeAdapter.json_schemas(adapters, ref_template=REFERENCE)
    components = contract.setdefault("components", {})
    components["schemas"] = definitions["$defs"] | components["schemas"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    replies = orjson.loads(examples.REPLIES.read_bytes())
    for path, operations in contract["paths"].items():
        for operation in operations.values():
            if path.startswith("/v1"):  # FastAPI cannot see what middleware answers.
                operation["security"] = [{}, {"token": []}]
                guards = problems(401, 403)
                operation["responses"] |= {str(status): each for status, each in guards.items()}
            for media in operation.get("requestBody", {}).get("content", {}).values():
                media["schema"] = schemas[media["schema"][_MODEL], "validation"]
            for status, example in replies.get(operation["operationId"], {}).items():
                media = operation["responses"][status]["content"]["application/json"]
                media["examples"] = {"demo": example}
    name_models(contract)
