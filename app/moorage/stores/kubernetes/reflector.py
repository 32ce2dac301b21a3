"""One kind of object, mirrored into the state by list and watch."""

import asyncio
import logging
import math
import random
import time
from contextlib import aclosing, nullcontext

import httpx
import orjson

from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput, Json
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, parse_as
from moorage.kube.pod import Pod
from moorage.stores.kubernetes.client import ApiError, ApiServer

log = logging.getLogger("moorage.kubernetes")

PAGE = 500
OPTIONAL_PAGE = 50
"""A page is decoded in one step, and an optional kind is listed while the verbs are served."""
NEVER = -math.inf
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 3.0
_PAGE_SECONDS = 60  # The API server's own limit.
_LONGEST_RETRY_AFTER = 30
_UNEXPECTED = "the API server gives an unexpected reply; the log has more"
_YOUNG = [
    each.resource for each in (kinds.STORAGE_CAPACITY, kinds.DISRUPTION_BUDGET, *kinds.DEVICES)
]


class Reflector:
    """Keeps the state's objects of one kind equal to the API server's."""

    def __init__(
        self,
        api: ApiServer,
        cluster: Cluster,
        kind: Kind,
        max_age: float,
        optional: asyncio.Semaphore | None = None,
    ) -> None:
        """With `optional`, no verb needs the kind. It lists under that, and retries slowly."""
        self.kind, self._optional = kind, optional
        self.heard_at = NEVER
        """When the state was last known to be current."""
        self.problem: str | None = None
        """Why the last list or watch failed, until one succeeds."""
        self.lists = self.skipped = 0
        self._api, self._cluster, self._max_age = api, cluster, max_age
        self._version: str | None = None
        self._unserved = kinds.unserved(kind)
        self._is_too_young = False
        running = "status.phase!=Succeeded,status.phase!=Failed"
        self._query = {"fieldSelector": running} if kind is kinds.POD else {}

    def unready(self) -> str | None:
        """Return why the objects are missing or too old to decide on, or None."""
        if self.heard_at == NEVER:
            return self.problem or f"{self.kind.resource} are still being listed"
        if time.monotonic() - self.heard_at > self._max_age:
            return self.problem or f"the watch on {self.kind.resource} has gone quiet"
        return None

    def lack(self) -> str | None:
        """Return why a what-if cannot rely on the objects, or None."""
        # A cluster too old for this version of a kind may well have objects of an older one.
        return self.unready() or (self._unserved if self._is_too_young else None)

    async def run(self) -> None:
        """List and watch until cancelled, with a growing pause after each failure."""
        first, longest = (
            (0.5, self._max_age / 2) if self._optional else (FIRST_PAUSE, LONGEST_PAUSE)
        )
        pause = first
        while True:
            began, asked = time.monotonic(), 0.0
            try:
                if self._version is None:
                    async with self._optional or nullcontext():
                        await self._list()
                await self._watch()
            except ApiError as error:
                asked = self._refused(error)
            except httpx.HTTPError as error:
                # A server that was down may be back from a backup, where our version never comes.
                if isinstance(error, httpx.ConnectError):
                    self._version = None
                self._report_for_all(error)
            except Exception:
                if self.problem != _UNEXPECTED:
                    log.exception("listing %s again after an unexpected reply", self.kind.resource)
                self._version, self.problem = None, _UNEXPECTED
            lasted = time.monotonic() - began > 1 and (self.heard_at > began or not self._optional)
            pause = first if lasted else min(2 * pause, longest)
            await asyncio.sleep(max(asked, 0 if lasted else pause * random.uniform(0.5, 1)))

    async def _list(self) -> None:
        """Read every page before changing anything: half a list would look like deletions."""
        changed: list[Parsed] = []
        gone = set(self._cluster.keys(self.kind))
        query = self._query | {"limit": str(OPTIONAL_PAGE if self._optional else PAGE)}
        while True:
            page = await self._api.call("GET", self.kind.url, query=query, seconds=_PAGE_SECONDS)
            if "items" not in page or "metadata" not in page:
                raise httpx.DecodingError("the reply is not a Kubernetes list")
            time_slice = TimeSlice()
            for item in page["items"] or ():
                gone.discard(self._key(item))
                if not self._is_unchanged(item) and (parsed := self._parse(item)):
                    changed.append(parsed)
                await time_slice.yield_if_spent()
            if not (token := page["metadata"].get("continue")):
                break
            query["continue"] = token
        for key in gone:
            if self.kind is kinds.POD and key in self._cluster.holds:
                self._cluster.holds[key] = None  # It may be newer than the list; the binder asks.
            else:
                self._cluster.remove(self.kind, key)
        for parsed in changed:
            self._cluster.put(parsed)
            # No verb decides on a first list or on an optional kind, so half of one does no harm.
            if self.heard_at == NEVER or self._optional:
                await time_slice.yield_if_spent()
        self._version, self._is_too_young = page["metadata"]["resourceVersion"], False
        self.lists += 1
        self._heard()

    async def _watch(self) -> None:
        # An idle watch is silent. Asking the server to end it soon tells idle from dead.
        # If all kinds' watches ended together, renewing them would hold up requests.
        seconds = max(1, int(self._max_age / 4 * random.uniform(0.7, 1)))
        query = self._query | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self._version),
            "timeoutSeconds": str(seconds),
        }
        lines = self._api.watch(self.kind.url, query, max(1.5, self._max_age / 3))
        async with aclosing(lines):
            async for line in lines:
                try:
                    event = orjson.loads(line)
                except orjson.JSONDecodeError as error:
                    self._skip("", f"not valid JSON: {error.msg}")
                else:
                    self._apply(event["type"], event["object"])
        self._heard()

    def _apply(self, what: str, item: Json) -> None:
        if what == "ERROR":
            self._version = None
            raise ApiError(item.get("code") or 0, item.get("message") or "")
        key = self._key(item)
        if what == "DELETED" and key:
            self._cluster.remove(self.kind, key, item["metadata"].get("uid") or "")
        elif what != "BOOKMARK" and (parsed := self._parse(item)):
            known = self._settled_pod(key)
            if known and isinstance(parsed, Pod) and parsed.adds_nothing_to(known):
                # Such as a restart count. Putting it would undo each index and column that has it.
                known.resource_version = parsed.resource_version
            else:
                self._cluster.put(parsed)
        if key or what == "BOOKMARK":
            self._version = item["metadata"].get("resourceVersion") or self._version
        self._heard()

    def _key(self, item: Json) -> str:
        try:
            return self.kind.key(item)
        except (KeyError, TypeError, AttributeError):
            return ""

    def _settled_pod(self, key: str) -> Pod | None:
        is_settled = self.kind is kinds.POD and key not in self._cluster.holds
        return self._cluster.pod(key) if is_settled else None

    def _is_unchanged(self, item: Json) -> bool:
        known = self._settled_pod(self._key(item))
        version = known.resource_version if known else ""
        return bool(version) and version == item["metadata"].get("resourceVersion")

    def _parse(self, item: Json) -> Parsed | None:
        try:
            return parse_as(self.kind, item)
        except InvalidInput as error:
            self._skip(self._key(item), str(error))
            return None

    def _skip(self, key: str, why: str) -> None:
        self.skipped += 1
        log.warning("skipping %s %s: %s", self.kind.name, key, why)

    def _heard(self) -> None:
        if self.problem:
            log.warning("%s are current again", self.kind.resource)
        self.heard_at, self.problem = time.monotonic(), None

    def _refused(self, error: ApiError) -> float:
        """Take note, and return the least number of seconds to wait."""
        may_be_absent = self.kind.optional or self.kind.resource in _YOUNG
        if error.code == httpx.codes.NOT_FOUND and may_be_absent and not self.lists:
            self._is_too_young = True
            self._heard()  # Decisions go without a kind that the cluster need not have.
            return self._max_age / (2 if self._optional else 4)
        if error.code == httpx.codes.GONE:
            self._version = None
        elif error.code == httpx.codes.FORBIDDEN and _lacks_a_rule(str(error)):
            self._report(missing_rule(self.kind.group, self.kind.plural, "list, watch"), str(error))
        elif error.code == httpx.codes.NOT_FOUND and self.kind.group:
            self._report(self._unserved, str(error) if self._optional else "is its CRD installed?")
        elif error.code < httpx.codes.INTERNAL_SERVER_ERROR and error.retry_after is None:
            self._report_for_all(error)
        else:
            self._report(f"the API server answers {error.code}", str(error))
        return min(error.retry_after or 0, _LONGEST_RETRY_AFTER)

    def _report(self, problem: str, detail: str) -> None:
        if problem != self.problem:
            what = "what-ifs go without" if self._optional else "cannot read"
            if self._optional and self.kind == kinds.DEVICE_CLASS:
                what = "what-ifs, and the extended resources that classes back, go without"
            elif self.kind.optional and self.kind not in kinds.DEVICES:
                what = "plugins go without"
            log.warning("%s %s: %s (%s)", what, self.kind.resource, problem, detail)
        self.problem = problem

    def _report_for_all(self, error: httpx.HTTPError | ApiError) -> None:
        """Take note of a failure that other kinds are likely to meet too."""
        if (problem := self._api.describe(error)) != self.problem:
            self._api.report(problem)
        self.problem = problem


def _lacks_a_rule(refusal: str) -> bool:
    """Tell a 403 that a ClusterRole would mend from one about impersonation or anonymity."""
    return "cannot impersonate" not in refusal and 'User "system:anonymous"' not in refusal


def missing_rule(group: str, resource: str, verbs: str) -> str:
    """Return the message for a missing permission, with the RBAC rule that grants it."""
    rule = f'{{apiGroups: ["{group}"], resources: [{resource}], verbs: [{verbs}]}}'
    return f"a permission is missing; add to Moorage's ClusterRole: {rule}"
