"""How much one request may expand to."""

from collections import Counter
from collections.abc import Iterable

from moorage.documents.faults import invalid
from moorage.kube import kinds
from moorage.kube.compact import as_json
from moorage.kube.limits import too_many
from moorage.kube.manifests import Resource

MAX_PODS = 50_000
"""That its workloads want, together."""
MAX_PODS_MADE = 200_000
"""With those that controllers make for added nodes, and in place of displaced ones."""
MAX_CLAIMS = 200_000
MAX_EXPANDED_BYTES = 512 * 2**20
MAX_RULES = 100
"""The ResourceQuotas of one namespace, and its LimitRanges. Each new pod is held to all of them."""
MAX_RULE_BYTES = {kinds.RESOURCE_QUOTA.resource: 32 * 2**10, kinds.LIMIT_RANGE.resource: 8 * 2**10}
"""Their specs together, as JSON."""


def check_rules(objects: Iterable[Resource], field: str) -> None:
    """Refuse objects among which one namespace has too many ResourceQuotas or LimitRanges."""
    counts, sizes = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for kind, manifest in objects:
        if most_bytes := MAX_RULE_BYTES.get(kind.resource):
            key = kind.name, manifest["metadata"]["namespace"]
            counts[key] += 1
            sizes[key] += len(as_json(manifest.get("spec")))
            what = f'{kind.name}s in the namespace "{key[1]}"'
            if counts[key] > MAX_RULES:
                raise invalid(f"is past the limit of {MAX_RULES} {what}", field)
            if sizes[key] > most_bytes:
                limit = f"{most_bytes // 2**10} KiB for the specs of the {what}"
                raise invalid(f"is past the limit of {limit}", field)


class Expansion:
    """Counts what a request turns into, and raises InvalidInput once that is past a limit."""

    __slots__ = ("_bytes", "_claims", "_most_pods", "_pods")

    def __init__(self, most_pods: int = MAX_PODS) -> None:
        self._most_pods, self._pods, self._claims, self._bytes = most_pods, 0, 0, 0

    def add(self, pods: int, claims: int = 0, size: int = 0) -> None:
        """Count so many pods, their claims, and their length as JSON."""
        self._pods += pods
        self._claims += claims
        self._bytes += size
        if self._pods > self._most_pods:
            count = f"{self._pods:,} pods or more; the limit is {self._most_pods:,}"
            raise invalid(f"stands for {count}, so split it", "pods")
        if self._claims > MAX_CLAIMS:
            raise too_many(self._claims, "claims to make", MAX_CLAIMS, "pods")
        if self._bytes > MAX_EXPANDED_BYTES:
            mebibytes = -(-self._bytes // 2**20)
            raise too_many(mebibytes, "MiB of copies", MAX_EXPANDED_BYTES // 2**20, "pods")
