from moorage.sdk import SKIP, CycleState, Node, Nodes, Plugin, PluginArgs, Pod, Refusal, Skip


class CheapFirst(Plugin):
    class Args(PluginArgs):
        max_price: int = 50

    args: Args

    def filter_node(self, state: CycleState, pod: Pod, node: Node) -> Refusal | None:
        too_dear = int(node.labels.get("price", "0")) > self.args.max_price
        return Refusal("node(s) cost too much", resolvable=False) if too_dear else None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return SKIP if "any-price" in pod.labels else None

    def score_node(self, state: CycleState, pod: Pod, node: Node) -> int:
        return 100 - int(node.labels.get("price", "0"))
