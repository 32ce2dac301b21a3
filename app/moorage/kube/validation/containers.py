"""The rules for a pod's containers: their names, ports, mounts, environment and probes."""

import re
from collections.abc import Collection

from moorage.documents.faults import FieldPath, Json
from moorage.kube.resources import is_sidecar
from moorage.kube.validation.field_errors import (
    Faults,
    duplicate,
    entries,
    forbidden,
    integer,
    invalid_value,
    not_found,
    not_negative,
    one_of,
    part,
    required,
    text,
)
from moorage.kube.validation.formats import DNS_LABEL, PORT_NAME
from moorage.kube.validation.resources import resource_faults

_PLAIN = frozenset(("name", "image", "resources"))
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_PROBE_NUMBERS = (
    "initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold",
    "failureThreshold",
)  # fmt: skip
_LAST_PORT = 65535
_POD_FIELD = re.compile(
    r"metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])"
    r"|spec\.(nodeName|host|serviceAccountName)|status\.(hostIP|podIP)s?"
)


def container_faults(
    spec: Json, path: FieldPath, volumes: Collection[str], *, is_pod: bool
) -> Faults:
    """Check the containers and init containers of a pod or a template that has these volumes."""
    if not spec["containers"]:
        yield required((*path, "containers"))
    names, host_ports = set[str](), set[str]()
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field) or ()):
            at, is_init = (*path, field, index), field == "initContainers"
            if name := container.get("name"):
                yield from DNS_LABEL.check(container, "name", at)
                if name in names:
                    yield duplicate((*at, "name"), name)
                names.add(name)
            if resources := container.get("resources"):
                yield from resource_faults(resources, (*at, "resources"))
                if "claims" in resources:
                    yield from _claims(resources, (*at, "resources"), spec)
            if _PLAIN.issuperset(container):
                continue
            if container.get("ports"):
                # Init containers run one at a time, so each has the host's ports to itself.
                taken = set[str]() if is_init else host_ports
                on_host = bool(spec.get("hostNetwork")) and not is_init
                yield from _ports(container, at, taken, on_host=on_host, is_pod=is_pod)
            yield from _mounts(container, at, volumes)
            yield from _environment(container, at)
            yield from _probes(container, at, runs_once=is_init and not is_sidecar(container))
            yield from _settings(container, at)


def id_faults(security: Json, path: FieldPath) -> Faults:
    """Check the ids of users and groups in a pod's or a container's securityContext."""
    for field in ("runAsUser", "runAsGroup", "fsGroup"):
        if isinstance(value := security.get(field), str):
            yield invalid_value((*path, field), value, "must be an int64; leave out the quotes")


def _claims(resources: Json, path: FieldPath, spec: Json) -> Faults:
    known = {each["name"] for each in spec.get("resourceClaims") or ()}
    named: dict[str, set[str]] = {}  # Each claim's requests. An empty one stands for them all.
    for at, claim in entries(resources, "claims", path):
        if not (name := text(claim, "name")):
            yield required(at)
            continue
        if name not in known:
            yield not_found(at, name)
        yield from DNS_LABEL.check(claim, "request", at)
        request, earlier = text(claim, "request"), named.setdefault(name, set())
        if "" in earlier or (earlier and not request):
            yield duplicate(at, name)
        elif request in earlier:
            yield duplicate(at, f"{name}/{request}")
        earlier.add(request)


def _ports(
    container: Json, path: FieldPath, taken: set[str], *, on_host: bool, is_pod: bool
) -> Faults:
    names = set[str]()
    for at, port in entries(container, "ports", path):
        if name := text(port, "name"):
            yield from PORT_NAME.check(port, "name", at)
            if name in names:
                yield duplicate((*at, "name"), name)
            names.add(name)
        for field in ("containerPort", "hostPort"):
            if (port.get(field) or 0) > _LAST_PORT:
                why = f"must be between 1 and {_LAST_PORT}, inclusive"
                yield invalid_value((*at, field), port[field], why)
        inner, outer = port.get("containerPort"), port.get("hostPort")
        if on_host and inner and outer and inner != outer:
            why = "must match `containerPort` when `hostNetwork` is true"
            yield invalid_value((*at, "hostPort"), outer, why)
        if outer := outer or (on_host and is_pod and inner):
            key = f"{port.get('protocol') or 'TCP'}/{port.get('hostIP') or ''}/{outer}"
            if key in taken:
                yield duplicate((*at, "hostPort"), key)
            taken.add(key)


