"""Manifests as people have them, through the command line and as request bodies."""

import json

import pytest

from moorage.documents.yaml_text import as_yaml
from tests.harness.moorage import saved
from tests.placement.test_placements import TWO, nodes_of, sized
from tests.support import Service, moorage, node, pod

PODS = [pod("x", "3500m", limits={"memory": "1G"}), pod("y", "500m"), pod("z", "4")]
CLEAN = "---\n".join(map(as_yaml, PODS))
UNRELATED = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: c}\n"


def without_kind(items):
    return [{key: value for key, value in each.items() if key != "kind"} for each in items]


FORMS = {
    "a List": json.dumps({"kind": "List", "items": PODS}).encode(),
    "a PodList": as_yaml({"kind": "PodList", "items": without_kind(PODS)}).encode(),
    "JSON after JSON": "\n".join(map(json.dumps, PODS)).encode(),
    "Helm output": f"---\n# Source: a\n---\n{UNRELATED}---\n{CLEAN}---\n".encode(),
    "a byte-order mark": json.dumps(PODS).encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "numbers": CLEAN.replace("3500m", "3.5").replace("500m", "0.5").replace("1G", "1e9").encode(),
    "a newer field": CLEAN.replace(
        "  containers:", "  workloadRef: {name: w}\n  containers:"
    ).encode(),
    "a request in YAML": as_yaml({"pods": PODS}).encode(),
}


@pytest.mark.parametrize("form", FORMS)
async def test_each_form_gives_the_clean_files_answer(form):
    http = Service(TWO).http
    clean = (await http.post("/v1/placements", content=CLEAN)).json()
    assert nodes_of(clean) == ["a", "b", None]
    assert (await http.post("/v1/placements", content=FORMS[form])).json() == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1G", "2GB", 'spec.containers[0].resources.limits.memory: "2GB" is not a quantity'),
        ("requests:", "request:", 'resources.request: unknown field; did you mean "requests"?'),
    ],
)
def test_a_slip_names_its_line(tmp_path, old, new, message):
    text = CLEAN.replace(old, new, 1)
    line = next(number for number, each in enumerate(text.splitlines(), 1) if new in each)
    result = moorage("place", "--demo", "-f", file := saved(tmp_path, text))
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert result.stderr.startswith(f"{file}:{line}: ")


def test_exit_codes_tell_no_fit_from_bad_input(tmp_path):
    cluster = saved(tmp_path, {"kind": "NodeList", "items": without_kind(TWO)})

    def run(command, given, *flags):
        return moorage(command, "--cluster", cluster, "-f", "-", *flags, input=json.dumps(given))

    for command in ("place", "explain"):
        assert [run(command, pod(cpu=cpu)).exit_code for cpu in ("1", "9", "lots")] == [0, 1, 2]
    assert nodes_of(json.loads(run("place", sized("3", "3", "3"), "-o", "json").stdout)) == [
        "a",
        "b",
        None,
    ]
    assert run("place", sized("3", "3"), "--remove-node", "a").stdout.endswith(
        "1 of 2 pods fit on 1 node(s).\n"
    )
    assert (
        "2        NodeResourcesFit  Insufficient cpu  a, b" in run("explain", pod(cpu="9")).stdout
    )
    assert run("place", pod(), "--commit").exit_code == 2


def test_a_drain_needs_no_pods_and_a_missing_state_is_bad_input(tmp_path):
    assert "5 of 5 pods fit" in moorage("place", "--demo", "--remove-node", "general-02").stdout
    file = saved(tmp_path, pod())
    assert [
        moorage("place", "-f", file, *flags).exit_code
        for flags in ([], ["--state", tmp_path / "typo"])
    ] == [2, 2]
    assert not (tmp_path / "typo").exists()


def test_place_can_commit_to_a_state_file(tmp_path):
    flags = [
        "place",
        "--cluster",
        saved(tmp_path, node("a")),
        "--state",
        tmp_path / "s.db",
        "--commit",
    ]
    results = [moorage(*flags, "-f", saved(tmp_path, each)) for each in sized("3", "3")]
    assert [result.exit_code for result in results] == [0, 1]
