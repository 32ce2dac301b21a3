"""Reading the body of filter and prioritize, with shortcuts for the two forms that are large.

A shortcut gives up on anything unusual. Plain parsing then reads it, or says what is wrong.
"""

from typing import NamedTuple

import orjson

from moorage.api.wire.extender_types import Fields, read_names, read_pod, read_whole_nodes
from moorage.api.wire.name_codec import NameCodec
from moorage.api.wire.sent_nodes import Sent, SentNodes, split
from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.extender.candidates import Found, Offer, WholeNodes
from moorage.kube.pod import Pod

_NAMES = b',"NodeNames":['


class Args(NamedTuple):
    pod: Pod
    offer: Offer
    texts: list[bytes] | None = None
    """With whole nodes, the text of each."""


class ArgsReader:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._sent = cluster, SentNodes()
        self._last: tuple[bytes, Pod] | None = None

    def read(self, body: bytes) -> Args:
        try:
            if args := self._known_names(body) or self._whole_nodes(body):
                return args
        except (InvalidInput, orjson.JSONDecodeError):
            pass
        fields = Fields.of(body)
        pod = read_pod(fields)
        if (items := read_whole_nodes(fields)) is None:
            return Args(pod, read_names(fields))
        return _with_whole(pod, self._sent.of_items(items))

    def _known_names(self, body: bytes) -> Args | None:
        if not body.endswith(b'"]}') or (at := body.find(_NAMES)) < 0:
            return None
        table, listed = self._cluster.table, body[at + len(_NAMES) - 1 : -1]
        if (rows := table.by_membership(NameCodec).rows_of(listed, table.row_of)) is None:
            return None
        rest = body[:at] + b"}"
        if not self._last or self._last[0] != rest:  # Prioritize repeats the pod of filter.
            fields = Fields(orjson.loads(rest))
            if read_whole_nodes(fields) is not None:
                return None
            self._last = rest, read_pod(fields)
        return Args(self._last[1], Found(self._cluster, rows, []))

    def _whole_nodes(self, body: bytes) -> Args | None:
        if not (parts := split(body)):
            return None
        return _with_whole(read_pod(Fields(orjson.loads(parts[0]))), self._sent.of_texts(parts[1]))


def _with_whole(pod: Pod, sent: list[Sent]) -> Args:
    return Args(pod, WholeNodes([each.node for each in sent]), [each.text for each in sent])
