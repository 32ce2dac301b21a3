"""Devices, their classes and their taints."""

from tests.differential.generate.devices.selectors import MODELS, PCIE, VERSIONS, selectors
from tests.differential.generate.dice import manifest
from tests.differential.generate.nodes import DONGLE, GPU

DRIVERS = {name: f"{name}.example.com" for name in ("gpu", "nic", "fabric", "part")}
"""By the name of its plainest class. Only `part` has counters, and only `nic` is shared."""
DRIVER_OF = DRIVERS | {"picky": DRIVERS["gpu"], "any": None}
"""By class."""
BACKED = {"gpu": GPU, "fabric": DONGLE}
SERIAL = f"{PCIE}/serial"
"""An attribute in which no two devices agree."""
TAINT_RULE = {"apiVersion": "resource.k8s.io/v1alpha3"}
TAINTS = {"example.com/hot": ("yes", "very"), "example.com/repair": ("", "soon")}
EFFECTS = ("NoSchedule", "NoExecute")


def has_counters(gates):
    return gates.alpha and not gates.capacity


def device_class(dice, name, gates):
    driver = DRIVER_OF[name]
    tests = [{"cel": {"expression": f'device.driver == "{driver}"'}}] if driver else []
    if name == "picky":
        tests += selectors(dice, driver, gates)
    backs = {"extendedResourceName": BACKED[name]} if gates.alpha and name in BACKED else {}
    return manifest("DeviceClass", name, spec={"selectors": tests, **backs})


def devices(dice, kind, names, gates):
    """Return devices of one driver, which are mostly of one make."""
    make = _make(dice)
    return [
        _device(dice, kind, name, _make(dice) if dice.chance(0.2) else make, gates)
        for name in names
    ]


def counter_sets(dice):
    return [
        {"name": name, "counters": _values(memory=dice.one("40Gi", "80Gi"), slots=dice.one(3, 4))}
        for name in ("card-0", "card-1")[: dice.one(1, 1, 2)]
    ]


def consumption(dice, sets):
    """Return a device's `consumesCounters`."""
    amounts = {"memory": dice.one("10Gi", "20Gi", "20480Mi", "40Gi"), "slots": dice.one(1, 1, 2, 3)}
    return [
        {"counterSet": each["name"], "counters": _values(**dict(dice.some(amounts.items())))}
        for each in dice.some(sets, 1, dice.one(1, 1, 2))
    ]


def taint_rule(dice, name, pools):
    kind = dice.one("gpu", "gpu", "nic", "fabric")
    chosen = {"driver": DRIVERS[kind]} | dice.maybe(0.7, pool=dice.choice(pools))
    chosen |= dice.maybe(0.4 if "pool" in chosen else 0.9, device=f"{kind}-{dice.randrange(3)}")
    if "device" in chosen and dice.chance(0.3):
        del chosen["driver"]
    spec = {"taint": _taint(dice), "deviceSelector": chosen}
    return TAINT_RULE | manifest("DeviceTaintRule", name, spec=spec)


def toleration(dice):
    key = dice.one(*TAINTS)
    rule = dice.one(
        {"operator": "Exists"},
        {"operator": "Exists", "key": key},
        {"operator": "Equal", "key": key, "value": dice.choice(TAINTS[key])},
        {"key": key, "value": dice.choice(TAINTS[key])},
    )
    return rule | dice.maybe(0.4, effect=dice.choice(EFFECTS))


def _make(dice):
    return {
        "model": dice.choice(MODELS),
        "firmware": dice.choice(VERSIONS),
        "memory": dice.one("16Gi", "24G", "40Gi", "40960Mi", "80Gi"),
        "tier": dice.one(None, {"int": 1}, {"int": 2}, {"string": "1"}, {"bool": True}),
    }


def _device(dice, kind, name, make, gates):
    attributes = {
        "model": {"string": make["model"]},
        "firmware": {"version": make["firmware"]},
        "healthy": {"bool": dice.chance(0.8)},
        "index": {"int": int(name.rpartition("-")[2])},
        "address": {"string": dice.one("10.0.0.7", "10.1.2.3", "127.0.0.1", "fd00::1")},
        # A name in the driver's own domain may be written either way.
        dice.one("numa", "numa", f"{DRIVERS[kind]}/numa"): {"int": dice.randrange(2)},
        **dice.maybe(0.9, **{f"{PCIE}/root": {"string": dice.one("pci0", "pci0", "pci1", "pci2")}}),
        **({"tier": make["tier"]} if make["tier"] else {}),
    }
    if gates.capacity:
        attributes |= dice.maybe(0.9, **{SERIAL: {"int": dice.getrandbits(48)}})
    capacity = _values(memory=make["memory"], cores=dice.one("8", "1500m", "1k"))
    device = {"name": name, "attributes": attributes, "capacity": capacity}
    if gates.alpha and kind != "part":  # 1.34.3 keeps the counters of a device that it turns down.
        device |= dice.maybe(0.15, taints=dice.several(_taint))
    if gates.capacity and kind == "nic" and dice.chance(0.8):
        device["allowMultipleAllocations"] = True
        capacity["memory"]["requestPolicy"] = {"default": dice.one("0", "1Gi", "8Gi")}
        capacity["cores"]["requestPolicy"] = {"default": dice.one("0", "500m")}
        capacity["bandwidth"] = {"value": dice.one("8G", "10G", "25G")} | _policy(dice)
    elif kind == "nic":
        capacity |= _values(bandwidth=dice.one("1G", "10G"))
    return device


def _policy(dice):
    span = {"min": dice.one("1G", "2G")} | dice.maybe(0.6, step="1G", max="6G")
    return dice.maybe(
        0.8,
        requestPolicy=dice.one(
            {"default": dice.one("1G", "4G")},
            {"default": dice.one("1G", "5G"), "validValues": ["1G", "2500M", "5G"]},
            {"default": dice.one("2G", "4G"), "validRange": span},
            {"default": "3G", "validRange": {"min": "1G", "step": "2G"}},
        ),
    )


def _taint(dice):
    key = dice.one(*TAINTS)
    return {"key": key, "value": dice.choice(TAINTS[key]), "effect": dice.choice(EFFECTS)}


def _values(**amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}
