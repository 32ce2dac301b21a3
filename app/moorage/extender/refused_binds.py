"""Letting a pod with claims leave the node on which its bind was refused.

kube-scheduler allocates a pod's claims before it calls bind, and a refusal does not undo that. It
then offers that node alone, and frees the claims only once the node fails filter. So a plugin that
refuses the node at reserve, permit or preBind would keep the pod from every other node too.
"""

from cachetools import TTLCache

from moorage.framework.cycle import Filtered
from moorage.sdk import Pod

REASON = "node(s) refused the pod's last bind, so its claims may be allocated again"

_MOST_PODS, _KEEP_SECONDS = 10_000, 15 * 60


class RefusedBinds:
    """Remembers where the bind of each pod with claims was refused, until its next filter."""

    def __init__(self) -> None:
        self._nodes: TTLCache[tuple[str, str], str] = TTLCache(_MOST_PODS, _KEEP_SECONDS)

    def note(self, pod: Pod, node_name: str) -> None:
        """Remember a refusal. kube-scheduler itself deletes the claim for an extended resource."""
        if pod.spec.get("resourceClaims"):
            self._nodes[pod.key, pod.uid] = node_name

    def refuse_once(self, pod: Pod, filtered: Filtered) -> None:
        """Take the node of the pod's last refused bind out of those that pass, and forget it."""
        if name := self._nodes.pop((pod.key, pod.uid), None):
            at = (filtered.passing & filtered.nodes.named(name)).nonzero()[0]
            filtered.refuse("DynamicResources", REASON, at)
