"""Plans that are carried out on a control plane with its controllers, and the page about them."""

import http.client
import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from moorage.kube.names import ZONE
from tests.e2e.test_what_ifs import BUDGET, apply, deployment
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import KUBERNETES, conda_program, wait_for
from tests.plans.scenes import bought, offer
from tests.stories.objects import node_of
from tests.support import ROOT, affinity, node, pod

AGENT = deployment("agent", "shop", None, "500m") | {"kind": "DaemonSet"}
del AGENT["spec"]["replicas"]


@pytest.fixture
def cluster(with_controllers):
    with_controllers.clear()
    with_controllers.plane.create_all([node(name, "8", "32Gi", {ZONE: name}) for name in "abc"])
    apply(with_controllers, AGENT)
    apply(with_controllers, deployment("web", "shop", 4, "2"), BUDGET)
    return with_controllers


def running(cluster):
    """Return the pods of each app. Every one must run."""
    pods = cluster.plane.pods()
    assert all(node_of(each) and each["status"]["phase"] == "Running" for each in pods)
    return Counter(each["metadata"]["labels"]["app"] for each in pods)


def test_a_scale_up_and_a_scale_down_leave_every_pod_running(cluster, tmp_path):
    database = deployment("database", "shop", 5, "1")
    database["spec"]["template"]["spec"]["affinity"] = affinity({"app": "database"}, anti=True)
    workloads = [database, deployment("batch", "shop", 30, "1")]
    types = [offer("small", 4, 1), offer("large", 16, 2)]
    with Moorage(tmp_path, "--kubeconfig", cluster.plane.kubeconfig) as moorage:
        plan = moorage.post("/v1/plans/scale-up", {"pods": workloads, "nodeTypes": types})
        assert (plan["fits"], bought(plan)) == (True, {"large": 2})
        cluster.plane.create_all(plan["addNodes"])
        cluster.settle()
        for each in workloads:
            apply(cluster, each)
        assert running(cluster) == {"agent": 5, "web": 4, "database": 5, "batch": 30}

        apply(cluster, deployment("database", "shop", 0, "1"))
        apply(cluster, deployment("batch", "shop", 9, "1"))
        wait_for(lambda: moorage.http.get("/v1/status").json()["pods"] == 18, "fewer pods")
        going = moorage.post("/v1/plans/scale-down", {})["removeNodes"]
    assert len(going) == 3
    assert not cluster.kubectl("drain", *going, "--ignore-daemonsets", "--timeout=90s")
    cluster.settle()
    assert running(cluster) == {"agent": 5, "web": 4, "batch": 9}
    assert {
        e["metadata"]["labels"]["app"] for e in cluster.plane.pods() if node_of(e) in going
    } == {"agent"}


def test_the_page_goes_from_a_dump_to_each_answer(cluster, tmp_path):
    page = (ROOT / "docs" / "plans.md").read_text()
    scripts = re.findall(r"```sh\n(kubectl get .*?|moorage plan .*?)```", page, re.DOTALL)
    kubectl = conda_program("kubectl", f"kubernetes-client={KUBERNETES}")
    folders = Path(kubectl).parent, Path(sys.executable).parent, os.environ["PATH"]
    environment = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(tmp_path)}
    environment["KUBECONFIG"] = str(cluster.plane.kubeconfig)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    verdicts = []
    for script in scripts:
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), script
        verdicts.append(done.stdout.partition("\n")[0])
    assert verdicts[:2] == ["", "Headroom: 3 more copies fit."]
    assert [each.split()[0] for each in verdicts[2:]] == ["Buy", "Remove", "Survives:"]


@pytest.mark.parametrize("more", [{}, {"commit": True}], ids=["a what-if", "a commit"])
def test_a_search_ends_when_its_client_leaves_and_the_verbs_answer_meanwhile(tmp_path, more):
    # The pods add up to the room, but each node has an odd amount and each pod an even one.
    nodes = [node(f"n{i}", "101") for i in range(60)]
    pods = [pod(f"p{i}", str(cpu)) for i, cpu in enumerate([18, 20, 22, 26, 28, 34, 54] * 30)]
    body = json.dumps({"pods": pods, "searchSeconds": 60, **more})
    with Moorage(tmp_path, "--cluster", saved(tmp_path, nodes)) as moorage:
        threads = Path(f"/proc/{moorage.popen.pid}/task")

        def workers():
            return [pid for each in threads.glob("*/children") for pid in each.read_text().split()]

        with closing(http.client.HTTPConnection("127.0.0.1", moorage.port)) as connection:
            connection.request("POST", "/v1/placements", body)
            wait_for(lambda: any(cpu_seconds(each) > 4 for each in workers()), "search under way")
            assert moorage.post("/filter", {"Pod": pod(), "NodeNames": ["n0"]})["NodeNames"]
        wait_for(lambda: not workers(), "end of the search", 20)
        assert moorage.http.get("/v1/status").json()["pods"] == 0


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[13]) / os.sysconf("SC_CLK_TCK")
