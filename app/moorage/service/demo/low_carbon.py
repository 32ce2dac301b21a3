"""The demo's own plugin."""

from moorage.sdk import CycleState, Node, Plugin, PluginArgs, Pod


class LowCarbon(Plugin):
    """An example: prefers nodes on clean power, by their `carbon` label (grams per kWh)."""

    class Args(PluginArgs):
        max_grams: int = 500

    args: Args

    def filter_node(self, state: CycleState, pod: Pod, node: Node) -> str | None:
        too_dirty = int(node.labels.get("carbon", "0")) > self.args.max_grams
        return "node(s) run on power that is too dirty" if too_dirty else None

    def score_node(self, state: CycleState, pod: Pod, node: Node) -> int:
        return max(0, 100 - int(node.labels.get("carbon", "0")) // 5)
