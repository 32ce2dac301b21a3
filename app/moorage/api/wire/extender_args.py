"""Reading the body of filter and prioritize, with shortcuts for the two forms that are large.

A shortcut gives up on anything unusual. Plain parsing then reads it, or says what is wrong.
"""

import re
from typing import Any, NamedTuple

import orjson

from moorage.api.wire.extender_types import Fields, read_names, read_pod, read_whole_nodes
from moorage.api.wire.name_codec import NameCodec
from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput, within
from moorage.documents.source import load_json
from moorage.extender.candidates import CandidateRows, Candidates, WholeNodes
from moorage.kube.compact import packed
from moorage.kube.limits import too_many
from moorage.kube.node import Node
from moorage.kube.pod import Pod

MAX_WHOLE_NODES = 50_000
KEEP_BYTES = 128 * 2**20

# As kube-scheduler writes a request.
_HEAD, _TAIL = re.compile(rb',"Nodes":{("metadata":{},)?"items":\['), b']},"NodeNames":null}'
_NEXT = re.compile(rb',{"metadata":{"name":"')
_NAMES = b',"NodeNames":['


class Args(NamedTuple):
    """The body of a filter or prioritize call, read."""

    pod: Pod
    candidates: Candidates
    texts: list[bytes] | None = None
    """With whole nodes, the text of each."""


class ArgsReader:
    """Reads those bodies, and remembers what is likely to come again."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._sent = cluster, _SentNodes()
        self._last: tuple[bytes, Pod] | None = None

    def read(self, body: bytes) -> Args:
        """Return a body's pod and nodes, or raise InvalidInput."""
        try:
            if args := self._known_names(body) or self._whole_nodes(body):
                return args
        except (InvalidInput, orjson.JSONDecodeError):
            pass
        fields = Fields.of(body)
        pod = read_pod(fields)
        if (items := read_whole_nodes(fields)) is None:
            return Args(pod, read_names(fields))
        if len(items) > MAX_WHOLE_NODES:
            raise too_many(len(items), "nodes", MAX_WHOLE_NODES, "Nodes", "items")
        return _with_whole(pod, self._sent.of_items(items))

    def _known_names(self, body: bytes) -> Args | None:
        if not body.endswith(b'"]}') or (at := body.find(_NAMES)) < 0:
            return None
        table, listed = self._cluster.table, body[at + len(_NAMES) - 1 : -1]
        if (rows := table.by_membership(NameCodec).rows_of(listed, table.row_of)) is None:
            return None
        rest = body[:at] + b"}"
        if not self._last or self._last[0] != rest:  # Prioritize repeats the pod of filter.
            fields = Fields(load_json(rest))
            if read_whole_nodes(fields) is not None:
                return None
            self._last = rest, read_pod(fields)
        return Args(self._last[1], CandidateRows(self._cluster, rows, []))

    def _whole_nodes(self, body: bytes) -> Args | None:
        if not (parts := _split(body)) or len(parts[1]) > MAX_WHOLE_NODES:
            return None
        return _with_whole(read_pod(Fields(load_json(parts[0]))), self._sent.of_texts(parts[1]))


class _Sent(NamedTuple):
    text: bytes
    """The node with nothing trimmed: what a filter reply must return."""
    node: Node


def _split(body: bytes) -> tuple[bytes, list[bytes]] | None:
    """Return the body without its nodes, and their texts. It is right if each of them is JSON."""
    if not (body.endswith(_TAIL) and (head := _HEAD.search(body))):
        return None
    commas = [found.start() for found in _NEXT.finditer(body, head.end())]
    bounds = zip([head.end() - 1, *commas], [*commas, -len(_TAIL)], strict=True)
    return body[: head.end()] + _TAIL, [body[start + 1 : end] for start, end in bounds]


class _SentNodes:
    """Whole nodes by their text. Most are as they were last time, and need not be read again."""

    def __init__(self) -> None:
        self._by_text: dict[bytes, _Sent] = {}
        self._text_of: dict[str, bytes] = {}
        self._bytes = 0

    def of_texts(self, texts: list[bytes]) -> list[_Sent]:
        return [self._by_text.get(text) or self._read(text, load_json(text)) for text in texts]

    def of_items(self, items: list[Any]) -> list[_Sent]:
        found = []
        for index, item in enumerate(items):
            with within("Nodes", "items", index):
                found.append(self._by_text.get(text := packed(item)) or self._read(text, item))
        return found

    def _read(self, text: bytes, item: Any) -> _Sent:
        sent = _Sent(text, Node.parse(item))
        if older := self._text_of.get(sent.node.name):
            self._bytes -= len(self._by_text.pop(older).text)
        if self._bytes > KEEP_BYTES:  # Nodes that have gone would otherwise stay for ever.
            self._by_text, self._text_of, self._bytes = {}, {}, 0
        self._by_text[text], self._text_of[sent.node.name] = sent, text
        self._bytes += len(text)
        return sent


def _with_whole(pod: Pod, sent: list[_Sent]) -> Args:
    return Args(pod, WholeNodes([each.node for each in sent]), [each.text for each in sent])
