"""The demo's own plugin."""

from moorage.sdk import CycleState, Node, Plugin, PluginArgs, Pod, Refusal


class LowCarbon(Plugin):
    """An example: prefers nodes on clean power, by their `carbon` label (grams per kWh)."""

    class Args(PluginArgs):
        """The dirtiest power that a node may run on, in grams per kWh."""

        max_grams: int = 500

    args: Args

    def filter_node(self, state: CycleState, pod: Pod, node: Node) -> Refusal | None:
        """Refuse a node above the limit, which no eviction would bring below it."""
        if int(node.labels.get("carbon", "0")) > self.args.max_grams:
            return Refusal("node(s) run on power that is too dirty", resolvable=False)
        return None

    def score_node(self, state: CycleState, pod: Pod, node: Node) -> int:
        """Give 100 to a node that emits nothing, and a point less for every 5 grams."""
        return max(0, 100 - int(node.labels.get("carbon", "0")) // 5)
