"""An extender that watches kube-scheduler decide, and lets nothing be bound."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HELD_BACK = "node(s) were held back"
NOT_BOUND = "nothing is bound here"


class Extender(ThreadingHTTPServer):
    """Refuses the pod's first attempt, so that kube-scheduler counts its reasons aloud, and
    passes the second, so that it scores. Any other attempt fails before it can take up room.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.expect(None)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def config(self):
        url = f"http://127.0.0.1:{self.server_port}"
        verbs = {"filterVerb": "filter", "bindVerb": "bind"}
        return {"urlPrefix": url, "nodeCacheCapable": True, "httpTimeout": "60s", **verbs}

    def expect(self, pod_name, with_scores=True):
        """Return the list that will gain the feasible nodes of each of this pod's attempts."""
        self._expected = pod_name, with_scores, (offers := [])
        return offers

    def filter(self, request):
        (pod_name, with_scores, offers), names = self._expected, request["NodeNames"]
        if request["Pod"]["metadata"]["name"] != pod_name:
            return {"Error": "not this pod's turn"}
        offers.append(sorted(names))
        if len(offers) == 1:
            return {"NodeNames": [], "FailedNodes": dict.fromkeys(names, HELD_BACK)}
        if with_scores and len(offers) == 2 and len(names) > 1:
            return {"NodeNames": names}
        return {"Error": "asked and answered"}

    def handle_error(self, request, client_address):
        """A scheduler that is killed resets its connections."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.filter(request) if self.path == "/filter" else {"Error": NOT_BOUND}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
