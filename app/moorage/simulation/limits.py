"""How much one request may expand to."""

from moorage.documents.faults import invalid
from moorage.kube.limits import too_many

MAX_PODS = 50_000
"""That its workloads want, together."""
MAX_PODS_MADE = 200_000
"""With those that controllers make for added nodes, and in place of displaced ones."""
MAX_CLAIMS = 200_000
MAX_EXPANDED_BYTES = 512 * 2**20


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
