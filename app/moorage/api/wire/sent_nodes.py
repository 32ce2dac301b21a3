"""Whole nodes in requests. Most are as they were last time, and need not be read again."""

import re
from typing import Any, NamedTuple

import orjson

from moorage.documents.faults import within
from moorage.kube.compact import packed
from moorage.kube.node import Node

KEEP_BYTES = 128 * 2**20

# As kube-scheduler writes a request.
_HEAD, _TAIL = re.compile(rb',"Nodes":{("metadata":{},)?"items":\['), b']},"NodeNames":null}'
_NEXT = re.compile(rb',{"metadata":{"name":"')


class Sent(NamedTuple):
    text: bytes
    """The node with nothing trimmed: what a filter reply must return."""
    node: Node


def split(body: bytes) -> tuple[bytes, list[bytes]] | None:
    """Return the body without its nodes, and their texts. It is right if each of them is JSON."""
    if not (body.endswith(_TAIL) and (head := _HEAD.search(body))):
        return None
    commas = [found.start() for found in _NEXT.finditer(body, head.end())]
    bounds = zip([head.end() - 1, *commas], [*commas, -len(_TAIL)], strict=True)
    return body[: head.end()] + _TAIL, [body[start + 1 : end] for start, end in bounds]


class SentNodes:
    def __init__(self) -> None:
        self._by_text: dict[bytes, Sent] = {}
        self._text_of: dict[str, bytes] = {}
        self._bytes = 0

    def of_texts(self, texts: list[bytes]) -> list[Sent]:
        return [self._by_text.get(text) or self._read(text, orjson.loads(text)) for text in texts]

    def of_items(self, items: list[Any]) -> list[Sent]:
        found = []
        for index, item in enumerate(items):
            with within("Nodes", "items", index):
                found.append(self._by_text.get(text := packed(item)) or self._read(text, item))
        return found

    def _read(self, text: bytes, item: Any) -> Sent:
        sent = Sent(text, Node.parse(item))
        if older := self._text_of.get(sent.node.name):
            self._bytes -= len(self._by_text.pop(older).text)
        if self._bytes > KEEP_BYTES:  # Nodes that have gone would otherwise stay for ever.
            self._by_text, self._text_of, self._bytes = {}, {}, 0
        self._by_text[text], self._text_of[sent.node.name] = sent, text
        self._bytes += len(text)
        return sent
