"""Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager.

No kubelet runs, so nodes are plain objects and pods never start. That is all that a scheduler
needs. `tests.stories` adds the controllers and stands in for the kubelets.
"""

import json
import re
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from moorage.kube import kinds
from tests.harness.moorage import saved
from tests.harness.programs import KUBERNETES, Process, free_port, kube_program, wait_for

TOKEN = "local-test-token"
CONFIG = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
_KINDS = {kind.name: kind for kind in kinds.BUILT_IN}
# Admission plugins that would wait for controllers which do not run.
_WAITING = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")
# Those that would change what a test of the scheduler asked for.
_CHANGING = ("Priority", "DefaultTolerationSeconds", "RuntimeClass")


def collection(item):
    kind, version = item["kind"], item.get("apiVersion") or _KINDS[item["kind"]].api_version
    root = f"/{'apis' if '/' in version else 'api'}/{version}"
    known = _KINDS.get(kind)
    namespace = item["metadata"].get("namespace") or (known and known.namespaced and "default")
    plural = known.plural if known else f"{kind.lower()}s"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def url_of(item):
    return f"{collection(item)}/{item['metadata']['name']}"


class ControlPlane:
    def __init__(self, version=KUBERNETES, full_admission=False, apiserver_flags=()):
        self.version = version
        disabled = _WAITING if full_admission else _WAITING + _CHANGING
        self._flags = [f"--disable-admission-plugins={','.join(disabled)}", *apiserver_flags]
        self.dir = Path(tempfile.mkdtemp(prefix="controlplane-"))
        self.port, self._etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.processes, self._urls = {}, {}
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.dir / "certs" / "apiserver.crt"
        self.kubeconfig = self.kubeconfig_for(TOKEN)
        self.api = httpx.Client(
            base_url=self.url,
            verify=False,
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=60,
            trust_env=False,
        )
        self._metrics = httpx.Client(verify=False, trust_env=False)

    def __enter__(self):
        try:
            peer = f"http://127.0.0.1:{free_port()}"
            self.spawn(
                "etcd", kube_program("etcd"), f"--data-dir={self.dir}/etcd", "--unsafe-no-fsync",
                f"--listen-client-urls={self._etcd}", f"--advertise-client-urls={self._etcd}",
                f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
            )  # fmt: skip
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.dir, ignore_errors=True)

    def spawn(self, name, *command):
        """Start a process that ends with this control plane."""
        self.stop(name)
        (log := self.dir / f"{name}.log").unlink(missing_ok=True)
        self.processes[name] = Process(log, *command)
        return self.processes[name]

    @contextmanager
    def paused(self, name):
        """Keep a process from running, as if it were busy."""
        popen = self.processes[name].popen
        popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            popen.send_signal(signal.SIGCONT)

    def stop(self, name):
        if process := self.processes.pop(name, None):
            process.kill()

    def kubeconfig_for(self, token, server=None):
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        return saved(self.dir, {
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "user", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "user"}}],
        })  # fmt: skip

    def token_of(self, account, namespace="default"):
        """Return a service account's token, as the kubelet would ask for it."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return _checked(self.api.post(path, json={"spec": {}}))["status"]["token"]

    def start_apiserver(self):
        key, tokens = self.dir / "service-account.key", self.dir / "tokens.csv"
        if not key.exists():
            subprocess.run(
                ["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True
            )
            tokens.write_text(f"{TOKEN},admin,1,system:masters\n")
        self.spawn(
            "apiserver", kube_program("kube-apiserver", self.version),
            f"--etcd-servers={self._etcd}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", f"--cert-dir={self.dir}/certs",
            f"--token-auth-file={tokens}", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://localhost", "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC", "--enable-priority-and-fairness=false",
            *self._flags,
        ).wait_until(
            lambda: self.api.get("/readyz").is_success
            and self.api.get("/api/v1/namespaces/default").is_success,
            "kube-apiserver",
        )  # fmt: skip

    def start_scheduler(self, config, *flags, name="scheduler", ready=True):
        """Start kube-scheduler with these KubeSchedulerConfiguration fields."""
        connection = {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000}
        usual = {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
        url = self._urls["scheduler"] = f"https://127.0.0.1:{(port := free_port())}"
        process = self.spawn(
            name, kube_program("kube-scheduler", self.version),
            f"--config={saved(self.dir, CONFIG | usual | config)}", "--bind-address=127.0.0.1",
            f"--secure-port={port}", "--authorization-always-allow-paths=/metrics,/readyz,/healthz",
            *flags,
        )  # fmt: skip
        probe = "/readyz" if ready and self.version == KUBERNETES else "/healthz"
        process.wait_until(lambda: self._metrics.get(url + probe).is_success, name)
        return process

    def start_controllers(self, names, *flags):
        """Start kube-controller-manager with these controllers, such as "deployment"."""
        url = self._urls["controllers"] = f"https://127.0.0.1:{(port := free_port())}"
        self.spawn(
            "controllers", kube_program("kube-controller-manager", self.version),
            f"--kubeconfig={self.kubeconfig}", "--leader-elect=false",
            f"--controllers={','.join(f'{name}-controller' for name in names)}",
            "--bind-address=127.0.0.1", f"--secure-port={port}",
            "--authorization-always-allow-paths=/metrics,/healthz",
            "--kube-api-qps=5000", "--kube-api-burst=5000",
            f"--flex-volume-plugin-dir={self.dir}/volume-plugins", *flags,
        ).wait_until(
            lambda: self._metrics.get(f"{url}/healthz").is_success, "controllers"
        )  # fmt: skip

    def metrics_of(self, name):
        """Return the metrics page of "scheduler" or "controllers"."""
        return self._metrics.get(f"{self._urls[name]}/metrics").text

    def scheduler_metric(self, pattern):
        text = self.metrics_of("scheduler")
        return sum(map(float, re.findall(rf"^{pattern} (\S+)$", text, re.MULTILINE)))

    def create(self, item):
        """Create an object. A status that the API server drops on create is written afterwards."""
        made = _checked(self.api.post(collection(item), json=item))
        if "status" in item and item["kind"] != "Node":
            made = self.patch(item, {"status": item["status"]}, "/status")
        return made

    def create_custom(self, item):
        """Create the first object of a custom kind, after a definition that allows anything."""
        (group, version), plural = item["apiVersion"].split("/"), f"{item['kind'].lower()}s"
        schema = {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        }
        spec = {"group": group, "names": {"kind": item["kind"], "plural": plural}}
        spec["scope"] = "Namespaced" if item["metadata"].get("namespace") else "Cluster"
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        self.create(definition | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        wait_for(lambda: self.api.post(collection(item), json=item).is_success, "the new kind")

    def create_all(self, items):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.create, items))

    def get(self, item):
        reply = self.api.get(url_of(item))
        return None if reply.status_code == 404 else _checked(reply)

    def patch(self, item, change, part=""):
        headers = {"Content-Type": "application/merge-patch+json"}
        return _checked(
            self.api.patch(url_of(item) + part, content=json.dumps(change), headers=headers)
        )

    def delete(self, item, grace=0):
        self.api.delete(url_of(item), params={"gracePeriodSeconds": grace})

    def pods(self):
        return _checked(self.api.get("/api/v1/pods"))["items"]

    def bound(self):
        """Return the node of each bound pod, by pod name."""
        nodes = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in self.pods()}
        return {name: node for name, node in nodes.items() if node}

    def clear(self):
        """Stop all but the control plane itself, and delete every pod and node."""
        for name in set(self.processes) - {"etcd", "apiserver"}:
            self.stop(name)
        for path in ("/api/v1/namespaces/default/pods", "/api/v1/nodes"):
            _checked(self.api.delete(path, params={"gracePeriodSeconds": 0}))


def _checked(reply):
    if not reply.is_success:
        raise RuntimeError(f"{reply.request.method} {reply.url.path}: {reply.text}")
    return reply.json()
