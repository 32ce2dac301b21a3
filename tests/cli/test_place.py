"""What `moorage place` prints, and how it exits."""

import json

import pytest

from moorage.documents.yaml_text import as_yaml
from tests.harness.moorage import saved
from tests.support import ROOT, moorage, node, pod, workload

TWO = [node("a", labels={"pool": "old"}), node("b")]


@pytest.fixture
def place(tmp_path):
    def run(*documents, flags=(), cluster=TWO):
        given = ["-f", "-"] if documents else []
        text = "---\n".join(map(as_yaml, documents))
        return moorage("place", "--cluster", saved(tmp_path, cluster), *given, *flags, input=text)

    return run


def words(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def replica(name, on, cpu="1"):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "old", "uid": "1"}
    manifest = pod(name, cpu, {"app": "old"}, on)
    manifest["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return manifest


def test_the_verdict_leads_and_what_falls_short_comes_next(place):
    result = place(pod("small"), workload(cpu="2500m", replicas=3), flags=["-n", "default"])
    lines = words(result)
    assert result.exit_code == 1
    assert lines[:3] == [
        "Does not fit: 1 of 4 pods would not run, in 1 of 2 workloads.",
        "",
        "WORKLOAD RUNNING NOTE",
    ]
    assert lines[3].startswith("Deployment/default/web 2 of 3 0/2 nodes are available: 2 Insuff")
    assert lines[3].count("wants 2.5 CPUs, 1.5 free on b") == 1
    assert lines[4] == "Pod/default/small 1 of 1"
    assert lines[-3:] == [
        "default/web-2 - - wants 2.5 CPUs, 1.5 free on b, the nearest miss",
        "",
        "3 of 4 pods fit on 2 node(s).",
    ]


@pytest.mark.parametrize("flag", ["-n", "--namespace"])
def test_a_namespace_for_manifests_that_name_none(place, flag):
    result = place(workload(replicas=2), flags=[flag, "shop"])
    assert result.exit_code == 0
    assert words(result)[0] == "Fits: 2 pods of 1 workload would run."
    assert "Deployment/shop/web 2 of 2" in words(result)


def test_many_pods_are_summed_up_unless_wide(place):
    many = workload(cpu="50m", replicas=200)
    brief, wide = words(place(many)), words(place(many, flags=["-o", "wide"]))
    assert brief[-5:] == [
        "PODS NODES FIRST NOTE",
        "40 - default/web-160 wants 0.05 CPUs, 0 free on a, the nearest miss",
        "160 2 default/web-0",
        "",
        "160 of 200 pods fit on 2 node(s). -o wide lists each.",
    ]
    assert sum(line.startswith("default/web-") for line in wide) == 200


def test_the_one_workload_that_fails_is_not_lost_among_many(place):
    lines = words(place(*(pod(f"p{n}", "1m") for n in range(120)), pod("large", "9")))
    assert lines[3].startswith("Pod/default/large 0 of 1")
    assert "... and 21 more, which -o wide lists" in lines


@pytest.mark.parametrize("flag", ["--remove-node", "--fail-node"])
@pytest.mark.parametrize("entry", ["a", "pool=old", "pool in (old,older)", "labelSelector:pool"])
def test_nodes_by_name_or_selector_need_no_manifest(place, flag, entry):
    def ask(cpu):
        cluster = [*TWO, replica("old-x", "a", cpu), pod("stays", "1", on="b")]
        return place(flags=[flag, entry, "-o", "json"], cluster=cluster)

    assert [row["node"] for row in json.loads(ask("3").stdout)["placements"]] == ["b"]
    assert (ask("3").exit_code, ask("3001m").exit_code) == (0, 1)


def test_a_drain_that_a_budget_blocks_does_not_fit_though_there_is_room(place):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "old"}}}
    budget = {"kind": "PodDisruptionBudget", "metadata": {"name": "keep"}, "spec": spec}
    result = place(flags=["--remove-node", "a"], cluster=[*TWO, replica("old-x", "a"), budget])
    assert (result.exit_code, result.stdout.startswith("Does not fit")) == (1, True)
    assert "keep" in words(result)[3]


def test_an_unknown_kind_with_pods_is_no_plain_yes(place):
    farm = workload("RenderFarm", name="frames") | {"apiVersion": "example.com/v1"}
    result = place(pod(), farm)
    verdict = "Not known to fit: the pods of RenderFarm/default/frames cannot be counted."
    assert (result.exit_code, words(result)[0]) == (1, verdict)
    assert "RenderFarm" in result.stderr


