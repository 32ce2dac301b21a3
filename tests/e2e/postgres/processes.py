"""Replicas as processes of their own, which can be killed and frozen."""

import subprocess
import sys

from tests.harness.moorage import COMMAND, Moorage, saved
from tests.support import CONFIG, ROOT, with_plugins


class Server(Moorage):
    def __init__(self, folder, location, *flags, constants=None, **options):
        """`constants` are replaced before it starts, each by its dotted name within `moorage`."""
        lines = []
        for name, value in (constants or {}).items():
            lines += [f"import moorage.{name.rpartition('.')[0]}", f"moorage.{name} = {value}"]
        script = "; ".join([*lines, "from moorage.cli import app", "app()"])
        command = (sys.executable, "-c", script) if constants else COMMAND
        super().__init__(folder, "--state", location, *flags, command=command, **options)

    def is_ready(self):
        return self.http.get("/readyz").is_success

    def put_nodes(self, *nodes, **query):
        for each in nodes:
            path = f"/v1/nodes/{each['metadata']['name']}"
            self.http.put(path, json=each, params=query).raise_for_status()

    def commit(self, pod, **more):
        return self.http.post("/v1/placements", json={"pods": [pod], "commit": True, **more})

    def node_for(self, pod, **more):
        return self.commit(pod, **more).raise_for_status().json()["placements"][0]["node"]

    def placed(self):
        """Return each pod's node."""
        items = self.http.get("/v1/pods").raise_for_status().json()["items"]
        return {each["metadata"]["name"]: each["spec"]["nodeName"] for each in items}


def slots_per_node(folder, most):
    """Return the flags for a rule that only a user's plugin knows of."""
    profile = with_plugins("PodsPerNode", PodsPerNode={"most": most})
    config = saved(folder, CONFIG | {"profiles": [profile]})
    return "--config", config, "--plugins", ROOT / "examples" / "plugins"


def command(*arguments):
    """Run `moorage`, and return its exit status and all that it printed."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout
