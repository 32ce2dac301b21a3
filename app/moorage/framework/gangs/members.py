"""The members of a gang that are to be placed, and the order in which to try them."""

from collections.abc import Sequence

import numpy as np

from moorage.framework.gangs.attempt import Attempt
from moorage.framework.gangs.shape import Shape, follows_another
from moorage.sdk import Mask, Nodes, Pod


class Members:
    """Some pending pods, with what a first look at the whole cluster says of each shape."""

    def __init__(self, pods: Sequence[Pod]) -> None:
        self.pods = list(pods)
        self.shape: dict[str, Shape] = {}
        """By the key of each pod."""
        self.passing: dict[Shape, Mask] = {}
        """The nodes that take a pod of each shape, if it is the first."""
        self.hopeful: dict[Shape, Mask] = {}
        """The nodes that do not, but might if pods left."""
        self._rank: dict[Shape, tuple[bool, int, float]] = {}

    async def survey(self, everywhere: Attempt) -> None:
        """Filter one pod of each shape, and sort the pods with the hardest to place first."""
        nodes = everywhere.nodes
        for pod in self.pods:
            await everywhere.time_slice.yield_if_spent()
            shape = self.shape[pod.key] = Shape.of(pod)
            if shape not in self.passing:
                filtered = everywhere.filter(pod)
                self.passing[shape], self.hopeful[shape] = filtered.passing, filtered.resolvable()
                possible = np.count_nonzero(filtered.passing | self.hopeful[shape])
                is_last = follows_another(pod, self.pods, everywhere.cluster)
                self._rank[shape] = is_last, int(possible), -_size(pod, nodes)
        self.pods.sort(key=lambda pod: (self._rank[self.shape[pod.key]], len(pod.key), pod.key))

    def easiest(self, count: int) -> list[Pod]:
        """Return so many pods that are likeliest to fit together, in the order of `pods`."""

        def difficulty(pod: Pod) -> tuple[bool, int, float]:
            follows, possible, size = self._rank[self.shape[pod.key]]
            return not (possible or follows), -pod.priority, -size

        chosen = set(sorted(self.pods, key=difficulty)[:count])
        return [pod for pod in self.pods if pod in chosen]

    def order_matters(self, pods: Sequence[Pod]) -> bool:
        """Whether where one of these goes can decide if the others fit."""
        return len({self.shape[pod.key] for pod in pods}) > 1 or bool(topology_keys(pods[:1]))


def topology_keys(pods: Sequence[Pod]) -> list[str]:
    """Return the node labels that these pods' required affinity and spread rules go by."""
    keys = {term.topology_key for pod in pods for term in pod.affinity_terms if not term.weight}
    keys |= {each.topology_key for pod in pods for each in pod.constraints.spread}
    return sorted(keys)


def _size(pod: Pod, nodes: Nodes) -> float:
    """Add up a pod's requests, each as a share of the largest node's."""
    return sum(
        amount / max(int(nodes.allocatable(resource).max(initial=0)), 1)
        for resource, amount in pod.requests.items()
    )
