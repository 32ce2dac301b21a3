"""Shadow mode's replies: whatever leaves kube-scheduler's own decision as it is."""

import re
from contextlib import suppress

import orjson
from fastapi import Response

from moorage.api.wire.extender_types import (
    Fields,
    read_names,
    read_victims,
    read_whole_nodes,
    victims_reply,
)
from moorage.api.wire.replies import reply
from moorage.documents.faults import InvalidInput, Json
from moorage.documents.source import load_json
from moorage.framework.profile import Profiles

_AFTER_POD = re.compile(rb',"Node(s|NameToVictims)":')


def is_shadowed(profiles: Profiles, asked: str | None, body: bytes) -> bool:
    """Return whether a call's profile is in shadow mode, without validating its pod."""
    spec = Fields(_pod_in(body)).get("spec", dict) or {}
    named = {"schedulerName": Fields(spec).get("schedulerName", str)}
    return profiles.named(asked, named).settings.mode == "shadow"


def _pod_in(body: bytes) -> Json:
    """kube-scheduler writes the pod first, so the nodes need not be read."""
    if after_pod := _AFTER_POD.search(body):
        with suppress(orjson.JSONDecodeError, InvalidInput):
            return Fields(load_json(body[: after_pod.start()] + b"}")).require("Pod", dict)
    return Fields.of(body).require("Pod", dict)


def neutral_reply(verb: str, fields: Fields) -> Response:
    """Return the reply to a verb that passes all that was offered, and prefers nothing."""
    if verb == "preempt":
        return reply(victims_reply(read_victims(fields)))
    items = read_whole_nodes(fields)
    names = read_names(fields) if items is None else None
    if verb == "filter":
        passed = {"Nodes": None if items is None else {"items": items}, "NodeNames": names}
        return reply(passed | {"FailedNodes": {}, "FailedAndUnresolvableNodes": {}, "Error": ""})
    names = names or [
        Fields(Fields(item).require("metadata", dict)).require("name", str) for item in items or ()
    ]
    return reply([{"Host": name, "Score": 0} for name in names])
