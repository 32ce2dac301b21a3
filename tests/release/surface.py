"""The public surface as JSON. `python -m tests.release.surface FILE` records a release's."""

import importlib
import inspect
import json
import sys
import tempfile
from pathlib import Path

import typer
from prometheus_client.parser import text_string_to_metric_families

from moorage.cli import app
from tests.harness.moorage import Moorage
from tests.release.calls import CALLS

MODULES = ("moorage.sdk", "moorage.sdk.kube", "moorage.testing")
_VARYING = ("time", "version", "lastCalled")


def commands():
    """Return each command's flags and arguments, with their variables and defaults."""
    return {
        name: {
            flag: {"variable": each.envvar, "default": str(each.default), "needed": each.required}
            for each in command.params
            for flag in each.opts
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def python_names():
    """Return each public name and member, with its parameters if it is a function."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = _parameters(value)
            for member in _members(value):
                found[f"{module.__name__}.{name}.{member}"] = _parameters(getattr(value, member, 0))
    return found


def _members(value):
    if inspect.ismodule(value):
        return [name for name in vars(value) if name.isupper() and not name.startswith("_")]
    if not (inspect.isclass(value) and value.__module__.startswith("moorage")):
        return []
    own = [each for each in value.__mro__ if each.__module__.startswith("moorage")]
    names = {name for each in own for name in (*vars(each), *inspect.get_annotations(each))}
    return sorted(name for name in names if not name.startswith("_") and name != "model_config")


def _parameters(value):
    is_ours = getattr(value, "__module__", "").startswith("moorage")
    if not (is_ours and (inspect.isroutine(value) or inspect.isclass(value))):
        return None
    if inspect.isclass(value) and not {"__init__", "_fields"} & vars(value).keys():
        return None
    return [
        [each.name, each.kind.name, each.default is not each.empty]
        for each in inspect.signature(value).parameters.values()
    ]


def metric_names(text):
    """Return the label names of each of Moorage's series."""
    return {
        sample.name: sorted(sample.labels)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name.startswith("moorage_")
    }


def served(folder, calls):
    """Make the calls to a fresh demo. Return their replies, the routes and the metric names."""
    with Moorage(folder, "--demo") as service:
        replies = [_reply(service.http, *call) for call in calls]
        paths = service.http.get("/openapi.json").json()["paths"]
        return {
            "replies": replies,
            "routes": {
                f"{method.upper()} {path}": operation["operationId"]
                for path, methods in paths.items()
                for method, operation in methods.items()
            },
            "metrics": metric_names(service.http.get("/metrics").text),
        }


def _reply(http, method, path, body):
    sent = {"content": body} if isinstance(body, str) else {"json": body}
    reply = http.request(method, path, **sent)
    media = reply.headers["content-type"].partition(";")[0]
    content = reply.json(object_hook=_steady) if media.endswith("json") else None
    return {"status": reply.status_code, "type": media, "body": content}


def _steady(fields):
    return {key: "..." if key in _VARYING else value for key, value in fields.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recorded = {"calls": CALLS, **served(scratch, CALLS)}
    recorded |= {"commands": commands(), "python": python_names()}
    sections = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items())
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(sections) + "\n}\n")
