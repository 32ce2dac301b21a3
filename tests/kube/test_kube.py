"""Quantities, defaults and documents."""

import json
import random

import pytest

from moorage.documents.faults import InvalidInput
from moorage.documents.source import Source
from moorage.kube import siblings
from moorage.kube.pod import HostPort, Pod
from moorage.kube.quantity import milli
from tests.support import parsed, pod


@pytest.mark.parametrize(
    ("quantity", "thousandths"),
    [
        ("500m", 500),
        (0.5, 500),
        (".1", 100),
        ("12k", 12_000_000),
        ("1.5Gi", 1536 * 2**20 * 1000),
        ("1e9", 10**12),
        (1e21 / 1e3, 10**21),
        ("1E", 10**21),
        ("1n", 1),
        ("1e-999999999", 1),
    ],
)
def test_quantity(quantity, thousandths):
    assert milli(quantity) == thousandths


@pytest.mark.parametrize(
    ("quantity", "remedy"),
    [
        ("2GB", "write 2G or 2Gi"),
        ("2K", "write 2k or 2Ki"),
        ("2 Gi", "write 2Gi, without the space"),
        ("0,5", "such as 500m"),
        ("-1", "must not be negative"),
        ("1e999999999", "too large"),
        (True, "not true"),
    ],
)
def test_bad_quantity(quantity, remedy):
    with pytest.raises(ValueError, match=remedy):
        milli(quantity)


def test_a_typed_pod_gets_the_api_servers_defaults():
    manifest = pod(cpu="1", limits={"cpu": "2", "memory": "1Ki"}, hostNetwork=True)
    manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
    parsed = Pod.parse(manifest)
    assert parsed.requests == {"cpu": 1000, "memory": 1024}
    assert parsed.host_ports == (HostPort("TCP", 80, "0.0.0.0"),)


def test_a_pod_being_shrunk_takes_what_it_still_has():
    reported = {"name": "main", "resources": {"requests": {"cpu": "3"}}}
    parsed = Pod.parse(pod(cpu="1") | {"status": {"containerStatuses": [reported]}})
    assert parsed.requests["cpu"] == Pod.parse(parsed.compacted().manifest).requests["cpu"] == 3000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: *x", "line 2: the alias"),
        ("a:\n\tb: 1", "line 2: not valid YAML: this line has a tab"),
        ("a: {{ .Values.x }}", "unrendered template"),
        ('{"a": 1}\n{"b": }', "line 2: not valid JSON at column 7"),
    ],
)
def test_bad_text_names_its_line(text, message):
    with pytest.raises(InvalidInput, match=message):
        Source(text.encode())


@pytest.mark.parametrize("filler", [0, 2000, 40_000])
def test_replicas_are_kept_as_differences_and_read_back_whole(filler):
    rng = random.Random(filler)
    note, replicas = rng.randbytes(filler // 2).hex(), []
    for number in range(3):
        manifest = pod(f"web-{number}", f"{number + 1}00m", on=f"node-{number}")
        manifest["metadata"] |= {"generateName": f"web{filler}-", "annotations": {"note": note}}
        kept = parsed(manifest)
        assert kept.manifest == json.loads(kept.as_json()) == manifest
        assert kept.on("other").spec == manifest["spec"] | {"nodeName": "other"}
        replicas.append(kept)
    assert (len(kept._manifest) < len(kept.as_json()) / 10) == (filler == 2000)
    del kept, replicas
    assert ("default", f"web{filler}-") not in siblings._bases
