"""A copy of the API server's objects, kept current by watches."""

import json
import threading
import time

from tests.stories.objects import PATHS, owner_uid


class Mirror:
    """Listeners hear of every change, on a watch's thread, until the API server stops."""

    def __init__(self, plane):
        self._api = plane.api
        self._objects = {kind: {} for kind in PATHS}
        self.listeners = []
        self.changed_at = time.monotonic()
        self.failure = None

    def start(self):
        for kind in PATHS:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()

    def all(self, *kinds):
        if self.failure:
            raise RuntimeError("a watch has ended") from self.failure
        return [item for kind in kinds for item in self._objects[kind].copy().values()]

    def owned(self, owner, kind="Pod"):
        return [item for item in self.all(kind) if owner_uid(item) == owner["metadata"]["uid"]]

    def top_owner(self, item):
        uid = owner_uid(item)
        owner = next((known[uid] for known in self._objects.values() if uid in known), None)
        return self.top_owner(owner) if owner else item

    def _follow(self, kind):
        query = {"watch": 1, "resourceVersion": 0, "timeoutSeconds": 86400}
        try:
            with self._api.stream("GET", PATHS[kind], params=query, timeout=None) as reply:
                for event in map(json.loads, reply.iter_lines()):
                    self._take(kind, event["type"], event["object"])
            raise EOFError(kind)
        except Exception as error:  # Expected once the API server stops, when nobody asks again.
            self.failure = error

    def _take(self, kind, change, item):
        self.changed_at = time.monotonic()
        if change == "DELETED":
            self._objects[kind].pop(item["metadata"]["uid"], None)
        else:
            self._objects[kind][item["metadata"]["uid"]] = item
        for listener in self.listeners:
            listener(change, item)
