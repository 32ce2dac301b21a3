"""The OpenAPI contract is current, and its examples work on the demo."""

import json

import jsonschema
import pytest

from moorage.service.assembly import Options, assemble
from tests.support import ROOT, Service, app_of, client_of

CONTRACT = app_of(Service().core).openapi()
OPERATIONS = [(method, path) for path, methods in CONTRACT["paths"].items() for method in methods]


def test_the_saved_contract_is_current():
    saved = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert saved == CONTRACT, "run `make openapi`"


@pytest.mark.parametrize("order", [1, -1], ids=["top to bottom", "bottom to top"])
async def test_every_example_succeeds_on_the_demo(order):
    http = client_of(await assemble(Options(demo=True)))
    for method, path in OPERATIONS[::order]:
        operation = CONTRACT["paths"][path][method]
        values = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", ()):
            for example in parameter.get("examples", {}).values():
                values[parameter["in"]][parameter["name"]] = example["value"]
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        reply = await http.request(
            method, path.format(**values["path"]), params=values["query"], json=body.get("example")
        )
        assert reply.is_success, (path, reply.text)
        if body:
            conforms(body["example"], body["schema"])
        described = operation["responses"][str(reply.status_code)].get("content", {})
        if "application/json" in described:
            conforms(answer := reply.json(), described["application/json"]["schema"])
            assert not (isinstance(answer, dict) and answer.get("Error")), path


def conforms(value, schema):
    jsonschema.validate(value, schema | {"components": CONTRACT["components"]})
