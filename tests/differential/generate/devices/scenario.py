"""One seed's devices, the changes that befall them, and the pods that claim them."""

from tests.differential.generate import nodes
from tests.differential.generate.devices import claims, hardware, pools
from tests.differential.generate.dice import Dice, manifest
from tests.differential.generate.labels import NODE_LABELS, NODE_NAMES, pairs

_SLICE, _CLAIM = "ResourceSlice", "ResourceClaim"
_NETWORKS = ("network-0", "network-1", "network-2")
_ADMIN = {"resource.kubernetes.io/admin-access": "true"}


class DeviceScenario:
    def __init__(self, seed, world, gates):
        self.dice, self.world, self._gates = Dice(f"devices {seed} {gates.alpha}"), world, gates
        self.profiles = [{"schedulerName": "default-scheduler", "plugins": {}}]
        self._nodes = NODE_NAMES[: self.dice.randint(4, 8)]
        self._local = {"gpu": 0.85, "nic": 0.75}
        if hardware.has_counters(gates):
            self._local["part"] = 0.75

    def populate(self):
        dice, world = self.dice, self.world
        world.patch(manifest("Namespace", "default"), {"metadata": {"labels": _ADMIN}})
        for name in hardware.DRIVER_OF:
            world.put(hardware.device_class(dice, name, self._gates))
        for name in self._nodes:
            world.put(nodes.node(dice, name, with_images=False))
            for kind, chance in self._local.items():
                if dice.chance(chance):
                    self._publish(pools.local_pool(dice, kind, name, self._gates))
        for name in _NETWORKS:
            self._add_network(name)
        for _ in self._nodes:
            self._allocate()
        self._add_rules()

    def change(self, only_nodes_and_pods):
        dice, world = self.dice, self.world
        for each in world.all(_SLICE):
            if each["metadata"]["name"].endswith("-again"):
                world.delete(each)
        for _ in range(3):
            kind, node = dice.one(*self._local), dice.choice(self._nodes)
            self._publish(pools.local_pool(dice, kind, node, self._gates))
            self._allocate()
        self._add_network(dice.choice(_NETWORKS))
        self._add_rules()
        world.put(hardware.device_class(dice, "picky", self._gates))
        world.put(nodes.node(dice, dice.choice(self._nodes), with_images=False))
        freed, deleted = dice.some(self._held(), 2, 2)
        world.patch(freed, {"status": {"allocation": None, "reservedFor": None}}, "/status")
        world.delete(deleted)
        if dice.chance(0.3):
            world.delete(dice.choice(world.all(_SLICE)))
        if dice.chance(0.04):
            world.put(pools.with_duplicate(dice.choice(world.all(_SLICE))))

    def ask(self):
        """Return a pod. The claims and templates that it names are made now."""
        dice, name = self.dice, f"ask-{self.world.serial()}"
        is_extended = self._gates.alpha and dice.chance(0.18)
        count = dice.one(0, 0, 1) if is_extended else dice.one(1, 1, 1, 2)
        spec = {
            "containers": [_container("main")],
            "resourceClaims": [{"name": f"c{n}", **self._source()} for n in range(count)],
            "schedulerName": "default-scheduler",
            **dice.maybe(0.7, tolerations=[{"operator": "Exists", "key": k} for k in nodes.TAINTS]),
            **dice.maybe(0.08, nodeSelector=pairs(dice, NODE_LABELS)),
        }
        if is_extended:
            spec["containers"] = [self._consumer(f"c{n}") for n in range(dice.one(1, 1, 2))]
            spec |= dice.maybe(0.15, initContainers=[self._consumer("first")])
        return {"apiVersion": "v1"} | manifest("Pod", name, "default", spec=spec)

    def add_claims_of(self, pod):
        """Do what the claim controller would, with an occasional slip. Return the pod's status."""
        dice, metadata, statuses = self.dice, pod["metadata"], []
        templates = {t["metadata"]["name"]: t for t in self.world.all("ResourceClaimTemplate")}
        for entry in filter(is_templated, pod["spec"]["resourceClaims"]):
            name = f"{metadata['name']}-{entry['name']}"
            owner = {"apiVersion": "v1", "kind": "Pod", "controller": True}
            owner |= {"name": metadata["name"], "uid": metadata["uid"]}
            owners = dice.maybe(0.97, ownerReferences=[owner])
            spec = templates[entry["resourceClaimTemplateName"]]["spec"]["spec"]
            self.world.put(manifest(_CLAIM, name, "default", owners, spec=spec))
            statuses.append({"name": entry["name"]} | dice.maybe(0.97, resourceClaimName=name))
        return {"resourceClaimStatuses": statuses}

    def _source(self):
        dice, world, name = self.dice, self.world, f"claim-{self.world.serial()}"
        if dice.chance(0.1):
            return {"resourceClaimName": dice.choice(self._held())["metadata"]["name"]}
        spec = claims.claim_spec(dice, self._gates)
        if dice.chance(0.12):
            world.put(manifest("ResourceClaimTemplate", name, "default", spec={"spec": spec}))
            return {"resourceClaimTemplateName": name}
        if dice.chance(0.005):
            kept = {"finalizers": ["example.com/keep"]}
            world.terminate(world.put(manifest(_CLAIM, name, "default", kept, spec=spec)))
        elif dice.chance(0.995):
            world.put(manifest(_CLAIM, name, "default", spec=spec))
        return {"resourceClaimName": name}

    def _consumer(self, name):
        resources = self.dice.some(hardware.BACKED.values(), 1, self.dice.one(1, 1, 2))
        amounts = "1" if self._gates.capacity else "112"
        return _container(name, **{each: self.dice.choice(amounts) for each in resources})

    def _publish(self, slices):
        """Replace a pool's slices."""
        for each in self.world.all(_SLICE):
            if _pool_of(each) == _pool_of(slices[0]):
                self.world.delete(each)
        for each in slices:
            self.world.put(each)

    def _add_network(self, name):
        kind = self.dice.one(*["fabric"] * 6, "gpu", *self._local)
        self._publish(pools.network_pool(self.dice, kind, name, self._nodes, self._gates))

    def _add_rules(self):
        for _ in range(2 * self._gates.alpha):
            name = f"rule-{self.dice.randrange(4)}"
            self.world.put(hardware.taint_rule(self.dice, name, self._nodes + _NETWORKS))

    def _allocate(self):
        parts = claims.allocated(self.dice, self.dice.choice(self.world.all(_SLICE)))
        self.world.put(manifest(_CLAIM, f"held-{self.world.serial()}", "default", **parts))

    def _held(self):
        return [each for each in self.world.all(_CLAIM) if each["status"].get("allocation")]


def is_templated(entry):
    return "resourceClaimTemplateName" in entry


def _container(name, **limits):
    resources = {"requests": {"cpu": "100m"}, "limits": limits}
    return {"name": name, "image": "example.com/app:1", "resources": resources}


def _pool_of(resource_slice):
    return resource_slice["spec"]["driver"], resource_slice["spec"]["pool"]["name"]
