"""Pools of devices, as ResourceSlices."""

from tests.differential.generate.devices import hardware
from tests.differential.generate.dice import manifest
from tests.differential.generate.labels import NODE_LABELS, expression


def local_pool(dice, kind, node, gates):
    """Return the slices of one driver on one node."""
    count = dice.randint(1, 6 if kind in ("gpu", "part") and not gates.capacity else 3)
    return _pool(dice, kind, node, count, gates, lambda: {"nodeName": node})


def network_pool(dice, kind, name, nodes, gates):
    """Return the slices of a pool that several nodes can reach."""
    is_per_device = gates.alpha and dice.chance(0.4)

    def reach():
        return {"perDeviceNodeSelection": True} if is_per_device else _reach(dice, nodes)

    slices = _pool(dice, kind, name, dice.randint(1, 4), gates, reach)
    for each in slices if is_per_device else ():
        for device in each["spec"]["devices"]:
            device |= _reach(dice, nodes)
    return slices


def with_duplicate(resource_slice):
    """Return one more slice of the same pool, which names the same devices."""
    name = f"{resource_slice['metadata']['name']}-again"
    return manifest("ResourceSlice", name, spec=resource_slice["spec"])


def _pool(dice, kind, name, count, gates, reach):
    def sliced(part, generation, slices, names):
        pool = {"name": name, "generation": generation, "resourceSliceCount": slices}
        listed = hardware.devices(dice, kind, names, gates)
        spec = {"driver": hardware.DRIVERS[kind], "pool": pool, "devices": listed, **reach()}
        if kind == "part":
            spec["sharedCounters"] = hardware.counter_sets(dice)
            for device in listed:
                uses = hardware.consumption(dice, spec["sharedCounters"])
                device |= dice.maybe(0.9, consumesCounters=uses)
        return manifest("ResourceSlice", f"{name}-{kind}-{part}", spec=spec)

    names, generation = [f"{kind}-{n}" for n in range(count)], dice.randint(1, 3)
    # 1.34 keeps counters by slice, and later versions by pool.
    cut = dice.randrange(count) if kind != "part" and dice.chance(0.3) else 0
    parts = [each for each in (names[:cut], names[cut:]) if each]
    if gates.capacity:  # 1.34.3 checks the room of a slice's first device, whichever it takes.
        parts = [[each] for each in names]
    promised = len(parts) + dice.chance(0.02)
    slices = [sliced(at, generation, promised, each) for at, each in enumerate(parts)]
    if dice.chance(0.12):
        slices.append(sliced("old", generation - 1, 1, [f"{kind}-{n}" for n in range(4)]))
    return slices


def _reach(dice, nodes):
    by_name = {"key": "metadata.name", "operator": dice.one("In", "NotIn")}
    by_labels = {"matchExpressions": [expression(dice, NODE_LABELS) for _ in dice.one("a", "ab")]}
    term = dice.one(*[by_labels] * 4, {"matchFields": [by_name | {"values": [dice.choice(nodes)]}]})
    selected = {"nodeSelector": {"nodeSelectorTerms": [term]}}
    return dice.one(*[selected] * 4, {"allNodes": True}, {"nodeName": dice.choice(nodes)})
