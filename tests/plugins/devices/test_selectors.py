"""CEL selectors: what they can say, and what happens when they cannot be evaluated."""

import subprocess
import sys

import pytest

from moorage_plugins.dynamic_resources import cel
from moorage_plugins.dynamic_resources.selectors import verdict
from tests.plugins.devices.objects import (
    DRIVER,
    device,
    device_class,
    gpu_nodes,
    owner,
    template,
    wanting,
)
from tests.support import ROOT, Service

OF = f'device.attributes["{DRIVER}"]'
MEMORY = f'device.capacity["{DRIVER}"].memory'
CARD = device("gpu-0", "40Gi", model="a100", cores=108, ecc=True, **{"pci.example.com/bus": 7})
CARD["attributes"]["firmware"] = {"version": "1.10.0"}


async def explained(expression):
    return await Service([*gpu_nodes(a=[CARD]), template(wanting(1, expression))]).explain(owner())


@pytest.mark.parametrize(
    "expression",
    [
        f'device.driver == "{DRIVER}"',
        f'{OF}.model.startsWith("a1") && {OF}.ecc',
        f"{OF}.cores > 107.5",
        'device.attributes["pci.example.com"].bus == 7',
        f'{MEMORY} == quantity("40960Mi")',
        f'{MEMORY}.sub(quantity("1Gi")).compareTo(quantity("39Gi")) == 0',
        f'{OF}.firmware.isGreaterThan(semver("1.9.0"))',
        f"{OF}.firmware.minor() == 10",
        f'{OF}.?colour.orValue("none") == "none"',
        '!("bus" in device.attributes["other.example.com"])',
        f'cel.bind(gpu, {OF}, gpu.model.find("[0-9]+") == "100")',
        f'{OF}.exists(name, name == "cores")',
        "!device.allowMultipleAllocations",
        '!("other.example.com" in device.attributes) && size(device.attributes) == 2',
        '!has(device.attributes["other." + device.driver].bus)',
        f'{OF}.colour == "red" || !has(device.attributes["other.example.com"].bus)',
        f'{OF}.model.substring(1, 4) == "100" && {OF}.model.substring(4) == ""',
        f'{OF}.model.indexOf("0") == 2 && {OF}.model.lastIndexOf("0") == 3',
        f"[1, 108, 108].indexOf(int({OF}.cores)) == 1 && [1, 2, 2].lastIndexOf(2) == 2",
        f'sign({MEMORY}.sub(quantity("1Ti"))) == -1',
        f"!format.dns1123Label().validate({OF}.model).hasValue()",
        'format.named("labelValue").value().validate("a b").hasValue()',
        '!format.named("colour").hasValue()',
        'ip("10.0.0.7").isGlobalUnicast() && !ip.isCanonical("FD00::1")',
        'string(cidr("10.1.2.3/16").masked().ip()) == "10.1.0.0"',
        'cidr("10.0.0.0/8").containsCIDR("10.1.0.0/16")',
        'url("https://example.com/a b?n=1").getEscapedPath() == "/a%20b"',
        'url("/x?n=1&n=2").getQuery()["n"] == ["1", "2"]',
        '".indexOf(".size() == 9 && r"(\\d".size() == 3 && "a".indexOf(")") == -1',
    ],
)
async def test_an_expression_selects_and_its_opposite_does_not(expression):
    assert (await explained(expression))["node"] == "a"
    [refusal] = (await explained(f"!({expression})"))["rejected"]
    assert refusal["reasons"] == ["cannot allocate all claims"]
    assert refusal["detail"].endswith("finds 0 free that pass its selectors")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f'{OF}.colour == "red"', "CEL runtime error: no such key: colour"),
        ('device.attributes["other.example.com"].bus == 7', "no such key: bus"),
        (f'{OF}.model.substring(2, 5) == ""', "invalid substring range"),
        (f"{OF}.cores", "not bool"),
        (f'{MEMORY} > quantity("1Gi")', "overload"),
        (f'{MEMORY} == quantity("lots")', "lots"),
        ("device.driver ==", "CEL compile error"),
        ("true || " * 2000 + "true", "from 1 to 10240 bytes"),
    ],
    ids=lambda text: text[-24:],
)
async def test_a_selector_that_fails_is_named_and_never_matches(expression, cause):
    answer = await explained(expression)
    [refusal] = answer["rejected"]
    assert answer["node"] is None
    assert "claim template default/gpus: selector #0: " in refusal["reasons"][0]
    assert cause in refusal["reasons"][0]
    assert refusal["detail"].startswith(f"the selector is {expression[:100]}")


async def test_a_fault_on_one_node_fails_the_pod_on_all():
    cluster = gpu_nodes(a=[CARD], b=[device("gpu-0")])
    classes = [device_class("true", f'{OF}.model == "a100"')]
    answer = await Service([*cluster[1:], *classes, template()]).explain(owner())
    assert (answer["node"], len(answer["rejected"])) == (None, 2)
    assert "class gpu: selector #1: CEL runtime error: no such key: model" in answer["message"]


async def test_devices_that_differ_only_in_what_is_not_read_are_evaluated_once(monkeypatch):
    calls, evaluate = [], cel.evaluate
    monkeypatch.setattr(cel, "evaluate", lambda *given: calls.append(given) or evaluate(*given))
    verdict.cache_clear()
    nodes = {
        f"n{n}": [device(f"gpu-{d}", uuid=f"{n}-{d}", tier=n % 2) for d in range(8)]
        for n in range(20)
    }
    service = Service([*gpu_nodes(**nodes), template(wanting(2, f"{OF}.tier == 1"))])
    assert len(await service.feasible(owner())) == 10
    assert len(calls) == 2


def test_cel_is_not_imported_until_a_selector_is_met():
    script = """
import asyncio, sys
from tests.plugins.devices.objects import *
from tests.support import Service
for asked in (wanting(1), wanting(1, "true")):
    assert asyncio.run(Service([*gpu_nodes(a=1), template(asked)]).feasible(owner()))
    print("cel_expr_python" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert result.stdout.split() == [b"False", b"True"], result.stderr
