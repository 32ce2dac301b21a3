"""The verbs through the application, from bytes to bytes, against orjson alone on those."""

import asyncio
import copy
import gc
import random
import statistics
import time

import orjson

from benchmarks.cluster import cluster, node, pod, recorded_request
from moorage.api.server.server import GC_THRESHOLDS
from moorage.sdk import Plugin, node_only
from tests.support import Service, app_of, parsed


def measure(folder):
    gc.set_threshold(*GC_THRESHOLDS)
    return asyncio.run(_measure())


async def _measure():
    return {
        "names": await _names(),
        "names_as_nodes_come": await _names(adding=True),
        "whole": await _whole(),
        "easy_form": await _easy_form(),
    }


class Timer:
    def __init__(self, objects=(), plugins=()):
        self.service = Service(objects, plugins=plugins)
        self._app = app_of(self.service.core)

    async def call(self, verb, request):
        """Return the reply, Moorage's milliseconds, and orjson's."""
        body, sent = orjson.dumps(request), []
        scope = {"type": "http", "method": "POST", "path": verb, "query_string": b"", "headers": []}

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            sent.append(message)

        began = time.perf_counter()
        await self._app(scope, receive, send)
        ours = time.perf_counter() - began
        reply = orjson.loads(sent[1]["body"])
        assert sent[0]["status"] == 200 and not (verb == "/filter" and reply["Error"]), reply
        began = time.perf_counter()
        orjson.loads(body)
        orjson.dumps(reply)
        return reply, ours * 1000, (time.perf_counter() - began) * 1000

    def bind(self, manifest, node_name):
        self.service.cluster.put(parsed(manifest).on(node_name))


def _compared(pairs):
    ours, bare = (statistics.median(each) for each in zip(*pairs, strict=True))
    return {"moorage_ms": ours, "orjson_ms": bare, "ratio": ours / bare}


async def _names(adding=False):
    rng, timer, pairs = random.Random(4), Timer(cluster(5000, 10_000)), []
    names = list(timer.service.cluster.table.row_of)
    for number in range(300):
        if adding:
            timer.service.cluster.put(added := parsed(node(len(names))))
            names.append(added.name)
        rng.shuffle(names)
        request = {"Pod": pod(f"p{number}", "plain", rng), "Nodes": None, "NodeNames": names}
        filtered, *first = await timer.call("/filter", request)
        _, *second = await timer.call("/prioritize", request | {"NodeNames": filtered["NodeNames"]})
        timer.bind(request["Pod"], rng.choice(names))
        pairs.append((first[0] + second[0], first[1] + second[1]))
    return _compared(pairs)


async def _whole():
    rng, timer, request = random.Random(5), Timer(), recorded_request()
    nodes = [copy.deepcopy(request["Nodes"]["items"][0]) for _ in range(1000)]
    for number, each in enumerate(nodes):
        each["metadata"]["name"] = each["metadata"]["labels"]["kubernetes.io/hostname"] = (
            f"n{number}"
        )
    request["Nodes"]["items"], pairs = nodes, []

    async def call(changed):
        rng.shuffle(nodes)
        for each in nodes[:changed]:
            each["metadata"]["labels"]["revision"] = str(len(pairs))
        request["Pod"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = (
            f"{len(pairs) + 1}m"
        )
        pairs.append((await timer.call("/filter", request))[1:])
        return pairs[-1]

    usual = _compared([await call(20) for _ in range(40)])
    return usual | {
        "ratio_if_all_changed": _compared([await call(1000) for _ in range(25)])["ratio"]
    }


async def _easy_form():
    class EveryTime(Plugin):
        def filter_node(self, state, pod, node):
            return "too dear" if int(node.labels.get("price", "0")) > 50 else None

    class Reused(Plugin):
        filter_node = node_only(lambda *arguments: EveryTime.filter_node(*arguments))

    rng, timer = random.Random(6), Timer(cluster(5000, 0), [EveryTime, Reused])
    names, judged = list(timer.service.cluster.table.row_of), 0
    stats = timer.service.core.profiles.select(None).stats
    for number in range(300):
        request = {"Pod": pod(f"p{number}", "plain", rng), "NodeNames": names}
        judged += len((await timer.call("/filter", request))[0]["NodeNames"])
        timer.bind(request["Pod"], rng.choice(names))
    return {
        f"{label}_us_per_1000_nodes": stats[name, "filter"].seconds * 1e9 / judged
        for label, name in (("filter_node", "EveryTime"), ("node_only", "Reused"))
    }
