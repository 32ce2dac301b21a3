"""Stock objects, and the whole service in this process."""

import asyncio
import gzip
import json
from functools import cache
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from moorage.api.app import create_app
from moorage.api.metrics import Metrics
from moorage.api.server.access import Access
from moorage.cli import app
from moorage.cluster.state import Cluster
from moorage.config.load import load
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import load_catalogue
from moorage.kube import kinds
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.features import FEATURES
from moorage.kube.manifests import parse_object
from moorage.kube.names import HOSTNAME
from moorage.kube.pod import Pod
from moorage.service import service as core
from moorage.stores.interfaces import Health
from moorage.stores.memory import Memory
from moorage.stores.standalone import Standalone

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
CONFIG = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}

built_in = cache(load_catalogue)


def recorded(name):
    with gzip.open(DATA / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def node(name, cpu="4", memory="8Gi", labels=None, room=None, **spec):
    allocatable = {"cpu": cpu, "memory": memory, "pods": "110", **(room or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, **(labels or {})}},
        "spec": spec,
        "status": {"allocatable": allocatable, "capacity": allocatable},
    }


def pod(name="pod", cpu="100m", labels=None, on=None, limits=None, **spec):
    resources = {"requests": {"cpu": cpu} if cpu else {}, "limits": limits or {}}
    container = {"name": "main", "image": "example.com/app:1", "resources": resources}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels or {}},
        "spec": {"containers": [container], **({"nodeName": on} if on else {}), **spec},
    }


def workload(kind="Deployment", cpu="1", name="web", **spec):
    template = pod(cpu=cpu, labels={"app": name})
    selecting = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"kind": kind, "metadata": {"name": name}, "spec": selecting | spec}


LOCAL = {
    "kind": "StorageClass",
    "metadata": {"name": "local"},
    "provisioner": "kubernetes.io/no-provisioner",
    "volumeBindingMode": "WaitForFirstConsumer",
}


def volume(name, size, on):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [on]}]}
    spec = {"storageClassName": "local", "capacity": {"storage": size}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def claim(name, size="1Gi"):
    spec = {"storageClassName": "local", "resources": {"requests": {"storage": size}}}
    return {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def user(name, *claims):
    return pod(
        name, volumes=[{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims]
    )


def affinity(labels, key=HOSTNAME, anti=False, weight=None):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    terms = (
        {PREFERRED: [{"weight": weight, "podAffinityTerm": term}]} if weight else {REQUIRED: [term]}
    )
    return {"podAntiAffinity" if anti else "podAffinity": terms}


def spread(labels, key=HOSTNAME, action="DoNotSchedule"):
    selector = {"matchLabels": labels}
    return [
        {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": action, "labelSelector": selector}
    ]


def enabled(*names, disabled=()):
    """Return a PluginSet. A name may carry a weight, as in "A:3"."""
    entries = [dict(zip(("name", "weight"), name.split(":"), strict=False)) for name in names]
    return {
        "enabled": [e | {"weight": int(e["weight"])} if "weight" in e else e for e in entries],
        "disabled": [{"name": name} for name in disabled],
    }


def with_plugins(*names, **args):
    """Return a profile of the defaults and these plugins, with `args` by plugin name."""
    config = [{"name": name, "args": value} for name, value in args.items()]
    return {"plugins": {"multiPoint": enabled(*names)}, "pluginConfig": config}


def catalogue_with(plugins):
    return built_in() | {plugin.__name__: plugin for plugin in plugins}


def configured(document, plugins=(), version="1.34"):
    text = document if isinstance(document, str) else json.dumps(document)
    return load(
        Source(text.encode(), "config.yaml"), catalogue_with(plugins), features=FEATURES[version]
    )


def parsed(manifest, watches=()):
    return parse_object(json.loads(json.dumps(manifest)), kinds.with_built_in(watches))


def pods_made(spec):
    """Return each pod that a request's workloads stand for, before admission, with its claims."""
    return [
        copies.template.pod_from(Pod(copies.template.manifest), name)
        for each in spec.workloads
        for copies in each.copies
        for name in copies.names()
    ]


def profiles_of(document, plugins=(), version="1.34"):
    return Profiles(configured(document, plugins, version), catalogue_with(plugins))


def with_uid(manifest, uid="1"):
    return manifest | {"metadata": manifest["metadata"] | {"uid": uid}}


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def metric(text, name, **labels):
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    found = [
        s.value
        for s in samples
        if s.name == f"moorage_{name}" and labels.items() <= s.labels.items()
    ]
    return sum(found) if found else None


def moorage(*arguments, **options):
    # Any free port, in case a demo is running.
    return CliRunner(env={"MOORAGE_PORT": "0"}).invoke(
        app, list(map(str, arguments)), catch_exceptions=False, **options
    )


class Unreliable(Standalone):
    """Stands in for Kubernetes, and loses replies on demand as a real API server cannot."""

    lag, binds_on_send = 1.0, True

    def __init__(self, cluster):
        super().__init__(cluster, Memory())
        cluster.is_attached = True
        self.failures, self.sent, self.woken, self.truth, self.unready = [], [], [], None, None

    def health(self):
        return Health(self.unready)

    async def follow(self, kinds): ...

    async def send(self, hold):
        self.sent.append(hold.pod.node_name)
        if self.failures:
            raise self.failures.pop(0)

    async def commit(self, holds, objects): ...

    async def fetch_pod(self, key):
        return self.truth

    async def wake(self, pod):
        self.woken.append(pod.name)


class Service:
    """With no profile given, one of the defaults and every plugin in `plugins`."""

    def __init__(
        self, objects=(), profile=None, plugins=(), config=None, attached=False, version="1.34"
    ):
        if profile is None:
            profile = with_plugins(*(plugin.__name__ for plugin in plugins))
        profiles = profiles_of(config or CONFIG | {"profiles": [profile]}, plugins, version)
        self.seeded = objects = list(objects)
        self.cluster = Cluster(filter(None, (parsed(each, profiles.watches) for each in objects)))
        if attached:
            store = self.store = Unreliable(self.cluster)
            self.core = core.Service(profiles, self.cluster, store, store, lambda p: store.wake(p))
        else:
            self.database = Memory()
            store = self.store = Standalone(self.cluster, self.database)
            self.core = core.Service.standalone(profiles, self.cluster, store)
        self.http = client_of(self.core)

    async def __aenter__(self):
        """Start the plugins and the background work, which most tests have no need of."""
        await self.core.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.core.__aexit__(*error)

    async def post(self, path, body):
        reply = await self.http.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def explain(self, manifest, **more):
        return await self.post("/v1/explain", {"pod": manifest, **more})

    async def feasible(self, manifest):
        return sorted(row["node"] for row in (await self.explain(manifest))["feasible"])

    async def verb(self, verb, manifest, names=None):
        names = list(self.cluster.table.row_of) if names is None else names
        return await self.post(f"/{verb}", {"Pod": manifest, "Nodes": None, "NodeNames": names})

    async def bind(self, manifest, node_name, filter_first=True):
        """Return the Error."""
        if filter_first:
            await self.verb("filter", manifest)
        metadata = manifest["metadata"]
        body = {"PodName": metadata["name"], "PodNamespace": "default", "Node": node_name}
        return (await self.post("/bind", body | {"PodUID": metadata.get("uid")}))["Error"]

    def pods_on(self, name):
        return sorted(each.name for each in self.cluster.node(name).pods)


def app_of(service, access=None):
    return create_app(service, Metrics(service), access or Access())


def client_of(service, access=None):
    transport = httpx.ASGITransport(app_of(service, access))
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
