from moorage.sdk import CycleState, Detail, Nodes, Plugin, PluginArgs, Pod, Refusal


class PodsPerNode(Plugin):
    """Allows only so many pods on a node. It judges all nodes at once, as a column."""

    class Args(PluginArgs):
        most: int = 3

    args: Args

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal:
        counts = nodes.column(self, lambda node: len(node.pods), pods=True)
        return Refusal("node(s) have no slot left", counts >= self.args.most)

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        counts = nodes.column(self, lambda node: len(node.pods), pods=True)
        return Detail(counts, lambda count: f"{count} of {self.args.most} slots are taken")
