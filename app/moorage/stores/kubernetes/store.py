"""Kubernetes as the store: Moorage keeps nothing that it cannot list again."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from operator import attrgetter
from urllib.parse import quote

import httpx

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.errors import BindRefused, BindUncertain, BoundElsewhere, NotReady
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.volumes import HELD_VOLUMES
from moorage.stores.interfaces import HEALTHY, Health
from moorage.stores.kubernetes.client import ApiError, ApiServer
from moorage.stores.kubernetes.reflector import NEVER, OPTIONAL_PAGE, Reflector, missing_rule

log = logging.getLogger("moorage.kubernetes")

WOKEN = "moorage.io/woken-at"
MAX_AGE = 60.0
FIRST_LISTS_SECONDS = 15.0
"""How long questions wait for the optional kinds, once the required ones are listed."""

_UNREACHABLE = "the API server does not answer"
_UNCERTAIN = "the API server did not say whether the pod was bound"
_CALL_SECONDS = 3
_OPTIONAL_LISTS_AT_ONCE = 4  # Most of the client's concurrent calls are left for binds.
_MOST_SUCCEEDED = 10_000
_HEARD_AT = attrgetter("heard_at")


class Kubernetes:
    """The `Informer` and `BindTarget` of a service that is attached to a cluster.

    Pods, nodes and the kinds that plugins watch are required: without one, nothing is decided.
    Those marked optional are not, nor are the others that what-ifs read, and `lacking` tells which
    are missing.
    """

    lag = 1.0
    binds_on_send = True

    def __init__(
        self, api: ApiServer, cluster: Cluster, watches: Iterable[Kind], max_age: float = MAX_AGE
    ) -> None:
        self._api, self._cluster, self._max_age = api, cluster, max_age
        cluster.is_attached, watches = True, list(watches)
        self._required = [Reflector(api, cluster, kind, max_age) for kind in _with_usual(watches)]
        self._optional: list[Reflector] = []
        self._optional_lists = asyncio.Semaphore(_OPTIONAL_LISTS_AT_ONCE)
        self._wait_until: float | None = None
        self._running: dict[Reflector, asyncio.Task[None]] = {}
        self._choose_optional(watches)

    @property
    def reflectors(self) -> list[Reflector]:
        """One for each kind that is watched, required or optional."""
        return self._required + self._optional

    def health(self) -> Health:
        """Return whether every required kind has been listed, and heard of lately."""
        # Every request asks, and nearly always all were heard from lately.
        if time.monotonic() - min(map(_HEARD_AT, self._required)) <= self._max_age:
            return HEALTHY
        reasons = [(not r.problem, reason) for r in self._required if (reason := r.unready())]
        is_failing = any(reflector.problem for reflector in self._required)
        return Health(min(reasons)[1], is_failing) if reasons else HEALTHY

    async def catch_up(self) -> None:
        """Return at once: the watches are as current as they can be."""

    def turn(self) -> AbstractAsyncContextManager[object]:
        """Return a context that does nothing, since the API server orders the Bindings."""
        return nullcontext()

    def lacking(self) -> Mapping[Kind, str]:
        """Return the kinds that what-ifs read and that are not current, each with the reason."""
        read = (*kinds.FOR_WHAT_IFS, *kinds.DEVICES)
        reasons = {each.kind.resource: each.lack() for each in self.reflectors}
        return {kind: why for kind in read if (why := reasons.get(kind.resource))}

    async def wait_for_first_lists(self) -> None:
        """Wait until each optional kind is listed or refused, or FIRST_LISTS_SECONDS are over.

        The seconds run from the first call. While the state is unfit anyway, nobody waits.
        """
        while any(each.heard_at == NEVER and not each.problem for each in self._optional):
            if self.health().unready:
                return
            self._wait_until = self._wait_until or time.monotonic() + FIRST_LISTS_SECONDS
            if time.monotonic() > self._wait_until:
                return
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        """Close the connections to the API server."""
        await self._api.close()

    async def run(self) -> None:
        """List and watch each kind until cancelled."""
        try:
            self._start(self.reflectors)
            await asyncio.Future()
        finally:
            await self._stop(list(self._running))

    async def follow(self, kinds: Sequence[Kind]) -> None:
        """Require just these kinds, pods and nodes, and return once the new ones are listed."""
        wanted, current = _with_usual(kinds), {each.kind: each for each in self._required}
        new = [
            Reflector(self._api, self._cluster, k, self._max_age)
            for k in wanted
            if k not in current
        ]
        # An optional watch would write trimmed objects over those that a plugin wants whole.
        resources = {each.kind.resource for each in new}
        await self._stop([each for each in self._optional if each.kind.resource in resources])
        self._start(new)
        until = time.monotonic() + self._max_age
        while waiting := next((each for each in new if each.unready()), None):
            if waiting.problem or time.monotonic() > until:
                await self._stop(new)
                self._start(self._optional)
                raise NotReady(waiting.unready())
            await asyncio.sleep(0.05)
        self._required = [each for each in (*self._required, *new) if each.kind in wanted]
        self._choose_optional(kinds)
        self._start(self._optional)
        await self._stop([each for each in self._running if each not in self.reflectors])

    def _choose_optional(self, watches: Sequence[Kind]) -> None:
        """Have a reflector for each kind that is read and is not required."""
        required = {each.kind.resource for each in self._required}
        watched = [kind for kind in watches if kind.optional]
        wanted = kinds.merged((*kinds.FOR_WHAT_IFS, *watched))
        wanted = [kind for kind in wanted if kind.resource not in required]
        kept = {each.kind: each for each in self._optional}
        self._optional = [
            kept.get(kind)
            or Reflector(self._api, self._cluster, kind, self._max_age, self._optional_lists)
            for kind in wanted
        ]
        self._cluster.unread_by_plugins = frozenset(
            {kind.resource for kind in wanted} - {kind.resource for kind in watched}
        )
        if any(kind not in kept for kind in wanted):
            self._wait_until = None

    def _start(self, reflectors: list[Reflector]) -> None:
        for each in reflectors:
            if each not in self._running:
                self._running[each] = asyncio.create_task(each.run())

    async def _stop(self, reflectors: list[Reflector]) -> None:
        tasks = [self._running.pop(each) for each in reflectors if each in self._running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def fetch_pod(self, key: str) -> Pod | None:
        """Read a pod from the API server. Raise NotReady if that fails."""
        try:
            return Pod.parse(await self._api.call("GET", _url(key), seconds=_CALL_SECONDS))
        except ApiError as error:
            if error.code == httpx.codes.NOT_FOUND:
                return None
            raise NotReady(_why(error, "pods", "get")) from None
        except (httpx.HTTPError, InvalidInput):
            raise NotReady(_UNREACHABLE) from None

    async def succeeded_pods(self, namespace: str) -> list[Pod]:
        """List a namespace's pods that have succeeded, up to a limit. Raise NotReady if not."""
        url = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"
        query = {"fieldSelector": "status.phase=Succeeded", "limit": str(OPTIONAL_PAGE)}
        pods: list[Pod] = []
        try:
            while len(pods) < _MOST_SUCCEEDED:
                page = await self._api.call("GET", url, query=query, seconds=_CALL_SECONDS)
                pods += (Pod.parse(item).compacted() for item in page["items"] or ())
                if not (token := page["metadata"].get("continue")):
                    break
                query["continue"] = token
        except (ApiError, httpx.HTTPError, InvalidInput):
            raise NotReady(_UNREACHABLE) from None
        return pods

    async def send(self, hold: Hold) -> None:
        """Create a Binding. If the answer leaves the outcome open, read the pod to learn it."""
        pod, node = hold.pod, hold.pod.node_name
        sent = {key: value for key, value in hold.annotations.items() if key != HELD_VOLUMES}
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.name, "uid": pod.uid, "annotations": sent},
            "target": {"apiVersion": "v1", "kind": "Node", "name": node},
        }
        try:
            await self._api.call("POST", f"{_url(pod.key)}/binding", binding, seconds=_CALL_SECONDS)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise BindRefused(_UNREACHABLE) from None
        except httpx.HTTPError:
            await self._expect_bound(pod, node, BindUncertain(_UNCERTAIN))
        except ApiError as error:
            refused = BindRefused(_why(error, "pods/binding", "create"))
            if error.code >= httpx.codes.INTERNAL_SERVER_ERROR:
                await self._expect_bound(pod, node, BindUncertain(str(refused)))
            elif error.code == httpx.codes.CONFLICT:  # Also the answer to a repeat.
                await self._expect_bound(pod, node, refused)
            else:
                raise refused from None

    async def commit(self, holds: Sequence[Hold], objects: Sequence[Resource]) -> None:
        """Do nothing: each hold ends when the watch shows its pod bound."""

    async def wake(self, pod: Pod) -> None:
        """Make kube-scheduler try a parked pod again, by changing an annotation on it."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        patch = {"metadata": {"annotations": {WOKEN: now}}}
        try:
            await self._api.call("PATCH", _url(pod.key), patch, seconds=_CALL_SECONDS)
        except httpx.HTTPError:
            raise NotReady(_UNREACHABLE) from None
        except ApiError as error:
            if error.code != httpx.codes.NOT_FOUND:
                log.warning("cannot wake %s: %s", pod.key, why := _why(error, "pods", "patch"))
                raise NotReady(why) from None

    async def _expect_bound(self, pod: Pod, node: str, if_still_pending: Exception) -> None:
        try:
            current = await self.fetch_pod(pod.key)
        except NotReady:
            raise BindUncertain(_UNCERTAIN) from None
        if not current or not current.is_same(pod):
            raise BindRefused("the pod no longer exists")
        if not current.node_name:
            raise if_still_pending
        if current.node_name != node:
            raise BoundElsewhere


def _with_usual(watches: Iterable[Kind]) -> list[Kind]:
    return kinds.merged((kinds.NODE, kinds.POD, *(each for each in watches if not each.optional)))


def _url(key: str) -> str:
    namespace, name = (quote(part, safe="").replace(".", "%2E") for part in key.split("/", 1))
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def _why(error: ApiError, resource: str, verb: str) -> str:
    if error.code == httpx.codes.FORBIDDEN and f"cannot {verb} resource" in str(error):
        return missing_rule("", resource, verb)
    return f"the API server answered {error.code}: {error}"
