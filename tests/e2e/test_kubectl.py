"""Manifests mean to Moorage what they mean to kubectl and the API server."""

import json
import subprocess

import pytest

from moorage.documents.faults import InvalidInput
from moorage.documents.source import Source
from moorage.kube.kinds import BUILT_IN
from moorage.kube.pod import Pod
from moorage.placement.requests import read_placements
from tests.documents.test_manifests import MERGED_LATE, NULLS, REPEATED
from tests.documents.yaml_cases import VALUES
from tests.harness.programs import KUBERNETES, conda_program
from tests.simulation.test_names import named


@pytest.fixture
def kubectl(control_plane):
    """Return the object that kubectl would send, or the API server store; None if refused."""
    program = conda_program("kubectl", f"kubernetes-client={KUBERNETES}")
    cluster = ["--kubeconfig", control_plane.kubeconfig, "--cache-dir", control_plane.dir / "cache"]

    def run(text, *flags):
        command = [program, *cluster, *flags, "-o", "json", "-f", "-"]
        result = subprocess.run(command, input=text.encode(), capture_output=True)
        return json.loads(result.stdout) if result.returncode == 0 else None

    return run


def test_yaml_values(kubectl):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\nvalues:\n"
    text += "".join(f"- {written}\n" for written, _ in VALUES)
    theirs = kubectl(text, "create", "--dry-run=client", "--validate=false")
    assert theirs["values"] == [value for _, value in VALUES]


@pytest.mark.parametrize("text", [MERGED_LATE, NULLS, REPEATED])
@pytest.mark.parametrize("verb", ["create", "apply"])
def test_a_pod_asks_for_at_least_what_the_api_server_stores(kubectl, text, verb):
    theirs = Pod.parse(kubectl(text, verb, "--dry-run=server"))
    ours = Pod.parse(Source(text.encode()).documents[0])
    if verb == "apply":
        assert ours.requests == theirs.requests
    else:
        assert ours.labels == theirs.labels
        assert all(ours.requests.get(name, 0) >= n for name, n in theirs.requests.items())


@pytest.mark.parametrize(
    ("kind", "length", "spec"),
    [
        ("Deployment", 253, {}),
        ("Job", 63, {}),
        ("Job", 64, {}),
        ("Job", 100, {"manualSelector": True}),
        ("Job", 61, {"completionMode": "Indexed", "completions": 10}),
        ("Job", 61, {"completionMode": "Indexed", "completions": 11}),
        ("StatefulSet", 52, {}),
        ("StatefulSet", 64, {}),
    ],
)
def test_a_long_name_is_refused_where_the_api_server_refuses_it(kubectl, kind, length, spec):
    manifest = named(kind, "a" * length, **spec)
    if kind == "Job":
        manifest["spec"]["template"]["spec"]["restartPolicy"] = "Never"
        if "manualSelector" not in spec:
            del manifest["spec"]["selector"]
    try:
        accepted = bool(read_placements(Source(json.dumps(manifest).encode()), BUILT_IN))
    except InvalidInput:
        accepted = False
    assert accepted == bool(kubectl(json.dumps(manifest), "create", "--dry-run=server"))