@pytest.mark.parametrize(
    ("manifest", "line_has", "expected"),
    [
        (pod(cpu="2", limits={"cpu": "1"}), "cpu: '2'", "must be less than or equal to cpu limit"),
        (pod(containers=[]), "containers:", "spec.containers: Required value"),
    ],
)
def test_what_the_api_server_refuses_is_bad_input(place, manifest, line_has, expected):
    text = "---\n".join(map(as_yaml, (pod("fine"), manifest)))
    line = max(n for n, each in enumerate(text.splitlines(), 1) if line_has in each)
    result = place(pod("fine"), manifest, flags=["-o", "json"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"<stdin>:{line}: ")
    assert expected in result.stderr


def test_what_a_quota_refuses_is_good_input(place):
    quota = {"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "1"}}}
    result = place(workload(replicas=2), cluster=[*TWO, quota])
    assert (result.exit_code, "exceeded quota: q" in words(result)[3]) == (1, True)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "give manifests with -f FILE, or nodes"),
        (["--fail-node", "z"], '--fail-node: there is no node "z"'),
        (["--remove-node", "pool=("], '--remove-node: "pool=(" is not a label selector'),
        (["--remove-node", "pool=typo"], "--remove-node: "),
        (["-f", ROOT / "examples/shop.yaml", "-n", "Not_One"], '--namespace: "Not_One" is not'),
        (["--remove-node", "a", "--profile", "typo"], "--profile: "),
        (["-f", ""], "-f: is empty"),
    ],
)
def test_a_bad_flag_is_named(place, flags, expected):
    result = place(flags=flags)
    assert (result.exit_code, result.stderr.startswith(expected)) == (2, True), result.stderr


@pytest.mark.parametrize("flag", ["-f", "--add-nodes"])
@pytest.mark.parametrize("text", ["", "---\n# Source: chart\n"])
def test_an_empty_file_is_not_passed_over_beside_a_drain(place, tmp_path, flag, text):
    result = place(flags=["--remove-node", "a", flag, file := saved(tmp_path, text)])
    assert (result.exit_code, result.stderr.startswith(f"{file}: is empty")) == (2, True)


def test_a_fault_of_all_the_files_together_names_their_flag(place):
    assert place(pod("x"), pod("x")).stderr.startswith("-f: default/x is there twice")


def test_a_refused_object_is_a_no_though_every_pod_has_a_node(place):
    hard = {"hard": {"persistentvolumeclaims": "0"}}
    quota = {"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": hard}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    result = place(pod(), claim, cluster=[*TWO, quota])
    verdict = "Does not fit: PersistentVolumeClaim/default/data would be blocked."
    assert (result.exit_code, words(result)[0]) == (1, verdict)


def test_a_drain_accounts_for_the_replicas_that_it_leaves_alone(place):
    cluster = [*TWO, replica("old-x", "a"), replica("old-y", "b"), replica("old-z", "b")]
    lines = words(place(flags=["--remove-node", "a"], cluster=cluster))
    assert lines[0] == "Fits: 3 pods of 1 workload would run."
    assert lines[-1] == "1 of 1 pods fit on 1 node(s). 2 other pods would also run."


def test_the_taint_is_named_and_stays_text(place):
    taint = {"key": "team", "value": "[red]\x1b[2J", "effect": "NoSchedule"}
    result = place(pod(), cluster=[node("a") | {"spec": {"taints": [taint]}}])
    assert r"does not tolerate the taint team=[red]\x1b[2J:NoSchedule" in words(result)[3]
    assert "\x1b" not in result.output


@pytest.fixture
def chart(tmp_path):
    (folder := tmp_path / "chart").mkdir()
    (folder / "a.yaml").write_text(as_yaml(pod("x", "3")))
    (folder / "b.json").write_text(json.dumps(workload(cpu="3", replicas=2)))
    (folder / "c.yml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")
    (folder / "README.md").write_text("Not a manifest.")
    return folder


@pytest.mark.parametrize("names", [["a.yaml", "b.json", "c.yml"], ["."]])
def test_several_files_are_placed_together(place, chart, names):
    result = place(flags=[word for name in names for word in ("-f", chart / name)])
    assert result.exit_code == 1
    assert words(result)[0].startswith("Does not fit: 1 of 3 pods")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (as_yaml(pod("y", "2", limits={"cpu": "1"})), "must be less than or equal to cpu limit"),
        ("pods: []", "may hold a whole request only if it is the only one"),
    ],
)
def test_the_bad_file_among_several_is_named(place, chart, text, expected):
    (bad := chart / "bad.yaml").write_text(text)
    result = place(flags=["-f", chart])
    assert (result.exit_code, result.stderr.startswith(f"{bad}:")) == (2, True)
    assert expected in result.stderr


def test_a_folder_without_pods_is_bad_input(place, chart):
    for name in ("a.yaml", "b.json"):
        (chart / name).unlink()
    (chart / "d.yaml").touch()
    assert place(flags=["-f", chart]).stderr == "-f: no file holds a pod or workload\n"
    for name in ("c.yml", "d.yaml"):
        (chart / name).unlink()
    assert place(flags=["-f", chart]).stderr == f"{chart}: holds no .yaml, .yml or .json file\n"


def test_explain_gives_the_amounts(tmp_path):
    flags = "--cluster", saved(tmp_path, [node("a"), node("b", "2")])
    result = moorage("explain", "-f", saved(tmp_path, workload(cpu="6")), "-n", "shop", *flags)
    assert result.stdout.startswith("shop/web-0 under")
    assert "2 NodeResourcesFit Insufficient cpu a, b a: wants 6 CPUs, 4 free" in words(result)


def test_explain_lists_the_devices():
    files = ROOT / "examples" / "devices"
    result = moorage("explain", "--cluster", files / "cluster.yaml", "-f", files / "training.yaml")
    at = words(result).index("CLAIM REQUEST DRIVER POOL DEVICE")
    assert [line.split()[1:] for line in words(result)[at + 1 : at + 3]] == [
        ["gpus", "gpu.example.com", "large", name] for name in ("gpu-0", "gpu-2")
    ]
