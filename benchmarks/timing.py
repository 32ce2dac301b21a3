"""Round trips to a running Moorage, by a client light enough not to blur them."""

import http.client
import json
import time


class Client:
    def __init__(self, moorage):
        self._connection = http.client.HTTPConnection("127.0.0.1", moorage.port, timeout=60)

    def place(self, *pods, objects=(), commit=True, fits=True):
        """Return the milliseconds that one request to place these pods, with objects, took."""
        body = json.dumps({"pods": [*objects, *pods], "commit": commit}).encode()
        began = time.perf_counter()
        self._connection.request("POST", "/v1/placements", body)
        answer = json.loads(self._connection.getresponse().read())
        took = time.perf_counter() - began
        assert answer["placed"] == (len(pods) if fits else 0), answer
        return took * 1000
