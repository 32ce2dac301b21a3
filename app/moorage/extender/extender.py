"""The extender: a mode for each profile, and the memory that joins a bind to its filter."""

from typing import NamedTuple

import orjson
from cachetools import TTLCache

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import BindRefused
from moorage.extender.candidates import CandidateFinder, Candidates
from moorage.extender.gangs.coordinator import Coordinator
from moorage.extender.gangs.mode import WithGangs
from moorage.extender.modes import Advise, Decide, FilterResult, Mode
from moorage.extender.shadow import Shadow
from moorage.extender.unread_classes import note_unread_classes
from moorage.extender.waker import Waker
from moorage.framework.history import History
from moorage.framework.profile import Profile, Profiles
from moorage.kube.compact import packed
from moorage.sdk import Pod
from moorage.stores.interfaces import Informer

# Volume binding can put ten minutes between filter and bind.
KEEP_SECONDS = 15 * 60
KEEP_BYTES = 32 * 2**20


class _Filtered(NamedTuple):
    manifest: bytes
    profile: str


class Extender:
    """Answers kube-scheduler's calls, each in the mode of its profile."""

    def __init__(
        self,
        cluster: Cluster,
        informer: Informer,
        binder: Binder,
        history: History,
        waker: Waker | None,
        gangs: Coordinator,
    ) -> None:
        self._cluster, self._informer, self._binder = cluster, informer, binder
        patient = CandidateFinder(cluster, gangs.health, informer.lag)
        hasty = CandidateFinder(cluster, informer.health, 0)
        # A shadow must neither delay kube-scheduler nor wake its pods.
        self.shadow = Shadow(
            Advise(cluster, hasty, binder, history, None), cluster, binder, history
        )
        plain = {
            "advise": Advise(cluster, patient, binder, history, waker),
            "decide": Decide(cluster, patient, binder, history, waker),
        }
        self._modes: dict[str, Mode] = {**plain, "shadow": self.shadow}
        self._gang_modes: dict[str, Mode] = self._modes | {
            name: WithGangs(mode, cluster, gangs, history) for name, mode in plain.items()
        }
        self._recent: TTLCache[str, _Filtered] = TTLCache(
            KEEP_BYTES, KEEP_SECONDS, getsizeof=lambda each: min(len(each.manifest), KEEP_BYTES)
        )

    def mode(self, profile: Profile) -> Mode:
        """Return the object that answers the verbs for a profile."""
        return (self._gang_modes if profile.grouping else self._modes)[profile.settings.mode]

    async def filter(self, profile: Profile, pod: Pod, nodes: Candidates) -> FilterResult:
        """Filter in the profile's mode, and remember the pod: a bind carries only its name."""
        self._recent[pod.key] = _Filtered(packed(pod.manifest), profile.name)
        result = await self.mode(profile).filter(profile, pod, nodes)
        if not result.record.feasible:
            note_unread_classes(pod, result.filtered, self._informer)
        return result

    async def pod_to_bind(
        self, profiles: Profiles, asked: str | None, key: str, uid: str, deadline: float
    ) -> tuple[Profile, Pod]:
        """Return the pod that a bind names, and its profile: the one asked for, else filter's."""
        seen = self._recent.get(key)
        if seen and _has_uid(pod := Pod(orjson.loads(seen.manifest)), uid):
            asked = seen.profile if asked is None and seen.profile in profiles else asked
        elif (known := self._cluster.pod(key)) and _has_uid(known, uid):
            pod = known
        else:
            possible = profiles if asked is None else [profiles.select(asked)]
            is_judged = any(self.mode(each).enforces for each in possible)
            pod = await self._fetched(key, uid, deadline) if is_judged else _name_only(key, uid)
        return profiles.select(asked, pod), pod.from_scheduler()

    async def _fetched(self, key: str, uid: str, deadline: float) -> Pod:
        pod = await self._binder.fetch_pod(key, deadline)
        if not (pod and _has_uid(pod, uid)):
            raise BindRefused("no pod of that name and UID is known; send it to filter first")
        return pod


def _has_uid(pod: Pod, uid: str) -> bool:
    return not uid or pod.uid in (uid, "")


def _name_only(key: str, uid: str) -> Pod:
    """Return as much of a pod as an unchecked Binding needs."""
    namespace, name = key.split("/", 1)
    metadata = {"namespace": namespace, "name": name, "uid": uid}
    return Pod.parse({"metadata": metadata, "spec": {"containers": []}})
