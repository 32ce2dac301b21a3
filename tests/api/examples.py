"""Sending the contract's examples, as Swagger UI's "Try it out" does."""

from moorage.service.assembly import Options, assemble
from tests.support import client_of

LONGEST_LIST = 3


def body_of(operation):
    return operation.get("requestBody", {}).get("content", {}).get("application/json", {})


def parameters_of(operation, place):
    return {
        parameter["name"]: example["value"]
        for parameter in operation.get("parameters", ())
        for example in parameter.get("examples", {}).values()
        if parameter["in"] == place
    }


async def try_out(http, method, path, operation):
    url, query = path.format(**parameters_of(operation, "path")), parameters_of(operation, "query")
    return await http.request(method, url, params=query, json=body_of(operation).get("example"))


async def demo_replies(contract):
    """Return what a fresh demo answers to each example request, as OpenAPI examples."""
    replies = {}
    for path, methods in contract["paths"].items():
        for method, operation in methods.items():
            if body_of(operation) or parameters_of(operation, "path"):
                http = client_of(await assemble(Options(demo=True)))
                reply = (await try_out(http, method, path, operation)).raise_for_status()
                summary, value = "The demo's reply to the example", abridged(reply.json())
                if value != reply.json():
                    summary += f", with lists cut to {LONGEST_LIST} entries"
                example = {"summary": summary, "value": value}
                replies[operation["operationId"]] = {str(reply.status_code): example}
    return replies


def abridged(value):
    if isinstance(value, dict):
        return {key: abridged(each) for key, each in value.items()}
    return list(map(abridged, value[:LONGEST_LIST])) if isinstance(value, list) else value
