"""For plugin authors' tests: build nodes and pods, and ask the real engine about them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson

from moorage.cluster.state import Cluster
from moorage.config.load import load
from moorage.config.versions import KIND, V1
from moorage.documents.faults import Fault, InvalidInput, Json
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import load_catalogue, problems
from moorage.kube.features import features_for
from moorage.kube.kinds import Kind, with_built_in
from moorage.kube.names import HOSTNAME
from moorage.placement.requests import read_explain, read_placements
from moorage.placement.spec import PlacementSpec
from moorage.sdk import Plugin
from moorage.service.service import Service
from moorage.stores.memory import Memory
from moorage.stores.standalone import Standalone

__all__ = ["Decision", "Harness", "node", "pod"]

_Texts = Mapping[str, str] | None
_installed = cache(load_catalogue)


def node(
    name: str,
    *,
    labels: _Texts = None,
    annotations: _Texts = None,
    allocatable: Mapping[str, Any] | None = None,
    **spec: Any,
) -> Json:
    """Return a Node with 4 CPUs, 16Gi and room for 110 pods, unless `allocatable` differs."""
    metadata = {"name": name, "labels": {HOSTNAME: name, **(labels or {})}}
    room = {"cpu": "4", "memory": "16Gi", "pods": "110", **(allocatable or {})}
    return _object("Node", metadata, annotations, spec) | {"status": {"allocatable": room}}


def pod(
    name: str = "pod",
    *,
    on: str | None = None,
    labels: _Texts = None,
    annotations: _Texts = None,
    requests: Mapping[str, Any] | None = None,
    **spec: Any,
) -> Json:
    """Return a Pod with one container; `on` puts it on a node. Other keywords go in its spec."""
    container = {"name": "main", "resources": {"requests": dict(requests or {})}}
    metadata = {"name": name, "labels": dict(labels or {})}
    return _object(
        "Pod", metadata, annotations, {"containers": [container], "nodeName": on, **spec}
    )


@dataclass(frozen=True)
class Decision:
    """What the engine decided for one pod, and why."""

    node: str | None
    message: str
    scores: dict[str, dict[str, int]]
    """By feasible node, best first, and then by plugin."""
    reasons: dict[str, list[str]]
    """By refused node."""
    victims: list[str]
    """If nothing fits, the pods that preemption would evict."""


class Harness:
    """The default profile, plus `plugins` at weight 1, on a cluster of these objects.

    `args` holds each plugin's arguments by its name, as a configuration file spells them.
    `kubernetes_version`, such as "1.36", says whose behaviour applies, as the flag does.
    For each question the plugins are built, entered and refreshed anew. A fault raises, with the
    plugin's own exception as its cause.
    """

    def __init__(
        self,
        plugins: Sequence[type[Plugin]],
        cluster: Iterable[Json],
        args: Mapping[str, Json] | None = None,
        *,
        kubernetes_version: str | None = None,
    ) -> None:
        if faults := [Fault((p.__name__,), problem) for p in plugins for problem in problems(p)]:
            raise InvalidInput(faults)
        profile = {
            "plugins": {"multiPoint": {"enabled": [{"name": each.__name__} for each in plugins]}},
            "pluginConfig": [{"name": name, "args": each} for name, each in (args or {}).items()],
        }
        catalogue = _installed() | {each.__name__: each for each in plugins}
        document = {"apiVersion": V1.api_version, "kind": KIND, "profiles": [profile]}
        features = features_for(kubernetes_version, "kubernetes_version")
        self._profiles = Profiles(load(_source(document), catalogue, features=features), catalogue)
        body = _source({"pods": [], "cluster": list(cluster)})
        self._objects = read_placements(body, with_built_in(self._profiles.watches)).cluster or []

    def decide(self, pod: Json) -> Decision:
        """Filter and score all nodes for a pod. The cluster stays as it is."""
        answer = self._ask(read_explain, {"pod": pod}, Service.explain)
        return Decision(
            answer["node"],
            answer["message"],
            {row["node"]: row["plugins"] for row in answer["feasible"]},
            {row["node"]: row["reasons"] for row in answer["rejected"]},
            [victim["pod"] for victim in (answer["preemption"] or {}).get("victims", ())],
        )

    def place(self, *pods: Json) -> list[str | None]:
        """Run these through the binding cycle on a copy of the cluster, and return their nodes."""
        answer = self._ask(read_placements, {"pods": pods, "commit": True}, Service.place)
        return [row["node"] for row in answer["placements"]]

    def _ask(
        self,
        read: Callable[[Source, Sequence[Kind]], PlacementSpec],
        body: Json,
        answer: Callable[[Service, PlacementSpec], Awaitable[Json]],
    ) -> Json:
        async def ask() -> Json:
            cluster = Cluster(self._objects)
            profiles = Profiles(self._profiles.configuration, self._profiles.catalogue)
            store = Standalone(cluster, Memory())
            async with Service.standalone(profiles, cluster, store) as service:
                return await answer(service, read(_source(body), profiles.stored_kinds))

        return asyncio.run(ask())


def _object(kind: str, metadata: Json, annotations: _Texts, spec: Json) -> Json:
    metadata |= {"annotations": dict(annotations or {})}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}


def _source(document: Json) -> Source:
    return Source(orjson.dumps(document))
