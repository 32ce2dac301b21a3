"""What `convert` and `scheduler-config` write or pass, given to the real kube-scheduler."""

import base64
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from moorage.config.compatibility import missing_steps
from moorage.config.points import POINTS
from moorage.config.versions import V1_POINTS
from moorage.kube.features import OLDEST
from tests.config.test_compatibility import ATTACHED, NOT_LOADED, OWN, SYNTAX, checked
from tests.config.test_convert import EXACT, INEXACT
from tests.config.test_old_configs import SAMPLES, version
from tests.harness.moorage import saved
from tests.harness.programs import KUBERNETES, kube_program, wait_for
from tests.support import configured, enabled, moorage, node, pod, recorded

CASES = recorded("config") + recorded("policy")
DOCUMENTS = {case["name"]: case["config"] for case in CASES} | SAMPLES | EXACT | INEXACT
DOCUMENTS["default v1beta3"] = version("v1beta3")
WITHOUT_SUCCESSOR = re.compile("NodePreferAvoidPods|serviceAffinity|serviceAntiAffinity")


def refusals(plane, texts):
    """Return what kube-scheduler says of each text that it does not load, by name.

    With --write-config-to it validates the file, builds its extenders and plugins, and exits.
    """

    def refusal(text):
        file = saved(plane.dir, text, ".yaml")
        flags = [f"--config={file}", f"--write-config-to={file}.out", f"--master={plane.url}"]
        command = [kube_program("kube-scheduler"), *flags, "--secure-port=0"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return result.stderr if result.returncode else None

    distinct = list(set(texts.values()))
    with ThreadPoolExecutor(2) as pool:
        said = dict(zip(distinct, pool.map(refusal, distinct), strict=True))
    return {name: said[text] for name, text in texts.items() if said[text] is not None}


def outcomes(plane, count):
    """Wait for every pod's first attempt, and return its node or else its condition's reason."""

    def outcome(item):
        conditions = item["status"].get("conditions") or [{}]
        return item["spec"].get("nodeName") or conditions[0].get("reason")

    def settled():
        found = {item["metadata"]["name"]: outcome(item) for item in plane.pods()}
        return len(found) == count and all(found.values()) and found

    return wait_for(settled, "attempt at every pod", every=0.3)


@pytest.fixture(scope="module")
def conversions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("convert")
    results = {n: moorage("convert", "--merge", saved(folder, d)) for n, d in DOCUMENTS.items()}
    failed = {name for name, result in results.items() if result.exit_code}
    assert failed <= {case["name"] for case in CASES if "error" in case}
    return {name: result for name, result in results.items() if name not in failed}


def test_a_converted_file_loads_unless_it_named_a_plugin_with_no_successor(plane, conversions):
    refused = refusals(plane, {name: result.stdout for name, result in conversions.items()})
    warned = {name for name, result in conversions.items() if "will not run" in result.stderr}
    assert refused.keys() == warned
    for name, said in refused.items():
        assert WITHOUT_SUCCESSOR.search(json.dumps(DOCUMENTS[name])), name
        assert re.search(r'(NodePreferAvoidPods|ServiceAffinity)\\" does not exist', said), said


def test_every_converted_profile_schedules(plane, conversions, tmp_path):
    """One kube-scheduler runs them all, and each binds its pod to a node that Moorage takes."""
    profiles = {}
    for result in conversions.values():
        if "will not run" not in result.stderr:
            for profile in yaml.safe_load(result.stdout).get("profiles") or [{}]:
                profile.setdefault("plugins", {})["queueSort"] = enabled("PrioritySort")
                profiles[json.dumps(profile | {"schedulerName": None})] = profile
    named = [each | {"schedulerName": f"p{i}"} for i, each in enumerate(profiles.values())]
    nodes = [node("a"), node("b"), node("c", labels={"ssd": "", "site": "x"})]
    pods = [pod(p["schedulerName"], "1m", schedulerName=p["schedulerName"]) for p in named]
    plane.create_all(nodes)
    plane.start_scheduler({"profiles": named})
    plane.create_all(pods)
    theirs = outcomes(plane, len(pods))

    def as_list(items):
        return saved(tmp_path, {"apiVersion": "v1", "kind": "List", "items": items})

    config = saved(tmp_path, version("v1") | {"profiles": named})
    flags = ["--config", config, "--cluster", as_list(nodes), "-f", as_list(pods), "-o", "json"]
    ours = json.loads(moorage("place", *flags).stdout)["placements"]
    fits = {row["pod"].removeprefix("default/"): bool(row["node"]) for row in ours}
    assert set(theirs.values()) <= {"a", "b", "c", "Unschedulable"}
    assert {name: outcome != "Unschedulable" for name, outcome in theirs.items()} == fits
    assert sum(fits.values()) > 0.8 * len(named) > 50


@pytest.mark.parametrize(
    ("name", "expected"),
    [("default Policy", "big"), ("most", "small"), ("present label", "small")],
)
def test_a_converted_policy_chooses_as_it_says(plane, conversions, name, expected):
    plane.create_all([node("big", "16", "32Gi"), node("small", "2", "4Gi", {"ssd": ""})])
    plane.start_scheduler(yaml.safe_load(conversions[name].stdout))
    # The API server marks a gated pod itself, so only the scheduler's queue shows that it waits.
    plane.create(pod("held", schedulingGates=[{"name": "example.com/approval"}]))
    plane.create(pod("web", "1", limits={"memory": "2Gi"}))
    assert outcomes(plane, 2) == {"held": "SchedulingGated", "web": expected}
    assert plane.scheduler_metric(r'scheduler_pending_pods\{queue="gated"\}') == 1


def test_a_plugin_fails_without_an_earlier_step_exactly_where_moorage_says(plane):
    profiles, expected = [], {}
    for plugin, points in V1_POINTS.items():
        for left_out in {"preFilter", "preScore", "reserve"} & set(points.split()):
            for point in set(points.split()) - {left_out}:
                # All its earlier steps but one, and none of its later ones.
                kept = [p for p in points.split() if POINTS.index(p) < POINTS.index(point)]
                kept = [p for p in kept if p in ("preFilter", "preScore", "reserve")]
                plugins = {p: enabled(plugin) for p in (*kept, point) if p != left_out}
                plugins["multiPoint"] = enabled("PrioritySort", "DefaultBinder", disabled=["*"])
                name = f"{plugin}-{point}-without-{left_out}".lower()
                profiles.append({"schedulerName": name, "plugins": plugins})
    for profile in configured(version("v1") | {"profiles": profiles}).profiles:
        expected[profile.name] = any(missing_steps(profile.points, OLDEST))
    plane.create_all([node("a"), node("b")])
    plane.start_scheduler({"profiles": profiles})
    plane.create_all([pod(name, "1m", schedulerName=name) for name in expected])
    theirs = outcomes(plane, len(expected))
    assert {name: outcome not in ("a", "b") for name, outcome in theirs.items()} == expected


def with_moorage(document):
    """Return the document with Moorage attached, and with whatever else it says."""
    others = document.get("extenders") or []
    binds = any(each.get("bindVerb") for each in others)
    extenders = [*others, OWN | {"bindVerb": None} if binds else OWN]
    return {"percentageOfNodesToScore": 100} | document | {"extenders": extenders}


def test_the_check_passes_only_what_loads_and_refuses_nothing_else_without_cause(plane, tmp_path):
    documents = {name: with_moorage(document) for name, document in DOCUMENTS.items()}
    documents |= {name: ATTACHED | change for name, (change, _) in NOT_LOADED.items()}
    texts = {name: yaml.safe_dump(document) for name, document in documents.items()}
    texts |= {name: text for name, (text, _) in SYNTAX.items()}
    results = {name: checked(tmp_path, text) for name, text in texts.items()}
    passed = {name for name, result in results.items() if result.exit_code == 0}
    # The binary need not repeat a refusal that is on record, nor refuse every old format.
    settled = {c["name"] for c in CASES if "error" in c or c["recorded_with"] != KUBERNETES}
    texts = {name: text for name, text in texts.items() if name in passed or name not in settled}
    refused = refusals(plane, texts)
    assert {name: refused[name] for name in passed & refused.keys()} == {}
    assert NOT_LOADED.keys() <= refused.keys()
    assert len(passed) > 50
    for name in texts.keys() - passed - refused.keys():
        assert re.search("fails every pod|is not 100", results[name].stderr), name


def test_what_scheduler_config_writes_loads_and_passes(plane, tmp_path):
    crt, key = plane.ca_file, plane.ca_file.with_suffix(".key")
    tls = ["--url", "https://127.0.0.1:8888", "--ca-file", crt]
    variants = {
        "plain": [],
        "second": ["--scheduler-name", "moorage", "--scheduler-name", "y", "--weight", 2**31 - 1],
        "kubeconfig": ["--kubeconfig", plane.kubeconfig],
        "tls": tls,
        "mutual": [*tls, "--cert-file", crt, "--key-file", key],
    }
    texts = {name: moorage("scheduler-config", *flags).stdout for name, flags in variants.items()}
    files = {"caData": crt, "certData": crt, "keyData": key}
    inline = {field: base64.b64encode(file.read_bytes()).decode() for field, file in files.items()}
    extender = OWN | {"urlPrefix": tls[1], "tlsConfig": inline}
    texts["inline"] = yaml.safe_dump(ATTACHED | {"extenders": [extender]})
    assert refusals(plane, texts) == {}
    assert [checked(tmp_path, text).stderr for text in texts.values()] == [""] * len(texts)
