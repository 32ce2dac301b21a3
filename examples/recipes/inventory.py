import httpx

from moorage.sdk import CycleState, Node, Plugin, PluginArgs, Pod, Refusal, node_only


class Inventory(Plugin):
    """Avoids nodes under maintenance, and prefers the node that has the pod's data set."""

    class Args(PluginArgs):
        url: str

    args: Args
    refresh_every, stale_after, when_stale = 10, 60, "fail"

    def refresh(self) -> None:
        self.closed = set(httpx.get(f"{self.args.url}/maintenance").raise_for_status().json())

    def lookup(self, pod: Pod) -> object:
        if name := pod.labels.get("data-set"):
            return httpx.get(f"{self.args.url}/data-sets/{name}").raise_for_status().json()
        return None

    @node_only
    def filter_node(self, state: CycleState, pod: Pod, node: Node) -> Refusal | None:
        is_closed = node.name in self.closed
        return Refusal("node(s) are under maintenance", resolvable=False) if is_closed else None

    def score_node(self, state: CycleState, pod: Pod, node: Node) -> int:
        return 100 if node.name == state.looked_up[self] else 0
