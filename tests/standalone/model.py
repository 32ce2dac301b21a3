"""What standalone state should hold, worked out in the plainest way."""

from dataclasses import dataclass


@dataclass
class Leased:
    cpu: int
    lease: int = 0
    age: int = 0

    @property
    def has_lapsed(self):
        return 0 < self.lease < self.age


@dataclass
class Node(Leased):
    is_silent: bool = False


@dataclass
class Pod(Leased):
    node: str = ""


class Model:
    """The nodes and the pods. A change that can be refused returns its HTTP status."""

    def __init__(self):
        self.nodes, self.pods = {}, {}

    def room_for(self, cpu):
        """Return the nodes that would take a pod."""

        def free(name):
            return self.nodes[name].cpu - sum(p.cpu for p in self.pods.values() if p.node == name)

        return {n for n, node in self.nodes.items() if not node.is_silent and free(n) >= cpu}

    def commit_again(self, name, cpu, lease):
        pod = self.pods[name]
        if pod.cpu != cpu or pod.node not in self.nodes:
            return 409
        if lease:
            pod.lease, pod.age = lease, 0
        return 200

    def release(self, name):
        return 200 if self.pods.pop(name, None) else 404

    def put_node(self, name, cpu, lease):
        old = self.nodes.get(name, Node(0))
        self.nodes[name] = Node(cpu, old.lease if lease is None else lease)

    def delete_node(self, name):
        return 200 if self.nodes.pop(name, None) else 404

    def renew(self, item):
        if not (item and item.lease):
            return 409 if item else 404
        item.age = 0
        if isinstance(item, Node):
            item.is_silent = False
        return 200

    def pass_time(self, seconds):
        for each in (*self.nodes.values(), *self.pods.values()):
            each.age += seconds
        lost = {n for n, node in self.nodes.items() if node.has_lapsed and not node.is_silent}
        for name in lost:
            self.nodes[name].is_silent = True
        self.pods = {n: p for n, p in self.pods.items() if not (p.has_lapsed or p.node in lost)}

    def restart(self):
        for each in (*self.nodes.values(), *self.pods.values()):
            each.age = 0
