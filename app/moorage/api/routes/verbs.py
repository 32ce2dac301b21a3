"""The extender verbs, from request bytes to reply."""

from itertools import compress

import orjson
from fastapi import Response

from moorage.api.request_info import Call
from moorage.api.wire.extender_args import ArgsReader
from moorage.api.wire.extender_types import (
    Fields,
    read_pod,
    read_victims,
    victims_reply,
)
from moorage.api.wire.name_codec import NameCodec
from moorage.api.wire.replies import JsonText, reply
from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.extender.candidates import Found
from moorage.extender.verbs import Extender

UNKNOWN_NODE = "node(s) are not in Moorage's state"


class Verbs:
    def __init__(self, extender: Extender, cluster: Cluster) -> None:
        self._extender, self._args = extender, ArgsReader(cluster)

    async def filter(self, call: Call, body: bytes) -> Response:
        pod, offer, texts = self._args.read(body)
        found, filtered = await self._extender.filter(call, pod, offer)
        codec, passed = _codec(found.cluster), filtered.nodes.where(filtered.passing).rows
        assert passed is not None
        failed: dict[bool, Json] = {True: {}, False: dict.fromkeys(found.unknown, UNKNOWN_NODE)}
        for _, reasons, resolvable, at in filtered.rejections:
            names = codec.names_of(found.rows.take(at))
            failed[resolvable] |= dict.fromkeys(names, ", ".join(reasons))
        call.outcome = "ok" if len(passed) else "refused"
        if call.profile and isinstance(offer, Found):
            self._extender.prioritizer.expect(call.profile, pod, passed)
        items = None if texts is None else map(orjson.Fragment, compress(texts, filtered.passing))
        return reply(
            {
                "Nodes": items and {"items": list(items)},
                "NodeNames": orjson.Fragment(codec.name_list(passed)) if texts is None else None,
                "FailedNodes": failed[True],
                "FailedAndUnresolvableNodes": failed[False],
                # An Error is retried, where a refusal would park the pod.
                "Error": UNKNOWN_NODE if found.unknown and not len(passed) else "",
            }
        )

    async def prioritize(self, call: Call, body: bytes) -> Response:
        pod, offer, _ = self._args.read(body)
        found, scores = await self._extender.prioritize(call, pod, offer)
        hosts = _codec(found.cluster).host_priorities(found.rows, scores, found.unknown)
        return JsonText(hosts)

    async def preempt(self, call: Call, body: bytes) -> Response:
        fields = Fields.of(body)
        kept = await self._extender.preempt(call, read_pod(fields), read_victims(fields))
        call.outcome = "ok" if kept else "refused"
        return reply(victims_reply(kept))

    async def bind(self, call: Call, body: bytes) -> Response:
        fields = Fields.of(body)
        key = f"{fields.get('PodNamespace', str) or 'default'}/{fields.require('PodName', str)}"
        uid, node = fields.get("PodUID", str) or "", fields.require("Node", str)
        await self._extender.bind(call, key, uid, node)
        return reply({"Error": ""})


def _codec(cluster: Cluster) -> NameCodec:
    return cluster.table.by_membership(NameCodec)
