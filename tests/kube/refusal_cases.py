"""Edits to a valid pod or workload, with the words in which the API server refuses each.

An edit maps dotted fields to values. Words of None mean that it is accepted. `tests/e2e` holds
every row to a real kube-apiserver.
"""

# ruff: noqa: E501 - a row to a line reads best.

import copy

from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.validation import pod_refusals, workload_refusals
from tests.support import spread

GPU, PAGES = "example.com/gpu", "hugepages-2Mi"
LABELS = {"app": "web"}
API_VERSIONS = {
    "Pod": "v1", "ReplicationController": "v1", "Job": "batch/v1", "CronJob": "batch/v1",
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
}  # fmt: skip
TEMPLATE_AT = dict.fromkeys(API_VERSIONS, "spec.template.") | {
    "Pod": "",
    "CronJob": "spec.jobTemplate.spec.template.",
}


def valid(kind):
    pod = {"metadata": {"labels": dict(LABELS)}, "spec": {"containers": [container("app")]}}
    manifest = {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": {"name": "web"}}
    if kind == "Pod":
        return manifest | pod | {"metadata": pod["metadata"] | {"name": "web"}}
    if kind in ("Job", "CronJob"):
        pod["spec"]["restartPolicy"] = "Never"
        job = {"template": pod}
        spec = job if kind == "Job" else {"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}
        return manifest | {"spec": spec}
    selector = dict(LABELS) if kind == "ReplicationController" else {"matchLabels": dict(LABELS)}
    return manifest | {"spec": {"selector": selector, "template": pod}}


def edited(manifest, edit, under=""):
    manifest = copy.deepcopy(manifest)
    for field, value in edit.items():
        *steps, last = (under + field).split(".")
        holder = manifest
        for step in steps:
            holder = holder[int(step)] if step.isdigit() else holder.setdefault(step, {})
        if value is None:
            holder.pop(last, None)
        else:
            holder[last] = copy.deepcopy(value)
    return manifest


def refusals(manifest):
    if manifest["kind"] == "Pod":
        return pod_refusals(manifest["metadata"], manifest["spec"])
    return workload_refusals(manifest)


def container(name, **fields):
    return {"name": name, "image": "example.com/app:1", **fields}


def first(**fields):
    return {f"spec.containers.0.{field}": value for field, value in fields.items()}


def amounts(requests=None, limits=None):
    return first(resources={"requests": requests or {}, "limits": limits or {}})


def using(*claims):
    own = first(resources={"claims": [{"name": "gpu"} | each for each in claims]})
    return own | {"spec.resourceClaims": [{"name": "gpu", "resourceClaimName": "one"}]}


def whole_pod(**resources):
    return {"spec.resources": resources}


def two(ports, others, field="containers"):
    edit = {"spec.containers": [container("app", ports=ports)]}
    return edit | {f"spec.{field}": [*edit.get(f"spec.{field}", ()), container("b", ports=others)]}


def on_host(port, **more):
    return {"containerPort": 80, "hostPort": port, **more}


def tolerating(**toleration):
    return {"spec.tolerations": [toleration]}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def node_term(*rule, field="matchExpressions"):
    terms = [{field: [expression(*rule)]}]
    return {f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms": terms}


def preferring(weight, *rule):
    term = {"weight": weight, "preference": {"matchExpressions": [expression(*rule)]}}
    return {f"spec.affinity.nodeAffinity.{PREFERRED}": [term]}


def pod_term(**fields):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": LABELS}} | fields
    return {f"spec.affinity.podAntiAffinity.{REQUIRED}": [term]}


def spreading(*changes):
    return {"spec.topologySpreadConstraints": [spread(LABELS)[0] | each for each in changes]}


def mounts(*entries, volumes=("data",)):
    listed = [{"name": name, "emptyDir": {}} for name in volumes]
    return first(volumeMounts=list(entries)) | {"spec.volumes": listed}


def from_fields(*paths):
    sources = ({"fieldRef": {"fieldPath": each}} for each in paths)
    return first(env=[{"name": f"V{n}", "valueFrom": each} for n, each in enumerate(sources)])


def rolling(field="strategy", **bounds):
    return {f"spec.{field}.rollingUpdate": bounds}


DATA = {"name": "data", "mountPath": "/data"}
PROBE = {"tcpSocket": {"port": 80}}
SIDECAR = container("side", restartPolicy="Always", resources={"requests": {"cpu": "1"}})
CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}

# fmt: off
IN_ANY_TEMPLATE = {
    "nothing": ({}, None),
    "a request above its limit": (amounts({"memory": "2Gi"}, {"memory": "1Gi"}), 'Invalid value: "2Gi": must be less than or equal to memory limit of 1Gi'),
    "a request equal to its limit in other units": (amounts({"cpu": "1000m"}, {"cpu": 1}), None),
    "a request that rounds up to its limit": (amounts({"cpu": "0.0019"}, {"cpu": "0.0011"}), None),
    "a limit of zero": (amounts({"cpu": "1"}, {"cpu": 0}), "must be less than or equal to cpu limit of 0"),
    "a GPU with no limit": (amounts({GPU: 1}), "Required value: Limit must be set for non overcommitable resources"),
    "no GPUs, with no limit": (amounts({GPU: 0}), "Limit must be set"),
    "a GPU with only a limit": (amounts(limits={GPU: 1}), None),
    "fewer GPUs than the limit": (amounts({GPU: 1}, {GPU: 2}), f"must be equal to {GPU} limit of 2"),
    "half a GPU": (amounts(limits={GPU: "500m"}), "must be an integer"),
    "a native resource below its limit": (amounts({"kubernetes.io/batch": "500m"}, {"kubernetes.io/batch": 2}), None),
    "a resource with no domain": (amounts(limits={"gpu": 1}), "must be a standard resource for containers"),
    "a quota's name for a resource": (amounts(limits={f"requests.{GPU}": 1}), "doesn't follow extended resource name standard"),
    "a resource name with a space": (amounts(limits={"example.com/a gpu": 1}), "name part must consist of"),
    "hugepages": (amounts(limits={PAGES: "4Mi", "cpu": 1}), None),
    "hugepages alone": (amounts(limits={PAGES: "4Mi"}), "Forbidden: HugePages require cpu or memory"),
    "hugepages with no limit": (amounts({PAGES: "4Mi", "cpu": 1}), "Limit must be set"),
    "half a huge page": (amounts(limits={PAGES: "3Mi", "cpu": 1}), "3Mi is not positive integer multiple of hugepages-2Mi"),
    "an init container's request above its limit": ({"spec.initContainers": [container("init", resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}})]}, "cpu limit of 1"),
    "pod-level resources": (whole_pod(requests={"cpu": 2}, limits={"cpu": 3}) | amounts({"cpu": 2}), None),
    "a pod-level request below the containers'": (whole_pod(requests={"memory": "1Gi"}) | amounts({"memory": "2Gi"}), "must be greater than or equal to aggregate container requests of 2Gi"),
    "a pod-level request that forgets a sidecar": (whole_pod(requests={"cpu": 1}) | amounts({"cpu": "500m"}) | {"spec.initContainers": [SIDECAR]}, "aggregate container requests of 1500m"),
    "a pod-level limit below a container's": (whole_pod(limits={"cpu": 1}) | amounts({"cpu": 1}, {"cpu": 2}), "must be less than or equal to pod limits of 1"),
    "a pod-level request above its limit": (whole_pod(requests={"cpu": 2}, limits={"cpu": 1}), "cpu limit of 1"),
    "a pod-level GPU": (whole_pod(limits={GPU: 1}), f'Unsupported value: "{GPU}"'),
    "a claim that the pod lacks": (first(resources={"claims": [{"name": "gpu"}]}), 'Not found: "gpu"'),
    "a claim with no source": ({"spec.resourceClaims": [{"name": "gpu"}]}, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
    "a claim with the source of 1.30": ({"spec.resourceClaims": [{"name": "gpu", "source": {"resourceClaimName": "one"}}]}, "must specify one of"),
    "a claim with two sources": ({"spec.resourceClaims": [{"name": "gpu", "resourceClaimName": "one", "resourceClaimTemplateName": "one"}]}, "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified"),
    "two claims of one name": ({"spec.resourceClaims": [{"name": "gpu", "resourceClaimName": each} for each in "ab"]}, 'Duplicate value: "gpu"'),
    "a claim's name in capitals": ({"spec.resourceClaims": [{"name": "GPU", "resourceClaimName": "one"}]}, "RFC 1123 label"),
    "a claim that the pod has": (first(resources={"claims": [{"name": "gpu"}]}) | {"spec.resourceClaims": [{"name": "gpu", "resourceClaimName": "one"}]}, None),
    "a container's claim with no name": (using({"name": ""}), "Required value"),
    "two requests of a claim": (using({"request": "a"}, {"request": "b"}), None),
    "a request in capitals": (using({"request": "A"}), "RFC 1123 label"),
    "one request twice": (using({"request": "a"}, {"request": "a"}), 'Duplicate value: "gpu/a"'),
    "a whole claim twice": (using({}, {}), 'Duplicate value: "gpu"'),
    "a whole claim and then a request": (using({}, {"request": "a"}), 'Duplicate value: "gpu"'),
    "a request and then its whole claim": (using({"request": "a"}, {}), 'Duplicate value: "gpu"'),
    "no containers": ({"spec.containers": []}, "Required value"),
    "two containers of one name": ({"spec.containers": [container("app")] * 2}, 'Duplicate value: "app"'),
    "an init container named as a container": ({"spec.initContainers": [container("app")]}, 'Duplicate value: "app"'),
    "a container's name in capitals": (first(name="App"), "a lowercase RFC 1123 label must consist of"),
    "one host port twice": (two([on_host(80)], [on_host(80)]), 'Duplicate value: "TCP//80"'),
    "one host port for two protocols": (two([on_host(80)], [on_host(80, protocol="UDP")]), None),
    "one host port on two addresses": (two([on_host(80)], [on_host(80, hostIP="0.0.0.0")]), None),
    "a host port that an init container used": (two([on_host(80)], [on_host(80)], "initContainers"), None),
    "one container port twice": (two([{"containerPort": 80}], [{"containerPort": 80}]), None),
    "another host port on the host's network": (first(ports=[on_host(81)]) | {"spec.hostNetwork": True}, "must match `containerPort` when `hostNetwork` is true"),
    "a port past the last": (first(ports=[on_host(65536)]), "must be between 1 and 65535, inclusive"),
    "a long port name": (first(ports=[on_host(80, name="prometheus-metrics")]), "must be no more than 15 characters"),
    "two ports of one name": (first(ports=[on_host(80, name="a"), on_host(81, name="a")]), 'Duplicate value: "a"'),
    "a mount": (mounts(DATA, {"name": "data", "mountPath": "/logs", "subPath": "logs"}), None),
    "a mount without its volume": (mounts(DATA, volumes=()), 'Not found: "data"'),
    "two mounts at one path": (mounts(DATA, DATA), "must be unique"),
    "an absolute subPath": (mounts(DATA | {"subPath": "/logs"}), "must be a relative path"),
    "a device without its volume": (first(volumeDevices=[{"name": "raw", "devicePath": "/dev/a"}]), 'Not found: "raw"'),
    "a volume with two sources": ({"spec.volumes": [{"name": "a", "emptyDir": {}, "configMap": {"name": "a"}}]}, "may not specify more than 1 volume type"),
    "a volume with no source": ({"spec.volumes": [{"name": "a"}]}, None),
    "two volumes of one name": (mounts(volumes=("a", "a")), 'Duplicate value: "a"'),
    "a volume's name with an underscore": (mounts(volumes=("my_data",)), "RFC 1123 label"),
    "a claim with no name": ({"spec.volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": ""}}]}, "Required value"),
    "a variable": (first(env=[{"name": "1st.choice", "value": "1"}, {"name": "EMPTY"}]), None),
    "a variable with no name": (first(env=[{"value": "1"}]), "Required value"),
    "a variable that is a number": (first(env=[{"name": "PORT", "value": 80}]), "string"),
    "a variable with two sources": (first(env=[{"name": "A", "value": "1", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]), "may not be specified when `value` is not empty"),
    "probes": (first(livenessProbe=PROBE, readinessProbe=PROBE | {"successThreshold": 2}), None),
    "a probe of a named port": (first(readinessProbe={"httpGet": {"port": "http"}}), None),
    "a probe's port in quotes": (first(readinessProbe={"httpGet": {"port": "8080"}}), "must contain at least one letter (a-z)"),
    "a probe with no port": (first(startupProbe={"httpGet": {"path": "/"}}), "must be between 1 and 65535, inclusive"),
    "arguments": (first(command=["sleep"], args=["60"]), None),
    "an argument that is a number": (first(args=["--port", 80]), "string"),
    "a user": (first(securityContext={"runAsUser": 1000}) | {"spec.securityContext.fsGroup": 0}, None),
    "a user in quotes": (first(securityContext={"runAsUser": "1000"}), "int64"),
    "a pod's group in quotes": ({"spec.securityContext.fsGroup": "1000"}, "int64"),
    "variables from the pod's fields": (from_fields("metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels['app']", "metadata.annotations['a/b']", "spec.nodeName", "spec.host", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"), None),
    "a variable from a misspelt field": (from_fields("spec.nodename"), "field label not supported"),
    "a probe with no handler": (first(livenessProbe={"periodSeconds": 5}), "must specify a handler type"),
    "a probe with two handlers": (first(startupProbe=PROBE | {"exec": {"command": ["true"]}}), "may not specify more than 1 handler type"),
    "a liveness probe that must pass twice": (first(livenessProbe=PROBE | {"successThreshold": 2}), "must be 1"),
    "a probe on an init container": ({"spec.initContainers": [container("init", readinessProbe=PROBE)]}, "may not be set for init containers without restartPolicy=Always"),
    "a probe on a sidecar": ({"spec.initContainers": [SIDECAR | {"readinessProbe": PROBE}]}, None),
    "a pull policy in lower case": (first(imagePullPolicy="always"), 'Unsupported value: "always"'),
    "privileged without escalation": (first(securityContext={"privileged": True, "allowPrivilegeEscalation": False}), "cannot set `allowPrivilegeEscalation` to false and `privileged` to true"),
    "an unknown restart policy": ({"spec.restartPolicy": "never"}, 'Unsupported value: "never"'),
    "no DNS at all": ({"spec.dnsPolicy": "None"}, "must provide `dnsConfig` when `dnsPolicy` is None"),
    "a PriorityClass in capitals": ({"spec.priorityClassName": "High"}, "RFC 1123 subdomain"),
    "a label with a space": ({"metadata.labels.team": "data science"}, "a valid label must be an empty string or consist of"),
    "a long label": ({"metadata.labels.commit": "a" * 64}, "must be no more than 63 characters"),
    "an empty label": ({"metadata.labels.canary": ""}, None),
    "an annotation in capitals": ({"metadata.annotations": {"Example.com/Note": "any text"}}, None),
    "an annotation with two slashes": ({"metadata.annotations": {"a/b/c": ""}}, "a qualified name must consist of"),
    "a node selector with a slash in its value": ({"spec.nodeSelector": {"pool": "a/b"}}, "a valid label must be"),
    "a node selector with a bad prefix": ({"spec.nodeSelector": {"Example.com/pool": "a"}}, "prefix part a lowercase RFC 1123 subdomain"),
    "a toleration of everything": (tolerating(operator="Exists"), None),
    "a toleration with no key": (tolerating(effect="NoSchedule"), "operator must be Exists when `key` is empty"),
    "Exists with a value": (tolerating(key="gpu", operator="Exists", value="true"), "value must be empty when `operator` is 'Exists'"),
    "a toleration for a while": (tolerating(key="gpu", effect="NoExecute", tolerationSeconds=0), None),
    "a toleration of NoSchedule for a while": (tolerating(key="gpu", effect="NoSchedule", tolerationSeconds=5), "effect must be 'NoExecute' when `tolerationSeconds` is set"),
    "a taint's text as a toleration's key": (tolerating(key="gpu=true:NoSchedule"), "name part must consist of"),
    "no node selector terms": ({f"spec.affinity.nodeAffinity.{REQUIRED}": {}}, "must have at least one node selector term"),
    "an empty node selector term": ({f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms": [{}]}, None),
    "In with no values": (node_term("pool", "In"), "must be specified when `operator` is 'In' or 'NotIn'"),
    "Exists with values": (node_term("pool", "Exists", "a"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'"),
    "Gt with two values": (node_term("cores", "Gt", "1", "2"), "must be specified single value when `operator` is 'Lt' or 'Gt'"),
    "Gt with a word": (node_term("cores", "Gt", "many"), None),
    "a required value that no label can have": (node_term("pool", "In", "a b"), "a valid label must be"),
    "a preferred value that no label can have": (preferring(1, "pool", "In", "a b"), None),
    "a weight of zero": (preferring(0, "pool", "Exists"), "must be in the range 1-100"),
    "a node's name": (node_term("metadata.name", "NotIn", "a", field="matchFields"), None),
    "two nodes' names": (node_term("metadata.name", "In", "a", "b", field="matchFields"), "must be only one value"),
    "another field of a node": (node_term("spec.podCIDR", "In", "a", field="matchFields"), "not a valid field selector key"),
    "anti-affinity": (pod_term(namespaces=["a"], namespaceSelector={}, matchLabelKeys=["version"]), None),
    "anti-affinity with no topology": (pod_term(topologyKey=""), "can not be empty"),
    "anti-affinity to a bad namespace": (pod_term(namespaces=["*"]), "RFC 1123 label"),
    "anti-affinity with a bad selector": (pod_term(labelSelector={"matchExpressions": [expression("app", "NotIn")]}), "must be specified when"),
    "label keys with no selector": (pod_term(labelSelector=None, matchLabelKeys=["version"]), "must not be specified when labelSelector is not set"),
    "a key to match and to mismatch": (pod_term(matchLabelKeys=["a"], mismatchLabelKeys=["a"]), "exists in both matchLabelKeys and mismatchLabelKeys"),
    "hard and soft spread on one key": (spreading({"minDomains": 2}, {"whenUnsatisfiable": "ScheduleAnyway"}), None),
    "the same spread twice": (spreading({}, {"maxSkew": 2}), 'Duplicate value: "{kubernetes.io/hostname, DoNotSchedule}"'),
    "soft spread with minDomains": (spreading({"whenUnsatisfiable": "ScheduleAnyway", "minDomains": 2}), "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ScheduleAnyway"),
    "spread with no topology": (spreading({"topologyKey": ""}), "can not be empty"),
    "spread over an odd key": (spreading({"topologyKey": "a b"}), None),
    "the same gate twice": ({"spec.schedulingGates": [{"name": "a"}] * 2}, 'Duplicate value: "a"'),
}

BY_KIND = {
    "a name with an underscore": ("Pod", {"metadata.name": "my_pod"}, "RFC 1123 subdomain"),
    "a generated name": ("Pod", {"metadata.name": None, "metadata.generateName": "web-"}, None),
    "a generated name in capitals": ("Job", {"metadata.name": None, "metadata.generateName": "Web-"}, "RFC 1123 subdomain"),
    "one port twice on the host's network": ("Pod", two([{"containerPort": 80}], [{"containerPort": 80}]) | {"spec.hostNetwork": True}, 'Duplicate value: "TCP//80"'),
    "a pod-level limit below the containers' requests": ("Pod", whole_pod(limits={"cpu": 1}) | amounts({"cpu": 2}), "must be less than or equal to cpu limit of 1"),
    "a pod-level request below a limit that is the request": ("Pod", whole_pod(requests={"cpu": 1}) | amounts(limits={"cpu": 2}), "aggregate container requests of 2"),
    "a gated pod with a node": ("Pod", {"spec.nodeName": "a", "spec.schedulingGates": [{"name": "a"}]}, "cannot be set until all schedulingGates have been cleared"),
    "anti-affinity by a key twice": ("Pod", pod_term(matchLabelKeys=["app"]), "exists in both matchLabelKeys and labelSelector"),
    "spread by a key twice": ("Pod", spreading({"matchLabelKeys": ["app"]}), "exists in both matchLabelKeys and labelSelector"),
    "spread by a key that the pod has": ("Pod", spreading({"matchLabelKeys": ["version"]}) | {"metadata.labels.version": "2"}, None),
    "a template whose pods will have a key twice": ("Deployment", {"spec.template.spec.topologySpreadConstraints": [spread(LABELS)[0] | {"matchLabelKeys": ["app"]}]}, None),
    "pod-level hugepages": ("Pod", whole_pod(limits={PAGES: "4Mi", "cpu": 1}) | amounts(limits={PAGES: "2Mi", "cpu": 1}), None),
    "pod-level hugepages beside a container's cpu": ("Pod", whole_pod(limits={PAGES: "4Mi"}) | amounts({"cpu": 1}), None),
    "a deadline of zero": ("Pod", {"spec.activeDeadlineSeconds": 0}, "must be between 1 and 2147483647"),
    "a selector of other pods": ("Deployment", {"spec.selector.matchLabels.app": "api"}, "`selector` does not match template `labels`"),
    "a controller's selector of other pods": ("ReplicationController", {"spec.selector.app": "api"}, "`selector` does not match template `labels`"),
    "a controller with no selector": ("ReplicationController", {"spec.selector": None}, None),
    "a selector by expression": ("ReplicaSet", {"spec.selector": {"matchExpressions": [expression("app", "Exists")]}}, None),
    "an empty selector": ("DaemonSet", {"spec.selector": {}}, "empty selector is invalid for daemonset"),
    "a Deployment that does not restart": ("Deployment", {"spec.template.spec.restartPolicy": "Never"}, 'Unsupported value: "Never": supported values: "Always"'),
    "a Deployment's pods with a deadline": ("Deployment", {"spec.template.spec.activeDeadlineSeconds": 5}, "activeDeadlineSeconds in ReplicaSet is not Supported"),
    "no surge and none unavailable": ("Deployment", rolling(maxSurge="0%", maxUnavailable=0), "may not be 0 when `maxSurge` is 0"),
    "no surge alone": ("Deployment", rolling(maxSurge=0), None),
    "a surge of double": ("Deployment", rolling(maxSurge="200%"), None),
    "more unavailable than all": ("Deployment", rolling(maxUnavailable="101%"), "must not be greater than 100%"),
    "a count in quotes": ("Deployment", rolling(maxSurge="1"), "a valid percent string must be"),
    "a negative surge": ("Deployment", rolling(maxSurge=-1), "must be greater than or equal to 0"),
    "Recreate with bounds": ("Deployment", rolling(maxSurge=1) | {"spec.strategy.type": "Recreate"}, "may not be specified when strategy `type` is 'Recreate'"),
    "an unknown strategy": ("Deployment", {"spec.strategy.type": "BlueGreen"}, "Unsupported value"),
    "readiness slower than the deadline": ("Deployment", {"spec.minReadySeconds": 600}, "must be greater than minReadySeconds"),
    "a DaemonSet that surges": ("DaemonSet", rolling("updateStrategy", maxSurge=1, maxUnavailable=0), None),
    "a DaemonSet that surges and goes short": ("DaemonSet", rolling("updateStrategy", maxSurge=1), "may not be set when maxUnavailable is non-zero"),
    "a DaemonSet that does neither": ("DaemonSet", rolling("updateStrategy", maxUnavailable=0), "cannot be 0 when maxSurge is 0"),
    "a DaemonSet's unused bounds": ("DaemonSet", rolling("updateStrategy", maxUnavailable=0) | {"spec.updateStrategy.type": "OnDelete"}, None),
    "a mount of a claim template": ("StatefulSet", {"spec.volumeClaimTemplates": [CLAIM], "spec.template.spec.containers.0.volumeMounts": [DATA]}, None),
    "a volume that a claim template replaces": ("StatefulSet", {"spec.volumeClaimTemplates": [CLAIM], "spec.template.spec.volumes": [{"name": "data", "emptyDir": {}}]}, None),
    "a StatefulSet's name with a dot": ("StatefulSet", {"metadata.name": "db.v2"}, "must not contain dots"),
    "a service name in capitals": ("StatefulSet", {"spec.serviceName": "DB"}, "RFC 1123 label"),
    "an unknown management policy": ("StatefulSet", {"spec.podManagementPolicy": "Ordered"}, "must be 'OrderedReady' or 'Parallel'"),
    "a negative partition": ("StatefulSet", rolling("updateStrategy", partition=-1), "must be greater than or equal to 0"),
    "OnDelete with a partition": ("StatefulSet", rolling("updateStrategy", partition=1) | {"spec.updateStrategy.type": "OnDelete"}, "only allowed for updateStrategy 'RollingUpdate'"),
    "a Job that always restarts": ("Job", {"spec.template.spec.restartPolicy": "Always"}, 'valid values: "OnFailure", "Never"'),
    "an indexed Job of one": ("Job", {"spec.completionMode": "Indexed"}, None),
    "an indexed Job with no end": ("Job", {"spec.completionMode": "Indexed", "spec.parallelism": 2}, "when completion mode is Indexed"),
    "a limit for each index, without indexes": ("Job", {"spec.backoffLimitPerIndex": 1}, "requires indexed completion mode"),
    "a failure policy with restarts": ("Job", {"spec.podFailurePolicy.rules": [], "spec.template.spec.restartPolicy": "OnFailure"}, 'only "Never" is supported when podFailurePolicy is specified'),
    "a Job that selects by its own name": ("Job", {"spec.selector.matchLabels": {"job-name": "web"}}, None),
    "a Job's own selector of other pods": ("Job", {"spec.manualSelector": True, "spec.selector.matchLabels.app": "api"}, "`selector` does not match template `labels`"),
    "a CronJob that always restarts": ("CronJob", {"spec.jobTemplate.spec.template.spec.restartPolicy": "Always"}, 'valid values: "OnFailure", "Never"'),
    "a CronJob's long name": ("CronJob", {"metadata.name": "a" * 53}, "must be no more than 52 characters"),
    "a schedule with names and steps": ("CronJob", {"spec.schedule": "*/5 0-23/2 ? jan,6 MON-FRI"}, None),
    "a schedule by name": ("CronJob", {"spec.schedule": "@every 90m"}, None),
    "a schedule with seconds": ("CronJob", {"spec.schedule": "0 0 3 * * *"}, "expected exactly 5 fields, found 6"),
    "Sunday as 7": ("CronJob", {"spec.schedule": "0 3 * * 7"}, "end of range (7) above maximum (6)"),
    "day zero": ("CronJob", {"spec.schedule": "0 3 0 * *"}, "beginning of range (0) below minimum (1)"),
    "an unknown concurrency policy": ("CronJob", {"spec.concurrencyPolicy": "Skip"}, 'Unsupported value: "Skip"'),
}

_OTHER_LABELS = {"spec.selector.matchLabels.tier": "a", "spec.template.metadata.labels.tier": "a"}
_IMAGE = {"spec.template.spec.containers.0.image": "example.com/app:2"}
_CPU = "spec.template.spec.containers.0.resources.requests.cpu"
_STORAGE = "spec.volumeClaimTemplates.0.spec.resources.requests.storage"
_CLAIMS = {"spec.volumeClaimTemplates": [CLAIM]}

# The kind, the edit that is stored, the edit that is then applied to it, and the words.
UPDATES = {
    "a Deployment's image": ("Deployment", {}, _IMAGE, None),
    "a Deployment's selector": ("Deployment", {}, _OTHER_LABELS, "field is immutable"),
    "a DaemonSet's selector": ("DaemonSet", {}, _OTHER_LABELS, "field is immutable"),
    "a controller's selector": ("ReplicationController", {}, {"spec.selector.app": "a", "spec.template.metadata.labels.app": "a"}, None),
    "a StatefulSet's replicas and image": ("StatefulSet", _CLAIMS, _IMAGE | {"spec.replicas": 3}, None),
    "a StatefulSet's selector": ("StatefulSet", {}, _OTHER_LABELS, "updates to statefulset spec for fields other than"),
    "a StatefulSet's storage": ("StatefulSet", _CLAIMS, {_STORAGE: "2Gi"}, "are forbidden"),
    "a StatefulSet's storage in other units": ("StatefulSet", _CLAIMS, {_STORAGE: "1024Mi"}, None),
    "a StatefulSet's management policy": ("StatefulSet", {}, {"spec.podManagementPolicy": "Parallel"}, "are forbidden"),
    "a Job as it was": ("Job", {_CPU: 0.5}, {}, None),
    "a Job's parallelism": ("Job", {"spec.completions": 4}, {"spec.parallelism": 2}, None),
    "a Job's completions": ("Job", {"spec.completions": 4}, {"spec.completions": 5}, "field is immutable"),
    "a Job's image": ("Job", {}, _IMAGE, "field is immutable"),
    "a Job's request": ("Job", {_CPU: 1}, {_CPU: 2}, "field is immutable"),
    "a suspended Job's nodes": ("Job", {"spec.suspend": True, "spec.template.spec.nodeSelector.pool": "a"}, {"spec.template.spec.nodeSelector.pool": "b"}, None),
    "a CronJob's image": ("CronJob", {}, {"spec.jobTemplate.spec.template.spec.containers.0.image": "b"}, None),
}

OMISSIONS = {
    "a selector": ("Deployment", {"spec.selector": None}, "spec.selector"),
    "a Job's restart policy": ("Job", {"spec.template.spec.restartPolicy": None}, "spec.template.spec.restartPolicy"),
    "a CronJob's restart policy": ("CronJob", {"spec.jobTemplate.spec.template.spec.restartPolicy": None}, "spec.jobTemplate.spec.template.spec.restartPolicy"),
    "a container's name": ("Pod", first(name=None), "spec.containers[0].name"),
    "one image of two": ("Pod", {"spec.initContainers": [{"name": "init"}]}, "spec.initContainers[0].image"),
    "a port's number": ("Pod", first(ports=[{"name": "http"}]), "spec.containers[0].ports[0].containerPort"),
    "a mount's path": ("Pod", mounts({"name": "data"}), "spec.containers[0].volumeMounts[0].mountPath"),
    "a secret's key": ("Pod", first(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s"}}}]), "spec.containers[0].env[0].valueFrom.secretKeyRef.key"),
    "a ConfigMap's name": ("Pod", {"spec.volumes": [{"name": "a", "configMap": {}}]}, "spec.volumes[0].configMap.name"),
    "a Secret's name": ("Pod", {"spec.volumes": [{"name": "a", "secret": {"name": "s"}}]}, "spec.volumes[0].secret.secretName"),
    "a claim template's modes": ("StatefulSet", {"spec.volumeClaimTemplates": [edited(CLAIM, {"spec.accessModes": None})]}, "spec.volumeClaimTemplates[0].spec.accessModes"),
}
"""Each with the field that the API server then requires."""
# fmt: on


def creations():
    """Yield each case's name, manifest and words. An edit to a template is made in every kind."""
    for name, (edit, words) in IN_ANY_TEMPLATE.items():
        for kind, at in TEMPLATE_AT.items():
            yield f"{name} in a {kind}", edited(valid(kind), edit, at), words
    for name, (kind, edit, words) in BY_KIND.items():
        yield name, edited(valid(kind), edit), words


def mixture(rng):
    """Return a manifest with several edits, most of which are accepted alone."""
    kind = rng.choice(list(API_VERSIONS))
    edits = [(edit, TEMPLATE_AT[kind], words) for edit, words in IN_ANY_TEMPLATE.values()]
    edits += [(edit, "", words) for own, edit, words in BY_KIND.values() if own == kind]
    manifest = valid(kind)
    weights = [1 if words else 20 for _, _, words in edits]
    for edit, at, _ in rng.choices(edits, weights, k=rng.randint(2, 5)):
        if edit.get("spec.containers") != []:
            manifest = edited(manifest, edit, at)
    return manifest
