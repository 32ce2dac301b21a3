"""The ServiceAffinity plugin, behind a Policy's `serviceAffinity` and `serviceAntiAffinity`."""

import numpy as np

from moorage.sdk import (
    MAX_SCORE,
    CycleState,
    Ints,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    PodSelector,
    Refusal,
    Selector,
)
from moorage.sdk.kube import kinds
from moorage_plugins.owners import services_of


class ServiceAffinity(Plugin):
    """Keeps a Service's pods together by some node labels, and spreads them over others."""

    class Args(PluginArgs):
        affinity_labels: tuple[str, ...] = ()
        anti_affinity_labels_preference: tuple[str, ...] = ()

    args: Args
    watches = (kinds.SERVICE,)

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal:
        keys, known = self.args.affinity_labels, pod.spec.get("nodeSelector") or {}
        if any(key not in known for key in keys) and services_of(pod, state.cluster):
            everywhere = nodes.everywhere
            peers = everywhere.count(
                PodSelector(Selector.of(pod.labels), frozenset([pod.namespace]))
            )
            if len(hosts := everywhere.where(peers > 0)):  # Any one of them sets the example.
                known = {**hosts[int(hosts.name_ranks().argmin())].labels, **known}
        wanted = Selector.of({key: known[key] for key in keys if key in known})
        return Refusal("node(s) didn't match service affinity", ~nodes.matching(wanted))

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        counts = np.zeros(len(nodes), np.int64)
        if services := services_of(pod, state.cluster):
            selector = PodSelector(services[0][1], frozenset([pod.namespace]))
            counts = nodes.count(selector, terminating=False)
        keys, total = self.args.anti_affinity_labels_preference, int(counts.sum())
        scores = np.zeros(len(nodes))
        for key in keys:
            domains = nodes.label(key)
            elsewhere = (total - domains.totals(counts).take(domains.codes)) / total if total else 1
            scores += MAX_SCORE * elsewhere / len(keys) * nodes.has_label(key)
        return scores.astype(np.int64)
