"""Kubernetes as the store: Moorage keeps nothing that it cannot list again."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from urllib.parse import quote

import httpx

from moorage.binding.binder import ELSEWHERE
from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.errors import BindRefused, BindUncertain, NotReady
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.volumes import HELD_VOLUMES
from moorage.stores.kubernetes.client import ApiError, ApiServer
from moorage.stores.kubernetes.reflector import Reflector, missing_rule

log = logging.getLogger("moorage.kubernetes")

WOKEN = "moorage.io/woken-at"
MAX_AGE = 60.0

_UNREACHABLE = "the API server does not answer"
_UNCERTAIN = "the API server did not say whether the pod was bound"
_CALL_SECONDS = 3
_HEARD_AT = attrgetter("heard_at")


class Kubernetes:
    attached = True

    def __init__(
        self, api: ApiServer, cluster: Cluster, watches: Iterable[Kind], max_age: float = MAX_AGE
    ) -> None:
        self._api, self._cluster, self._max_age = api, cluster, max_age
        self.reflectors = [Reflector(api, cluster, kind, max_age) for kind in _with_usual(watches)]
        """Those that decisions depend on."""
        self._running: dict[Reflector, asyncio.Task[None]] = {}

    def unready(self) -> str | None:
        # Every request asks, and nearly always all were heard from lately.
        if time.monotonic() - min(map(_HEARD_AT, self.reflectors)) <= self._max_age:
            return None
        reasons = [(not r.problem, reason) for r in self.reflectors if (reason := r.unready())]
        return min(reasons)[1] if reasons else None

    def is_failing(self) -> bool:
        return any(reflector.problem for reflector in self.reflectors)

    def close(self) -> None:
        """The connections end with `run`."""

    async def run(self) -> None:
        try:
            self._start(self.reflectors)
            await asyncio.Future()
        finally:
            await self._stop(list(self._running))
            await self._api.close()

    async def follow(self, watches: Sequence[Kind]) -> None:
        wanted, current = _with_usual(watches), {each.kind: each for each in self.reflectors}
        new = [
            Reflector(self._api, self._cluster, k, self._max_age)
            for k in wanted
            if k not in current
        ]
        self._start(new)
        until = time.monotonic() + self._max_age
        while waiting := next((each for each in new if each.unready()), None):
            if waiting.problem or time.monotonic() > until:
                await self._stop(new)
                raise NotReady(waiting.unready())
            await asyncio.sleep(0.05)
        self.reflectors = [each for each in (*self.reflectors, *new) if each.kind in wanted]
        await self._stop([each for each in self._running if each not in self.reflectors])

    def _start(self, reflectors: list[Reflector]) -> None:
        self._running |= {each: asyncio.create_task(each.run()) for each in reflectors}

    async def _stop(self, reflectors: list[Reflector]) -> None:
        tasks = [self._running.pop(each) for each in reflectors]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def fetch_pod(self, key: str) -> Pod | None:
        try:
            return Pod.parse(await self._api.call("GET", _url(key), seconds=_CALL_SECONDS))
        except ApiError as error:
            if error.code == httpx.codes.NOT_FOUND:
                return None
            raise NotReady(_why(error, "pods", "get")) from None
        except (httpx.HTTPError, InvalidInput):
            raise NotReady(_UNREACHABLE) from None

    async def create_binding(self, pod: Pod, node: str, annotations: Mapping[str, str]) -> None:
        sent = {key: value for key, value in annotations.items() if key != HELD_VOLUMES}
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

    async def confirm(self, placed: Sequence[Pod], objects: Sequence[Resource] = ()) -> None:
        """The watch does that."""

    async def wake(self, pod: Pod) -> None:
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
            raise BindRefused(ELSEWHERE)


def _with_usual(watches: Iterable[Kind]) -> list[Kind]:
    return kinds.merged((kinds.NODE, kinds.POD, *watches))


def _url(key: str) -> str:
    namespace, name = (quote(part, safe="").replace(".", "%2E") for part in key.split("/", 1))
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def _why(error: ApiError, resource: str, verb: str) -> str:
    if error.code == httpx.codes.FORBIDDEN and f"cannot {verb} resource" in str(error):
        return missing_rule("", resource, verb)
    return f"the API server answered {error.code}: {error}"
