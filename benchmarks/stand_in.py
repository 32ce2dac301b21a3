"""An API server that only lists and watches, so that two cores can feed 150,000 pods.

Usage: stand_in.py PORT. A request for /churn starts 500 events a second.
"""

import asyncio
import random
import sys
import time
from contextlib import closing, suppress
from urllib.parse import parse_qs, urlsplit

import orjson

from benchmarks.cluster import recorded_request

COUNTS = {"nodes": 5000, "pods": 150_000}
APPS, EVENTS_PER_SECOND = 2000, 500


class StandIn:
    def __init__(self):
        request = recorded_request()
        self._pod, self._node = request["Pod"], request["Nodes"]["items"][0]
        self._node["status"]["allocatable"] |= {
            "cpu": "96",
            "memory": "512Gi",
            "example.com/gpu-mem": "1M",
        }
        self._watchers, self._version, self._events = {}, 1, 0

    def item(self, kind, number, change=0):
        item = self._node if kind == "nodes" else self._pod
        metadata = item["metadata"]
        metadata |= {"uid": f"{number:036}", "resourceVersion": str(self._version + number)}
        if kind == "nodes":
            metadata["name"] = metadata["labels"]["kubernetes.io/hostname"] = f"node-{number}"
            metadata["labels"]["topology.kubernetes.io/zone"] = f"zone-{number % 5}"
            metadata["labels"]["revision"] = str(change)  # Most node events are heartbeats.
            item["status"]["conditions"][0]["lastHeartbeatTime"] = str(self._version)
        else:
            app = f"app-{number % APPS}"
            metadata |= {"name": f"{app}-6d8f7c9b54-{number}", "namespace": f"team-{number % 50}"}
            metadata["labels"]["app.kubernetes.io/name"] = app
            item["spec"]["containers"][0]["resources"]["requests"]["cpu"] = (
                f"{100 + number % APPS}m"
            )
            item["spec"]["nodeName"] = f"node-{number * 7919 % 4999}"
        return orjson.dumps(item)

    async def answer(self, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                url = urlsplit(head.split()[1].decode())
                kind, query = url.path.rpartition("/")[2], parse_qs(url.query)
                writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                if "watch" in query:
                    self._watchers[kind] = writer
                    await asyncio.sleep(int(query["timeoutSeconds"][0]))
                    del self._watchers[kind]
                elif kind == "churn":
                    self._churning = asyncio.create_task(self._churn())
                elif kind == "events":
                    _chunk(writer, b"%d" % self._events)
                else:
                    _chunk(writer, self._page(kind, int(query.get("continue", [0])[0])))
                _chunk(writer, b"")

    def _page(self, kind, start):
        end = min(start + 500, count := COUNTS.get(kind, 0))
        metadata = {"resourceVersion": "1", "continue": str(end) if end < count else ""}
        items = b",".join(self.item(kind, number) for number in range(start, end))
        return b'{"metadata":%b,"items":[%b]}' % (orjson.dumps(metadata), items)

    async def _churn(self):
        rng, began = random.Random(8), time.monotonic()
        for turn in range(10**6):
            self._version += 1
            kind, what, number = (
                ("pods", b"ADDED", COUNTS["pods"] + turn // 4),
                ("pods", b"MODIFIED", COUNTS["pods"] + turn // 4),
                ("pods", b"DELETED", turn // 4),
                ("nodes", b"MODIFIED", rng.randrange(COUNTS["nodes"])),
            )[turn % 4]
            if turn % 100 == 99:  # Five times a second, a node leaves or the last to leave is back.
                what, number = (b"DELETED", b"ADDED")[turn // 100 % 2], turn // 200
            if writer := self._watchers.get(kind):
                item = self.item(kind, number, turn * (rng.random() < 0.2))
                _chunk(writer, b'{"type":"%b","object":%b}\n' % (what, item))
                self._events += 1
            await asyncio.sleep(began + turn / EVENTS_PER_SECOND - time.monotonic())


def _chunk(writer, data):
    writer.write(b"%x\r\n%b\r\n" % (len(data), data))


async def main():
    server = await asyncio.start_server(StandIn().answer, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
