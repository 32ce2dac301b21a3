"""What ResourceClaims ask for, and what allocated ones hold."""

import uuid

from tests.differential.generate.devices.hardware import (
    DRIVER_OF,
    DRIVERS,
    SERIAL,
    has_counters,
    toleration,
)
from tests.differential.generate.devices.selectors import PCIE, selectors

_CLASSES = ("gpu",) * 8 + ("nic", "nic", "fabric", "fabric", "fabric", "picky", "picky", "any")


def claim_spec(dice, gates):
    classes = _CLASSES + ("nic",) * 24 * gates.capacity + ("part",) * 10 * has_counters(gates)
    usual = dice.choice(classes)

    def asked():
        return _asked(dice, usual if dice.chance(0.6) else dice.choice(classes), gates)

    requests = []
    for number in range(dice.one(1, 1, 2, 3 if gates.capacity else 1, 2, 3) * dice.chance(0.99)):
        if dice.chance(0.22):
            options = [{"name": f"o{n}", **asked()} for n in range(dice.randint(1, 3))]
            requests.append({"name": f"r{number}", "firstAvailable": options})
        else:
            exactly = asked() | dice.maybe(0.08, adminAccess=True)
            requests.append({"name": f"r{number}", "exactly": exactly})
    count = dice.one(0, 0, 0, 0, 1, 1, 2) if requests else 0
    constraints = filter(None, (_constraint(dice, requests, gates) for _ in range(count)))
    return {"devices": {"requests": requests, "constraints": list(constraints)}}


def options_of(request):
    """Return a request's `exactly`, or its alternatives, by the names that constraints use."""
    if "exactly" in request:
        return {request["name"]: request["exactly"]}
    return {f"{request['name']}/{each['name']}": each for each in request["firstAvailable"]}


def allocated(dice, resource_slice):
    """Return the spec and status of a claim that holds some of a slice's devices."""
    spec, is_admin = resource_slice["spec"], dice.chance(0.12)
    held = dice.some(spec["devices"], 1, 2)
    common = {"request": "r0", "driver": spec["driver"], "pool": spec["pool"]["name"]}
    admin = {"adminAccess": True} if is_admin else {}
    results = [common | admin | {"device": each["name"]} | _share(dice, each) for each in held]
    allocation = {"devices": {"results": results}}
    reach = held[0] if spec.get("perDeviceNodeSelection") else spec
    if node := reach.get("nodeName"):
        field = {"key": "metadata.name", "operator": "In", "values": [node]}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [field]}]}
    elif "nodeSelector" in reach:
        allocation["nodeSelector"] = reach["nodeSelector"]
    users = [
        {"resource": "pods", "name": f"user-{n}", "uid": _uid(dice)}
        for n in range(dice.one(0, 1, 1, 3))
    ]
    exactly = {"deviceClassName": "any", "count": len(held)} | admin
    return {
        "spec": {"devices": {"requests": [{"name": "r0", "exactly": exactly}]}},
        "status": {"allocation": allocation, "reservedFor": users},
    }


def _asked(dice, name, gates):
    asked = {"deviceClassName": name if dice.chance(0.994) else "absent"}
    if gates.capacity:  # 1.34.3 crashes on a request for more devices than a slice has.
        asked["count"] = 1
    elif dice.chance(0.13):
        asked["allocationMode"] = "All"
    elif dice.chance(0.55):
        asked["count"] = dice.one(1, 2, 2, 2, 3) if dice.chance(0.99) else 33
    if dice.chance(0.45):
        asked["selectors"] = selectors(dice, DRIVER_OF[name], gates)
    if gates.alpha:
        asked |= dice.maybe(0.3, tolerations=dice.several(toleration))
    if gates.capacity:
        amounts = dice.maybe(0.15, memory=dice.one("1Gi", "10Gi", "30Gi"))
        amounts |= dice.maybe(
            0.7 if name == "nic" else 0.01,
            bandwidth=dice.one("1", "1G", "1500M", "2500M", "4G", "5G", "5500M", "7G", "20G"),
        )
        asked |= {"capacity": {"requests": amounts}} if amounts else {}
    return asked


def _constraint(dice, requests, gates):
    """It covers no device with counters: 1.34.3 keeps those of a device that it turns down."""
    is_distinct = gates.capacity and dice.chance(0.6)

    def is_safe(option):
        return not (has_counters(gates) and option["deviceClassName"] in ("part", "any"))

    safe = {n: o for each in requests for n, o in options_of(each).items() if is_safe(o)}
    whole = [each["name"] for each in requests if options_of(each).keys() <= safe.keys()]
    if not safe:
        return None
    driver = DRIVER_OF.get(dice.choice(list(safe.values()))["deviceClassName"]) or DRIVERS["gpu"]
    own = dice.one("numa", "numa", "model", "healthy", "firmware", "tier", "index")
    attribute = dice.one(f"{PCIE}/root", f"{driver}/{own}")
    # 1.34.3 takes any two devices for distinct, whatever their values.
    constraint = {"distinctAttribute": SERIAL} if is_distinct else {"matchAttribute": attribute}
    if len(whole) < len(requests) or dice.chance(0.4):
        constraint["requests"] = dice.some(sorted({*safe, *whole}), 2, 3)
    return constraint


def _share(dice, device):
    if not device.get("allowMultipleAllocations"):
        return {}
    used = {"bandwidth": dice.one("1G", "4G", "5G"), "memory": dice.one("0", "8Gi"), "cores": "0"}
    return {"shareID": _uid(dice), "consumedCapacity": used}


def _uid(dice):
    return str(uuid.UUID(int=dice.getrandbits(128), version=4))
