"""Round trips to a running Moorage, by a client light enough not to blur them."""

import http.client
import json
import time


class Client:
    def __init__(self, moorage):
        self._connection = http.client.HTTPConnection("127.0.0.1", moorage.port, timeout=150)

    def place(self, *pods, objects=(), commit=True, fits=True):
        """Return the milliseconds that one request to place these pods, with objects, took."""
        took, answer = self.post("/v1/placements", {"pods": [*objects, *pods], "commit": commit})
        assert answer["placed"] == (len(pods) if fits else 0), answer
        return took

    def schedule(self, pod, names):
        """Call the verbs as kube-scheduler would. Return the milliseconds, and the replies."""
        pod = pod | {"metadata": pod["metadata"] | {"uid": (name := pod["metadata"]["name"])}}
        filtering, passed = self.post("/filter", {"Pod": pod, "NodeNames": names})
        scoring, scores = self.post("/prioritize", {"Pod": pod, "NodeNames": passed["NodeNames"]})
        best = max(scores, key=lambda each: each["Score"])["Host"]
        binding = {"PodName": name, "PodNamespace": "default", "PodUID": name, "Node": best}
        took, bound = self.post("/bind", binding)
        assert not bound["Error"], bound
        return filtering + scoring + took, (passed, scores)

    def post(self, path, request):
        """Return the milliseconds that a request took, and its answer."""
        body, began = json.dumps(request).encode(), time.perf_counter()
        self._connection.request("POST", path, body)
        answer = json.loads(self._connection.getresponse().read())
        return (time.perf_counter() - began) * 1000, answer
