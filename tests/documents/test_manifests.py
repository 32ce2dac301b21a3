"""Manifests as kubectl reads them, as they are pasted, and as large dumps."""

import json
import random
import tracemalloc

import pytest

from moorage.documents.faults import Fault, InvalidInput, printable
from moorage.documents.source import Source
from moorage.documents.yaml_text import as_yaml
from moorage.kube import kinds
from moorage.kube.kinds import BUILT_IN
from moorage.kube.node import Node
from moorage.placement.requests import read_placements
from moorage.stores.files import read_cluster
from tests.documents.yaml_cases import VALUES
from tests.support import node, pod, pods_made

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    app: web
spec:
  nodeSelector:
    pool: general
  containers:
    - name: main
      image: app
      resources:
        requests:
          cpu: 3
"""
REPEATED = POD + "          cpu: 5\n"
MERGED_LATE = POD + "          <<: {cpu: 6}\n"
NULLS = POD.replace("app: web", "app:") + "          memory:\n        limits: {memory: 1Ki}\n"


def read(text, file="pods.yaml"):
    return read_placements(Source(text.encode(), file), BUILT_IN)


def pods_in(text):
    return [each for each, _ in pods_made(read(text))]


def refusal(text, file="pods.yaml"):
    with pytest.raises(InvalidInput) as raised:
        read(text, file)
    return str(raised.value)


@pytest.mark.parametrize(("text", "value"), VALUES)
def test_yaml_reads_as_kubectl_reads_it(text, value):
    assert Source(f"key: {text}".encode()).documents == [{"key": value}]


@pytest.mark.parametrize(
    ("text", "cpu", "words"), [(REPEATED, 5000, "appears twice"), (MERGED_LATE, 6000, "overridden")]
)
def test_the_later_value_counts_and_a_warning_says_so(text, cpu, words):
    assert pods_in(text)[0].requests == {"cpu": cpu}
    (warning,) = read(text).warnings
    assert warning.startswith("pods.yaml:16: spec.containers[0].resources.requests.cpu: ")
    assert words in warning


def test_a_null_label_is_empty_and_a_null_request_falls_to_its_limit():
    (one,) = pods_in(NULLS)
    assert (one.labels, one.requests) == ({"app": ""}, {"cpu": 3000, "memory": 1024})


def test_a_whole_number_may_have_a_decimal_point():
    assert pods_in(json.dumps(pod(priority=3.0)))[0].priority == 3
    assert "must be an integer, not 3.5" in refusal(json.dumps(pod(priority=3.5)))


def test_a_comment_in_json_is_named():
    text = f"// exported\n{json.dumps(pod(), indent=1)}"
    assert refusal(text).startswith("pods.yaml:1: not valid YAML: // begins no comment")


def test_nulls_are_mended_in_other_kinds_too():
    assert Node.parse(node("a", memory=None)).allocatable == {"cpu": 4000, "pods": 110}
    wanted = {"key": "a", "operator": "In", "values": [None]}
    spec = {"selector": {"matchLabels": {"b": None}, "matchExpressions": [wanted]}}
    kept = kinds.DISRUPTION_BUDGET.parse({"metadata": {"name": "x"}, "spec": spec})
    assert kept["spec"]["selector"] == {
        "matchLabels": {"b": ""},
        "matchExpressions": [wanted | {"values": [""]}],
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (POD + POD, "pods.yaml:18: metadata: appears twice, so an object would be lost; is ---"),
        (as_yaml({"items": [pod("a")]}) + as_yaml({"items": [pod("b")]}), "items: appears twice"),
        (as_yaml([pod("a"), pod("b")]).replace("\n- api", "\n  api"), "is a dash missing"),
        (as_yaml({"pods": [pod("a")]}) + as_yaml({"pods": [pod("b")]}), "pods: appears twice"),
    ],
)
def test_objects_that_run_together_are_refused(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps(pod("a")) + "\n---\n" + POD, id="YAML after JSON"),
        pytest.param(json.dumps([pod("a"), pod("web")])[:-1] + ",]\n# end", id="loose JSON"),
        pytest.param(f"\ufeff{as_yaml(pod('a'))}---\n\ufeff{POD}", id="joined with their marks"),
        pytest.param(as_yaml({"pods": [pod("a"), pod("web")]}) + "---\n", id="a last ---"),
    ],
)
def test_mixed_and_joined_files(text):
    assert [each.name for each in pods_in(text)] == ["a", "web"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("kind: Pod", "kind:\xa0Pod", 2, "no-break space (U+00A0)"),
        ("kind: Pod", "kind: Pod\u200b", 2, "zero width space"),
        ("  name: web", "  name:\xa0web", 4, "no-break space"),
        ("spec:", "spec:\xa0", 7, "no-break space"),
        ("spec:", "\xa0\nspec:", 7, "no-break space"),
        ("  nodeSelector:", "\xa0\xa0nodeSelector:", 8, "no-break space"),
        ("nodeSelector:", "nodeSelector\uff1a", 8, "fullwidth colon"),
        ("nodeSelector:", "nodeSelect\u043er:", 8, "cyrillic small letter o"),
        ("pool: general", "pool: \u201cgeneral\u201d", 9, "left double quotation mark"),
        ("pool: general", "pool: general\u200e", 9, "left-to-right mark"),
        ("- name", "\u2013 name", 11, "an en dash"),
        ("cpu: 3", "cpu:\xa03", 14, "no-break space"),
        ("cpu: 3", "cpu: 3\u202fm", 15, "narrow no-break space"),
        ("cpu: 3", "cpu: \x1b[1m3", 15, r"control character \x1b"),
    ],
)
def test_a_pasted_character_is_named(old, new, line, words):
    message = refusal(POD.replace(old, new))
    assert message.startswith(f"pods.yaml:{line}: ")
    assert words in message


def test_a_no_break_space_in_place_of_any_space_is_named():
    for at in (at for at, character in enumerate(POD) if character == " "):
        assert "U+00A0" in refusal(f"{POD[:at]}\xa0{POD[at + 1 :]}")
    assert "no-break space" in refusal(json.dumps(pod()).replace(" ", "\xa0", 1), file=None)


def test_free_text_may_have_any_character():
    note = "\u201cvoil\xe0\u201d\xa0\u2014 ok"
    text = POD.replace("  labels:", f"  annotations:\n    note: {note}\n  labels:  # {note}")
    (one,) = pods_in(text.replace("app: web", "app: z\xfcrich"))
    assert (one.annotations, one.labels) == ({"note": note}, {"app": "z\xfcrich"})


def test_a_fault_cannot_drive_a_terminal():
    odd = "\x1b[2J\r\n\x9b\u202e\udc80"
    fault = Fault(("spec", odd), f"no {odd}", odd, 3)
    assert all(text.isprintable() for text in (str(fault), fault.field, fault.message))
    assert printable(f"z\xfcrich {odd}") == "z\xfcrich " + r"\x1b[2J\r\n\x9b\u202e\udc80"
    assert r'"\x1b[2J" is not a quantity' in refusal(json.dumps(pod(cpu="\x1b[2J")))


DUMPS = {
    "a JSON List": lambda items: json.dumps({"items": items, "kind": "List"}).encode(),
    "a JSON array": lambda items: json.dumps(items).encode(),
    "JSON after JSON": lambda items: "\n".join(map(json.dumps, items)).encode(),
    "UTF-16": lambda items: json.dumps({"items": items}).encode("utf-16"),
    "a YAML List": lambda items: "".join(
        ["items:\n", *(f"- {json.dumps(each)}\n" for each in items), "kind: List\n"]
    ).encode(),
    "YAML documents": lambda items: "".join(f"---\n{json.dumps(e)}\n" for e in items).encode(),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Read a cluster file as if it were a large one."""
    for module in ("source", "packed"):
        monkeypatch.setattr(f"moorage.documents.{module}.WORTH_PACKING", 20_000)

    def load(data, form=list):
        (path := tmp_path / "dump").write_bytes(data)
        return list(read_cluster([path], form(kinds.BUILT_IN)))

    return load


