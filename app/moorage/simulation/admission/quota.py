"""ResourceQuotas: what each has left as objects come and go."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.pod import Pod
from moorage.kube.quantity import written
from moorage.kube.resources import Thousandths, thousandths
from moorage.kube.selectors import PodSelector, Selector
from moorage.kube.templates import REVISION_LABELS
from moorage.simulation.admission.charges import (
    OF_DEVICE_CLASS,
    ONE,
    Charge,
    object_charge,
    pod_charge,
)
from moorage.simulation.admission.refused import Refused
from moorage.simulation.sandbox import Sandbox

_COUNTED_KINDS = (kinds.CLAIM, kinds.SERVICE, kinds.RESOURCE_CLAIM, *kinds.CONTROLLERS)
_ALSO_COUNTS_FOR = {kinds.CLAIM: "requests.storage", kinds.RESOURCE_CLAIM: OF_DEVICE_CLASS}


class _Quota(NamedTuple):
    name: str
    spec: Json
    hard: Thousandths
    used: Counter[str]

    def add(self, charge: Charge, times: int) -> None:
        if charge.is_within(self.spec):
            for name in self.hard.keys() & charge.amounts:
                self.used[name] += charge.amounts[name] * times

    def check(self, charge: Charge) -> None:
        if not charge.is_within(self.spec):
            return
        if missing := sorted(self.hard.keys() & charge.unspecified):
            needs = "; ".join(f"{name} for: {charge.unspecified[name]}" for name in missing)
            raise Refused(f"failed quota: {self.name}: must specify {needs}")
        asked = charge.amounts
        over = [
            r for r in self.hard.keys() & asked if asked[r] > max(self.hard[r] - self.used[r], 0)
        ]
        if over:
            requested, used, limited = (
                ",".join(f"{name}={written(name, amounts[name])}" for name in sorted(over))
                for amounts in (asked, self.used, self.hard)
            )
            figures = f"requested: {requested}, used: {used}, limited: {limited}"
            raise Refused(f"exceeded quota: {self.name}, {figures}")


class Quotas:
    """The quotas of a sandbox. A namespace's use is added up when it first matters."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.is_enforced = True
        self._loaded: dict[str, tuple[Sequence[Json], list[_Quota]]] = {}
        self._changes: defaultdict[str, list[tuple[Pod | Charge, Hashable, int]]] = defaultdict(
            list
        )
        """What came and went, so that a quota which is applied later counts it too."""
        self._charges: dict[Hashable, Charge] = {}
        self._residents: dict[str, list[Charge]] = {}
        """By namespace, what the pods that were there at the start add up to."""

    def bounds(self, namespace: str) -> bool:
        """Whether a namespace has a quota."""
        return bool(quotas_in(namespace, self._sandbox.objects))

    async def add_up(self, namespace: str) -> None:
        """Count a namespace's pods in slices. Otherwise its first change does so in one go."""
        if namespace not in self._residents and self.bounds(namespace):
            time_slice = TimeSlice()
            for _ in self._adding_up(namespace):
                await time_slice.yield_if_spent()

    def take_pod(self, pod: Pod, template: Hashable) -> None:
        """Count a new pod, or raise Refused. Those of one `template` have the same charge."""
        self._take("pods", pod.namespace, pod.name, pod, template)

    def take_object(self, kind: Kind, manifest: Json) -> None:
        """Count any other new object, or raise Refused."""
        metadata = manifest["metadata"]
        charge = object_charge(kind, manifest)
        self._take(kind.resource, metadata["namespace"], metadata["name"], charge, None)

    def take_growth(self, kind: Kind, live: Json, changed: Json) -> None:
        """Count what a change adds to an object's charge, or raise Refused.

        What it gives up is not freed, since that waits for the quota controller.
        """
        old, new = (Counter(object_charge(kind, each).amounts) for each in (live, changed))
        metadata = live["metadata"]
        self._take(kind.resource, metadata["namespace"], metadata["name"], Charge(new - old), None)

    def free(self, namespace: str, gone: Pod | Charge, template: Hashable = None) -> None:
        """Stop counting a pod or another object."""
        self._change(self._in(namespace), namespace, gone, template, -1)

    def keep_object_of(self, pod: Pod, template: Hashable) -> None:
        """Count a pod that was freed as an object alone, which it is until it is really gone."""
        remains = Charge({"count/pods": ONE}, self._charge(pod, template).scopes)
        self._change(self._in(pod.namespace), pod.namespace, remains, None, 1)

    def _take(
        self, resource: str, namespace: str, name: str, new: Pod | Charge, template: Hashable
    ) -> None:
        if (quotas := self._in(namespace)) and self.is_enforced:
            with Refused.forbidding(resource, name):
                for quota in quotas:
                    quota.check(self._charge(new, template))
        self._change(quotas, namespace, new, template, 1)

    def _change(
        self, quotas: list[_Quota], namespace: str, what: Pod | Charge, template: Hashable, by: int
    ) -> None:
        self._changes[namespace].append((what, template, by))
        for quota in quotas:
            quota.add(self._charge(what, template), by)

    def _in(self, namespace: str) -> list[_Quota]:
        if not (manifests := quotas_in(namespace, self._sandbox.objects)):
            return []
        if self._loaded.get(namespace, (None,))[0] is not manifests:
            self._loaded[namespace] = manifests, self._load(namespace, manifests)
        return self._loaded[namespace][1]

    def _load(self, namespace: str, manifests: Sequence[Json]) -> list[_Quota]:
        quotas = []
        for each in manifests:
            spec = each.get("spec") or {}
            quotas.append(
                _Quota(each["metadata"]["name"], spec, thousandths(spec.get("hard")), Counter())
            )
        existing = list(self._existing(namespace, {name for q in quotas for name in q.hard}))
        for quota, manifest in zip(quotas, manifests, strict=True):
            for charge in existing:
                quota.add(charge, 1)
            # The cluster's own count has what the state lacks, and the state's may be newer.
            for name, used in thousandths((manifest.get("status") or {}).get("used")).items():
                quota.used[name] = max(quota.used[name], used)
            for what, template, by in self._changes[namespace]:
                quota.add(self._charge(what, template), by)
        return quotas

    def _existing(self, namespace: str, bounded: set[str]) -> Iterator[Charge]:
        """Yield the charges of what was there at the start."""
        for _ in self._adding_up(namespace):
            pass
        yield from self._residents[namespace]
        start = self._sandbox.start
        for kind in _COUNTED_KINDS:
            words = (kind.plural, _ALSO_COUNTS_FOR.get(kind, kind.plural))
            if any(word in name for word in words for name in bounded):
                for each in start.all(kind):
                    if each["metadata"]["namespace"] == namespace:
                        yield object_charge(kind, each)

    def _adding_up(self, namespace: str) -> Iterator[None]:
        """Fill in `_residents` for a namespace, in steps between which the caller may pause."""
        if namespace in self._residents:
            return
        start = self._sandbox.start
        pods = [
            *start.pods_matching(PodSelector(Selector(), frozenset([namespace]))),
            *(pod for pod in start.pending.values() if pod.namespace == namespace),
        ]
        # Scopes decide which quotas a pod counts in, so those of equal scopes add up to one charge.
        totals: defaultdict[tuple[tuple[str, str], ...], Counter[str]] = defaultdict(Counter)
        alike: defaultdict[Hashable, list[Pod]] = defaultdict(list)
        for pod in pods:
            alike[_likeness(pod)].append(pod)
            yield
        for group in alike.values():
            charge = self._charge(group[0], None)
            total = totals[tuple(charge.scopes.items())]
            for name, amount in charge.amounts.items():
                total[name] += amount * len(group)
            yield
        self._residents[namespace] = [
            Charge(dict(total), dict(scopes)) for scopes, total in totals.items()
        ]

    def _charge(self, what: Pod | Charge, template: Hashable) -> Charge:
        if isinstance(what, Charge):
            return what
        if (key := template or _likeness(what)) not in self._charges:
            self._charges[key] = pod_charge(what.spec)
        return self._charges[key]


def quotas_in(namespace: str, cluster: Cluster) -> Sequence[Json]:
    """Return a namespace's ResourceQuotas, by name."""
    return cluster.derived(kinds.RESOURCE_QUOTA, _by_namespace).get(namespace, ())


def _likeness(pod: Pod) -> Hashable:
    """Pods of one revision that request the same have one charge, so only one need be parsed."""
    if pod.spec_hash:
        return pod.spec_hash, *pod.requests.items()
    revision = tuple(map(pod.labels.get, REVISION_LABELS))
    return (pod.owner, revision, *pod.requests.items()) if pod.owner and any(revision) else pod


def _by_namespace(quotas: Iterable[Json]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for each in sorted(quotas, key=kinds.RESOURCE_QUOTA.key):
        found.setdefault(each["metadata"]["namespace"], []).append(each)
    return found
