"""The ImageLocality plugin, which scores nodes by the container images that they hold."""

import numpy as np

from moorage.sdk import MAX_SCORE, CycleState, Ints, Nodes, Plugin, Pod, ReplicaScope, percent

# Less than the first is not worth a detour; the second is as good as it gets, per container.
NEGLIGIBLE = 23 * 2**20
PLENTY = 1000 * 2**20


class ImageLocality(Plugin):
    """Prefers nodes that already hold the pod's images."""

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        spec, images = pod.spec, []
        containers = [*(spec.get("initContainers") or ()), *spec["containers"]]
        names = [container.get("image") for container in containers]
        if self.features.image_volumes_count:
            sources = (volume.get("image") for volume in spec.get("volumes") or ())
            names += [source.get("reference") for source in sources if source is not None]
        expected = len(names if self.features.image_volumes_raise_ceiling else containers)
        count = len(nodes.everywhere)
        for name in names:
            if image := nodes.cluster.image(_tagged(name or "")):
                holders, size = image
                # A rare image counts for less, or its few nodes would draw every replica.
                images.append((holders, int(size * (len(holders) / count))))
        if not images:
            return np.zeros(len(nodes), np.int64)
        scores, span = np.zeros(count, np.int64), PLENTY * expected - NEGLIGIBLE
        if len(images) == 1:  # The usual case needs no arithmetic per node.
            holders, worth = images[0]
            scores[holders] = max(min(worth - NEGLIGIBLE, span), 0) * MAX_SCORE // span
            return nodes.take(scores)
        for holders, worth in images:
            scores[holders] += worth
        return percent((nodes.take(scores) - NEGLIGIBLE).clip(0, span), span)


def _tagged(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
