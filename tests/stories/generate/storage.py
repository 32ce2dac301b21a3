"""Features of claims, volumes and storage classes."""

from tests.stories.generate.controllers import with_any_policy
from tests.stories.generate.draft import HOSTNAME, pod_spec
from tests.stories.objects import manifest, name_of
from tests.stories.stand_ins import PROVISIONER

_BY_HAND = "kubernetes.io/no-provisioner"


def _storage(draft, name, count, default=False):
    """Return a StorageClass, and `count` local volumes unless it provisions its own."""
    provisioner = draft.rng.choice([_BY_HAND, _BY_HAND, PROVISIONER])
    mode = draft.rng.choice(["WaitForFirstConsumer", "WaitForFirstConsumer", "Immediate"])
    items = [manifest("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)]
    if default:
        items[0]["metadata"]["annotations"] = {
            "storageclass.kubernetes.io/is-default-class": "true"
        }
    for index in range(count if provisioner == _BY_HAND else 0):
        on = {"key": HOSTNAME, "operator": "In", "values": [name_of(draft.rng.choice(draft.nodes))]}
        spec = {
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": f"{10 + index}Gi"},  # Among equals, the choice is by chance.
            "local": {"path": "/mnt/disk"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on]}]}},
        }
        items.append(manifest("PersistentVolume", f"{name}-{index}", spec=spec))
    return items


def _claim_spec(draft, storage_class):
    size = draft.rng.choice(["5Gi", "5Gi", "5Gi", "11Gi"])
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return spec | ({"storageClassName": storage_class} if storage_class else {})


def _mount(item, claim):
    volume = {"name": claim, "persistentVolumeClaim": {"claimName": claim}}
    pod_spec(item).setdefault("volumes", []).append(volume)


def volumes_sent_together(draft):
    item = draft.new(draft.rng.choice(["Pod", "Deployment"]), draft.rng.randint(1, 3)).after
    _mount(item, "files")
    draft.sent += _storage(draft, "sent", draft.rng.randint(1, 2))
    spec = _claim_spec(draft, "sent")
    draft.sent.append(manifest("PersistentVolumeClaim", "files", draft.home, spec=spec))


def claim_templates(draft):
    count = draft.rng.randint(2, 3)
    runs = draft.chance(0.5)
    workload = (draft.resident if runs else draft.new)("StatefulSet", count)
    template = {"metadata": {"name": "data"}, "spec": _claim_spec(draft, "disks")}
    workload.versions[0]["spec"]["volumeClaimTemplates"] = [template]
    with_any_policy(draft, workload)
    if runs:
        workload.applied()["spec"]["replicas"] += draft.rng.randint(0, 2)
    draft.provide(_storage(draft, "disks", count + draft.rng.randint(-1, 2)), workload.versions)


def default_storage_class(draft):
    """A claim names no class. Mostly, one is the default."""
    workload = draft.new(draft.rng.choice(["Deployment", "StatefulSet", "Pod"]), 2, 500)
    item, spec = workload.after, _claim_spec(draft, None)
    if workload.kind == "StatefulSet":
        item["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
    else:
        _mount(item, "scratch")
    draft.provide(_storage(draft, "usual", 2, default=draft.chance(0.85)), [item])
    if workload.kind != "StatefulSet":
        claim = manifest("PersistentVolumeClaim", "scratch", draft.home, spec=spec)
        draft.rng.choice([draft.sent, draft.sent, draft.late]).append(claim)
