"""The extender verbs, from request bytes to reply."""

from itertools import compress

import orjson
from fastapi import Response

from moorage.api.name_codec import NameCodec
from moorage.api.replies import JsonText, reply
from moorage.api.sent_nodes import SentNodes
from moorage.api.wire import (
    Fields,
    read_names,
    read_pod,
    read_victims,
    read_whole_nodes,
    victims_reply,
)
from moorage.cluster.state import Cluster
from moorage.engine.call import Call
from moorage.engine.extender import Extender
from moorage.engine.offer import Found, Offer, WholeNodes
from moorage.kube.faults import InvalidInput, Json
from moorage.kube.pod import Pod

UNKNOWN_NODE = "node(s) are not in Moorage's state"

_NAMES = b',"NodeNames":['
_Args = tuple[Pod, Offer, list[bytes] | None]
"""With whole nodes, also the text of each."""


class Verbs:
    def __init__(self, extender: Extender, cluster: Cluster) -> None:
        self._extender, self._cluster, self._sent = extender, cluster, SentNodes()
        self._last: tuple[bytes, Pod] | None = None

    async def filter(self, call: Call, body: bytes) -> Response:
        pod, offer, texts = self._read_quickly(body) or self._read(body)
        found, filtered = await self._extender.filter(call, pod, offer)
        codec, passed = _codec(found.cluster), filtered.nodes.where(filtered.passing).rows
        assert passed is not None
        failed: dict[bool, Json] = {True: {}, False: dict.fromkeys(found.unknown, UNKNOWN_NODE)}
        for _, reasons, resolvable, at in filtered.rejections:
            names = codec.names_of(found.rows.take(at))
            failed[resolvable] |= dict.fromkeys(names, ", ".join(reasons))
        call.outcome = "ok" if len(passed) else "refused"
        if call.profile and isinstance(offer, Found):
            self._extender.ahead.expect(call.profile, pod, passed)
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
        pod, offer, _ = self._read_quickly(body) or self._read(body)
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

    def _read(self, body: bytes) -> _Args:
        fields = Fields.of(body)
        pod = read_pod(fields)
        if (items := read_whole_nodes(fields)) is None:
            return pod, read_names(fields), None
        sent = self._sent.read(items)
        return pod, WholeNodes([each.node for each in sent]), [each.text for each in sent]

    def _read_quickly(self, body: bytes) -> _Args | None:
        """Read a body that ends as kube-scheduler's do, with the names of known nodes."""
        at = body.find(_NAMES) if body.endswith(b'"]}') else -1
        if at <= 0:
            return None
        listed = body[at + len(_NAMES) - 1 : -1]
        if (rows := _codec(self._cluster).rows_of(listed, self._cluster.table.row_of)) is None:
            return None
        rest = body[:at] + b"}"
        if not self._last or self._last[0] != rest:  # Prioritize repeats the pod of filter.
            try:
                if read_whole_nodes(fields := Fields.of(rest)) is not None:
                    return None
                self._last = rest, read_pod(fields)
            except InvalidInput:  # The whole body gives the better message.
                return None
        return self._last[1], Found(self._cluster, rows, []), None


def _codec(cluster: Cluster) -> NameCodec:
    return cluster.table.by_membership(NameCodec)
