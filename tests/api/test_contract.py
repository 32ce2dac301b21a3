"""The OpenAPI contract is current, and its examples work on the demo."""

import json

import jsonschema
import pytest

from moorage.service.assembly import Options, assemble
from tests.api.examples import body_of, demo_replies, try_out
from tests.support import ROOT, Service, app_of, client_of, node, pod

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
        reply, body = await try_out(http, method, path, operation), body_of(operation)
        assert reply.is_success, (path, reply.text)
        if body:
            conforms(body["example"], body["schema"])
        described = operation["responses"][str(reply.status_code)].get("content", {})
        if "application/json" in described:
            conforms(answer := reply.json(), described["application/json"]["schema"])
            assert not (isinstance(answer, dict) and answer.get("Error")), path


async def test_each_example_reply_is_what_the_demo_answers_to_its_request():
    shown = {
        operation["operationId"]: {status: media["examples"]["demo"]}
        for methods in CONTRACT["paths"].values()
        for operation in methods.values()
        for status, response in operation["responses"].items()
        for media in response.get("content", {}).values()
        if "examples" in media
    }
    assert {"prioritize", "placements", "read_node"} < shown.keys()
    assert shown == await demo_replies(CONTRACT), "run `make openapi`"


@pytest.mark.parametrize("prefix", ["", "/profiles/{profile}"])
async def test_the_prioritize_example_scores_the_nodes_that_the_filter_example_passes(prefix):
    http = client_of(await assemble(Options(demo=True)))
    filtered, scored = [
        (await try_out(http, "post", path, CONTRACT["paths"][path]["post"])).json()
        for path in (f"{prefix}/filter", f"{prefix}/prioritize")
    ]
    assert filtered["FailedAndUnresolvableNodes"]
    assert [row["Host"] for row in scored] == filtered["NodeNames"]


@pytest.mark.parametrize("resource", ["pods", "nodes"])
async def test_a_watch_sends_the_events_that_are_described(resource):
    http = client_of(await assemble(Options(demo=True)))
    version = (await http.get(path := f"/v1/{resource}")).json()["metadata"]["resourceVersion"]
    await http.put("/v1/nodes/new", json=node("new"))
    await http.post("/v1/placements", json={"pods": [pod("new")], "commit": True})
    await http.delete("/v1/pods/default/new")
    await http.delete("/v1/nodes/new")
    query = {"watch": True, "resourceVersion": version, "timeoutSeconds": 1}
    events = list(map(json.loads, (await http.get(path, params=query)).iter_lines()))
    assert [each["type"] for each in events] == ["ADDED", "DELETED"]
    content = CONTRACT["paths"][path]["get"]["responses"]["200"]["content"]
    for each in events:
        conforms(each, content["application/json;stream=watch"]["schema"])


def test_no_model_is_left_for_a_client_generator_to_name():
    def parts(value):
        if isinstance(value, dict):
            yield value
            value = list(value.values())
        for each in value if isinstance(value, list) else ():
            yield from parts(each)

    models = CONTRACT["components"]["schemas"]
    fields = [each for model in models.values() for each in model.get("properties", {}).values()]
    assert not [each for each in parts(fields) if "enum" in each or each.get("type") == "object"]
    assert all(name.isalnum() for name in models)


def conforms(value, schema):
    jsonschema.validate(value, schema | {"components": CONTRACT["components"]})