def _mounts(container: Json, path: FieldPath, volumes: Collection[str]) -> Faults:
    places = set[str]()
    for at, mount in entries(container, "volumeMounts", path):
        if (name := text(mount, "name")) and name not in volumes:
            yield not_found((*at, "name"), name)
        if place := text(mount, "mountPath"):
            if place in places:
                yield invalid_value((*at, "mountPath"), place, "must be unique")
            places.add(place)
        if (within := text(mount, "subPath")).startswith("/"):
            yield invalid_value((*at, "subPath"), within, "must be a relative path")
    for at, device in entries(container, "volumeDevices", path):
        if (name := text(device, "name")) and name not in volumes:
            yield not_found((*at, "name"), name)


def _environment(container: Json, path: FieldPath) -> Faults:
    """A value may be a secret, so no fault quotes one."""
    for at, variable in entries(container, "env", path):
        if not variable.get("name"):
            yield required((*at, "name"))
        if not isinstance(variable.get("value"), str | None):
            yield invalid_value((*at, "value"), None, "must be a string; put it in quotes")
        elif variable.get("value") and variable.get("valueFrom"):
            why = "may not be specified when `value` is not empty"
            yield invalid_value((*at, "valueFrom"), "", why)
        field = text(part(part(variable, "valueFrom"), "fieldRef"), "fieldPath")
        if field and not _POD_FIELD.fullmatch(field):
            where = (*at, "valueFrom", "fieldRef", "fieldPath")
            yield invalid_value(where, field, "field label not supported")


def _probes(container: Json, path: FieldPath, *, runs_once: bool) -> Faults:
    for field in (*_PROBES, "lifecycle"):
        if not isinstance(probe := container.get(field), dict):
            continue
        at = (*path, field)
        if runs_once:
            yield forbidden(at, "may not be set for init containers without restartPolicy=Always")
        elif field in _PROBES:
            if not (handlers := [each for each in _HANDLERS if probe.get(each) is not None]):
                yield required(at, "must specify a handler type")
            for extra in handlers[1:]:
                yield forbidden((*at, extra), "may not specify more than 1 handler type")
            for handler in ("httpGet", "tcpSocket"):
                if handler in handlers:
                    yield from _probed_port(part(probe, handler), (*at, handler))
            yield from not_negative(probe, at, *_PROBE_NUMBERS)
            successes = integer(probe, "successThreshold") or 1
            if successes > 1 and field != "readinessProbe":
                yield invalid_value((*at, "successThreshold"), successes, "must be 1")


def _probed_port(handler: Json, path: FieldPath) -> Faults:
    if (name := text(handler, "port")).isdigit():
        why = "must contain at least one letter (a-z); a number takes no quotes"
        yield invalid_value((*path, "port"), name, why)
    elif name:
        yield from PORT_NAME.check(handler, "port", path)
    elif not 0 < (number := integer(handler, "port") or 0) <= _LAST_PORT:
        why = f"must be between 1 and {_LAST_PORT}, inclusive"
        yield invalid_value((*path, "port"), number, why)


def _settings(container: Json, path: FieldPath) -> Faults:
    for field in ("command", "args"):  # They may hold a secret, so no fault quotes one.
        if isinstance(words := container.get(field), list):
            for index in (n for n, word in enumerate(words) if not isinstance(word, str | None)):
                yield invalid_value(
                    (*path, field, index), None, "must be a string; put it in quotes"
                )
    yield from one_of(container, "imagePullPolicy", path, "Always", "IfNotPresent", "Never")
    security = part(container, "securityContext")
    yield from id_faults(security, (*path, "securityContext"))
    if security.get("privileged") is True and security.get("allowPrivilegeEscalation") is False:
        why = "cannot set `allowPrivilegeEscalation` to false and `privileged` to true"
        yield invalid_value((*path, "securityContext"), None, why)
