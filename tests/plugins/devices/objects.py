"""Short ways to write device classes, slices, claims and the pods that use them."""

from tests.support import node, pod

DRIVER = "gpu.example.com"


def _object(kind, name, spec, **fields):
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
        **fields,
    }


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(*expressions, name="gpu", **spec):
    return _object("DeviceClass", name, {"selectors": selectors(*expressions), **spec})


def device(name, memory=None, more=None, **attributes):
    types = {bool: "bool", int: "int", str: "string"}
    typed = {key: {types[type(value)]: value} for key, value in attributes.items()}
    capacity = {"memory": {"value": memory}} if memory else {}
    return {"name": name, "attributes": typed, "capacity": capacity, **(more or {})}


def resource_slice(pool, devices, slices=1, **spec):
    """`devices` may be a number. Unless `spec` says otherwise, the pool is its node's name."""
    listed = [device(f"gpu-{n}") for n in range(devices)] if isinstance(devices, int) else devices
    reach = {} if spec.keys() & {"allNodes", "nodeSelector"} else {"nodeName": pool}
    about = {"name": pool, "generation": 1, "resourceSliceCount": slices}
    return _object(
        "ResourceSlice", pool, {"driver": DRIVER, "pool": about, "devices": listed, **reach, **spec}
    )


def gpu_nodes(**devices):
    """Return the class, and for each keyword a node with its slice."""
    pairs = ((node(name), resource_slice(name, each)) for name, each in devices.items())
    return [device_class(), *(each for pair in pairs for each in pair)]


def wanting(count=1, *expressions, **more):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": "gpu", "selectors": selectors(*expressions), **amount, **more}


def _devices(asked, constraints):
    """Each of `asked` is from `wanting`, or is a list of alternatives. They are named r0, r1..."""

    def request(each):
        if isinstance(each, dict):
            return {"exactly": each}
        return {"firstAvailable": [one | {"name": f"a{n}"} for n, one in enumerate(each)]}

    requests = [request(each) | {"name": f"r{n}"} for n, each in enumerate(asked or [wanting()])]
    return {"devices": {"requests": requests, "constraints": list(constraints)}}


def template(*asked, name="gpus", constraints=()):
    return _object("ResourceClaimTemplate", name, {"spec": _devices(asked, constraints)})


def resource_claim(*asked, name="shared", constraints=()):
    return _object("ResourceClaim", name, _devices(asked, constraints))


OWN = {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "gpus"}]}
SHARED = {"resourceClaims": [{"name": "gpus", "resourceClaimName": "shared"}]}


def owner(name="pod", **spec):
    """Return a pod with a claim of its own, from the template `gpus`."""
    return pod(name, **OWN, **spec)


def sharer(name="pod", **spec):
    return pod(name, **SHARED, **spec)


def got(row):
    """Return the devices of an explanation or a placement, each as pool/name."""
    return [f"{each['pool']}/{each['device']}" for each in row["devices"]]
