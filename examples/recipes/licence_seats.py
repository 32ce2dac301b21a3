from moorage.sdk import ClusterLedger, ClusterView, PluginArgs, Pod


class LicenceSeats(ClusterLedger):
    class Args(PluginArgs):
        seats: int

    args: Args
    reason = "node(s) have no licence seat to give"

    def capacity(self, cluster: ClusterView, domain: str) -> int:
        return self.args.seats

    def takes(self, pod: Pod) -> int:
        return int(pod.labels.get("example.com/seats", 0))
