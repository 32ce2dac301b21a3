"""Which features of devices a pod's decision involves, for the report."""

from tests.differential.generate.devices.claims import options_of
from tests.differential.generate.devices.hardware import BACKED, DRIVER_OF

_OF_OPTIONS = ("selectors", "adminAccess", "tolerations", "capacity")
_OF_SLICES = ("nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection", "sharedCounters")


def features_of(pod, objects):
    """Return those of its claims, and those of the slices of the drivers that it asks for."""
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    found, classes = set(), set()
    for entry in pod["spec"].get("resourceClaims", ()):
        if template := named.get(("ResourceClaimTemplate", entry.get("resourceClaimTemplateName"))):
            found.add("claim: from a template")
        claim = template["spec"] if template else named.get(("ResourceClaim", _name(entry)))
        if claim and (status := claim.get("status")):
            found.add(f"claim: allocated{' and shared' * bool(status.get('reservedFor'))}")
        elif claim:
            found.update(_of_spec(claim["spec"]["devices"], classes))
    limits = {name for each in pod["spec"]["containers"] for name in _limits(each)}
    if backed := {name for name, resource in BACKED.items() if resource in limits}:
        found.add("pod: extended resource")
    for driver in {DRIVER_OF.get(name) for name in classes | backed}:
        found.update(_of_driver(driver, objects))
    return found


def _name(entry):
    return entry.get("resourceClaimName")


def _limits(container):
    return container["resources"].get("limits", ())


def _of_spec(devices, classes):
    for constraint in devices.get("constraints", ()):
        yield from (f"claim: {field}" for field in constraint if field != "requests")
    for request in devices.get("requests") or ():
        if "firstAvailable" in request:
            yield "request: firstAvailable"
        for option in options_of(request).values():
            classes.add(option["deviceClassName"])
            yield f"request: {option['allocationMode']}"
            yield from (f"request: {field}" for field in _OF_OPTIONS if option.get(field))


def _of_driver(driver, objects):
    pools = {}
    for each in objects:
        spec = each.get("spec", {})
        if spec.get("deviceSelector", {}).get("driver", "") == driver:
            yield "device: taint rule"
        if each["kind"] == "ResourceSlice" and spec["driver"] == driver:
            pools.setdefault(spec["pool"]["name"], []).append(spec["pool"])
            yield from (f"slice: {field}" for field in _OF_SLICES if spec.get(field))
            for device in spec["devices"]:
                fields = ("taints", "allowMultipleAllocations")
                yield from (f"device: {field}" for field in fields if device.get(field))
                policy = device["capacity"].get("bandwidth", {}).get("requestPolicy", ())
                yield from (f"device: {field}" for field in policy if field != "default")
    for listed in pools.values():
        newest = max(listed, key=lambda pool: pool["generation"])
        current = [pool for pool in listed if pool["generation"] == newest["generation"]]
        if len(current) < len(listed):
            yield "pool: older generation"
        if len(current) != newest["resourceSliceCount"]:
            yield "pool: incomplete"
