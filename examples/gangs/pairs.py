from moorage.sdk import ClusterView, GroupPlugin, Pod


class Pairs(GroupPlugin):
    """Two pods with the same `pair` label run together, or not at all."""

    def group_of(self, pod: Pod) -> str | None:
        return pod.labels.get("pair")

    def min_members(self, cluster: ClusterView, pod: Pod) -> int:
        return 2