def residents(count):
    rng, pods = random.Random(1), [pod(f"p{i}", f"{i + 1}m", on="a") for i in range(count)]
    for each in pods:
        fields = {f"f:{rng.random():.6}": {".": {}} for _ in range(50)}
        each["metadata"]["managedFields"] = [{"fieldsV1": fields}]
    return pods


@pytest.mark.parametrize("form", DUMPS)
def test_a_large_dump_is_never_in_memory_as_objects(load, form):
    data = DUMPS[form]([node("a"), *residents(50)])
    load(DUMPS[form]([node("a"), pod()]))  # Validators are built on first use.
    tracemalloc.start()
    try:
        first, *pods = load(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (first.name, [each.requests["cpu"] for each in pods]) == ("a", [*range(1, 51)])
    assert peak < 8 * len(data)


@pytest.mark.parametrize("form", ["a JSON List", "a YAML List"])
def test_a_large_dumps_faults_keep_their_place(load, form):
    items = residents(50)
    with pytest.raises(InvalidInput, match="not valid"):
        load(DUMPS[form](items)[:-100])
    items[40]["spec"]["priority"] = "high"
    with pytest.raises(InvalidInput, match=r"dump:\d+: items\[40\].spec.priority: must be an int"):
        load(DUMPS[form](items))


def test_a_large_object_with_items_of_its_own_stays_whole(load):
    claim = {"kind": "PersistentVolumeClaim", "metadata": {"name": "c"}, "spec": {}}
    (kept,) = load(json.dumps(claim | {"items": residents(50)}).encode(), kinds.kept_whole)
    assert kept.manifest["items"] == residents(50)


def test_a_large_typed_list_gives_its_kind_to_the_items_before_it(load):
    items = [{k: v for k, v in each.items() if k != "kind"} for each in residents(50)]
    assert len(load(json.dumps({"items": items, "kind": "PodList"}).encode())) == 50
