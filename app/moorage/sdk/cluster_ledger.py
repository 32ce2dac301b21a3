"""A plugin for anything that a whole cluster, or each of its zones, has only so much of."""

import logging
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from cachetools import TTLCache, cached

from moorage.cluster.columns import Codes, Ints
from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster, ClusterView
from moorage.kube.pod import Pod
from moorage.kube.quantity import MAX_AMOUNT
from moorage.sdk.plugin import CycleState, Detail, Plugin, Refusal

log = logging.getLogger("moorage.plugins")


class _Account(NamedTuple):
    """One domain's amounts, as Python integers, which cannot overflow."""

    capacity: int | None
    """None if it cannot be read."""
    taken: int
    adrift: int
    """The part of `taken` that is in no known domain, and so might be in this one."""
    promised: int
    """The part of `taken` that is kept for nominated pods."""

    @property
    def left(self) -> int:
        """Below 0 if more is taken than there is."""
        return (self.capacity or 0) - self.taken


class ClusterLedger(Plugin, ABC):
    """A filter for anything that a whole cluster, or each of its zones, has only so much of.

    Say how much there is and what a pod takes. What is left is worked out from the bound and held
    pods, so holds, releases, restarts, what-ifs and preemption need nothing more.
    """

    reason = "node(s) are under a shared limit that has too little left"
    topology_key: str | None = None
    """The node label whose values each have their own limit. None makes one limit for all."""

    @abstractmethod
    def capacity(self, cluster: ClusterView, domain: str) -> int:
        """Return how much there is for one value of `topology_key`, or for "" if there is no key.

        It is asked for each domain in each decision about a pod that takes any.
        """

    @abstractmethod
    def takes(self, pod: Pod) -> int:
        """Return how much a pod takes. It must depend on the pod alone."""

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        """Refuse the nodes whose domain has less left than the pod takes, and those in none."""
        if (wanted := operator.index(self.takes(pod))) <= 0:
            return
        domains = self._domains(nodes)
        if self.topology_key:
            unlabelled = f"node(s) lack the label {self.topology_key}"
            yield Refusal(unlabelled, domains.codes == 0, resolvable=False)
        # The most that could be given back in vain. One less than the shortfall, it fits an int64.
        in_vain = np.full(len(domains.values), -1, np.int64)
        for code, account in self._accounts(nodes, pod).items():
            in_vain[code] = min(max(wanted - account.left, 0) - 1, MAX_AMOUNT)
        in_vain = in_vain.take(domains.codes)
        if (short := in_vain >= 0).any():
            # Preemption evicts only from the node that the pod would go to.
            hopeless = self._taken(nodes) <= in_vain
            yield Refusal(self.reason, hopeless, resolvable=False)
            yield Refusal(self.reason, short & ~hopeless)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Say what the pod takes, and how much of each domain's limit is taken already."""
        if reason != self.reason:
            return None
        domains, accounts = self._domains(nodes), self._accounts(nodes, pod)
        wanted = operator.index(self.takes(pod))

        def text(code: int) -> str:
            place = str(domains.values[code]) if self.topology_key else "the cluster"
            return _worded(wanted, accounts[code], place)

        return Detail(domains.codes, text)

    def _domains(self, nodes: Nodes) -> Codes[str]:
        if self.topology_key:
            return nodes.label(self.topology_key)
        return nodes.codes("the whole cluster", lambda node: "")

    def _accounts(self, nodes: Nodes, asking: Pod) -> dict[int, _Account]:
        """Return, by its code, the account of each domain that has one of these nodes."""
        cluster, everywhere = cast(Cluster, nodes.cluster), nodes.everywhere
        domains = self._domains(everywhere)
        taken = _exact_totals(domains, self._taken(everywhere))
        adrift = taken[0] + cluster.nodeless.total(self._share)
        promised = self._promised(cluster, domains, asking)
        return {
            code: _Account(
                self._limit(cluster, domain),
                taken[code] + adrift + promised[code],
                adrift,
                promised[code],
            )
            for code in np.bincount(nodes.take(domains.codes)).nonzero()[0].tolist()
            if (domain := domains.values[code]) is not None
        }

    def _taken(self, nodes: Nodes) -> Ints:
        return nodes.column(
            (self, "taken"),
            lambda node: min(sum(map(self._share, node.pods)), MAX_AMOUNT),
            pods=True,
        )

    def _promised(self, cluster: Cluster, domains: Codes[str], asking: Pod) -> Counter[int]:
        """The cycle keeps only a nominated pod's node for it, so its share could go elsewhere."""
        promised: Counter[int] = Counter()
        is_nominated = bool(asking.nominated_node_name) or asking.key in cluster.nominated
        for other in cluster.nominated.values():
            row = cluster.table.row_of.get(other.nominated_node_name)
            if other.priority == asking.priority and is_nominated:
                goes_first = other.key < asking.key  # Or each would keep the last from the other.
            else:
                goes_first = other.priority >= asking.priority and other.key != asking.key
            if row is not None and goes_first:
                promised[domains.codes.item(row)] += self._share(other)
        return promised

    def _share(self, pod: Pod) -> int:
        """A pod that cannot be read might take any amount, so it counts as taking all."""
        try:
            return max(operator.index(self.takes(pod)), 0)
        except Exception as error:
            _warn(type(self).__name__, f"pod {pod.key} as taking all there is", repr(error))
            return MAX_AMOUNT

    def _limit(self, cluster: ClusterView, domain: str) -> int | None:
        """One odd object closes its own domain, not the others."""
        try:
            return max(min(operator.index(self.capacity(cluster, domain)), MAX_AMOUNT), 0)
        except Exception as error:
            _warn(type(self).__name__, f"{domain or 'the cluster'} as full", repr(error))
            return None


def _exact_totals(domains: Codes[str], amounts: Ints) -> list[int]:
    """Add up each domain's amounts in two halves, neither of which can overflow."""
    high, low = (domains.totals(half).tolist() for half in (amounts >> 32, amounts & 0xFFFFFFFF))
    return [(upper << 32) + lower for upper, lower in zip(high, low, strict=True)]


def _worded(wanted: int, account: _Account, place: str) -> str:
    if account.capacity is None:
        return f"the limit of {place} cannot be read; the log says why"
    if account.taken >= MAX_AMOUNT:
        return f"a pod that counts against {place} takes an unreadable or boundless amount"
    text = f"it takes {wanted}, and {place} has {account.taken} of {account.capacity} taken"
    if account.adrift:
        text += f", {account.adrift} on missing or unlabelled nodes"
    if account.promised:
        text += f", {account.promised} for nominated pods"
    return text


@cached(TTLCache(256, 60))
def _warn(plugin: str, what: str, error: str) -> None:
    """A fault repeats with every decision, so say each one once a minute."""
    log.warning('plugin "%s" counts %s: %s', plugin, what, error)
