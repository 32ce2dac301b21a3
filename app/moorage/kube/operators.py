"""The pods that operators' kinds would make, read by the table in `operators.yaml`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import chain, islice
from math import prod
from typing import NamedTuple

import orjson
from pydantic import TypeAdapter

from moorage.documents.faults import Fault, FieldPath, Json, invalid, within
from moorage.documents.validation import check
from moorage.documents.yaml_text import YamlReader
from moorage.kube import schema
from moorage.kube.affinity import PREFERRED
from moorage.kube.compact import as_json
from moorage.kube.limits import MAX_OBJECT_BYTES, MAX_VOLUMES
from moorage.kube.names import is_label_value
from moorage.kube.operator_fields import Place
from moorage.kube.operator_schema import (
    EACH,
    KEY,
    PERCENTAGE,
    PLACEHOLDER,
    Factor,
    Pods,
    WorkloadKind,
    WorkloadKinds,
)

MAX_GROUPS = 1_000
MAX_TEMPLATE_BYTES = 2 * MAX_OBJECT_BYTES  # Groups may share a template, and each gets a copy.
SIDE_BY_SIDE = "SideBySide"
"""The type of strategy that Deployments lack: all new pods run before any old one goes."""

_MOST_DOUBTS = 5
_LONGEST_GROUP_NAME = 50
_RANDOM = "[b-df-hj-np-tv-xz24-9]"  # Kubernetes' random suffixes have no vowels, so spell no word.
_DEFAULT_BOUND = "25%"  # A Deployment's maxSurge and maxUnavailable.
_KUBERNETES_WORKLOADS = frozenset((
    "CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "ReplicationController",
    "StatefulSet",
))  # fmt: skip


@dataclass(frozen=True, slots=True)
class PodGroupTemplate:
    """Pods of one object that are made from the same template."""

    name: str
    """Unique within the object, and fit for a pod's name. Empty if the kind has one group."""
    path: FieldPath
    """Where the template is in the manifest, or would be if the operator's default applies."""
    template: Json
    """A copy of its `metadata` and `spec`, with what the operator adds. It is not validated."""
    count: int


class LabelledOwner(NamedTuple):
    """The object that a running pod's labels say it belongs to."""

    kind: str
    name: str
    group: str | None
    """The name of the pod's PodGroupTemplate, if its labels tell."""


class OperatorKind:
    """One kind of the table. Its methods raise InvalidInput for a wrongly typed field."""

    def __init__(self, entry: WorkloadKind) -> None:
        self.group, self.kind = entry.group, entry.kind
        self.version = entry.version
        self.made_kind = entry.makes.kind if entry.makes else None
        """The kind of the table through which it owns its pods, if any."""
        self._entry = entry

    def groups(self, manifest: Json) -> list[PodGroupTemplate]:
        """Return the groups of pods that an object asks for; none if it holds no template."""
        groups: dict[str, PodGroupTemplate] = {}
        size = 0
        for pods, scope, source, count in self._found(manifest):
            if source.value is None and pods.default_template is None:
                continue
            text = as_json(_template(self._entry, pods, scope, source))
            if (size := size + len(text)) > MAX_TEMPLATE_BYTES:
                raise invalid(f"has more than {MAX_TEMPLATE_BYTES // 2**20} MiB of pod templates")
            name = base = _group_name(pods, scope)
            number = len(groups)
            while name in groups:
                name, number = f"{base}-{number}".lstrip("-"), number + 1
            groups[name] = PodGroupTemplate(name, source.path, orjson.loads(text), count)
        return list(groups.values())

    def doubts(self, manifest: Json) -> list[str]:
        """Say what in an object could change the answer, and is left out of its `groups`."""
        return list(islice(chain(self._gaps(manifest), self._changes(manifest)), _MOST_DOUBTS))

    def first_gap(self, manifest: Json) -> str:
        """Say what an object asks for now that `groups` lacks. Its other doubts concern later."""
        return next(self._gaps(manifest), "")

    def strategy(self, manifest: Json) -> Json | None:
        """Return how a new template replaces pods, as a Deployment's `strategy`, if it is known."""
        top = Place.top(manifest)
        for update in self._entry.updates:
            if update.when is None or top.holds(update.when):
                if update.side_by_side:
                    return {"type": SIDE_BY_SIDE}
                bounds = {"maxSurge": update.max_surge, "maxUnavailable": update.max_unavailable}
                rolling = {name: _bound(top, amount) for name, amount in bounds.items()}
                return {"type": "RollingUpdate", "rollingUpdate": rolling}
        return None

    def group_of(self, labels: Mapping[str, str]) -> str | None:
        """Return the name of the group that a running pod is in, if its labels tell."""
        for pods in self._entry.pods:
            if not _has_marks(labels, pods.labels):
                continue
            name = pods.name or (f"{{{KEY}}}" if EACH in (pods.at or "") else "")
            if not PLACEHOLDER.search(name):
                return _as_name(name)
            for key, text in pods.labels.items():
                if text == name and key in labels:
                    return _as_name(labels[key])
        return None

    def owner_name(self, labels: Mapping[str, str]) -> str | None:
        """Return the name of the object of this kind that a pod's labels say it belongs to."""
        name = labels.get(self._entry.owner_label or "")
        return name if name and _has_marks(labels, self._entry.labels) else None

    def has_made(self, name: str, other_kind: str, other_name: str) -> bool:
        """Whether another object is named as if the one of this kind called `name` had made it."""
        made = self._entry.makes
        if not made or made.kind != other_kind or not other_name.startswith(name):
            return False
        rest = other_name.removeprefix(name)
        return any(re.fullmatch(each.replace("?", _RANDOM), rest) for each in made.suffixes)

    def _found(self, manifest: Json) -> Iterator[tuple[Pods, Place, Place, int]]:
        """Yield each group's entry, what its fields start from, its template and its count."""
        top, seen = Place.top(manifest), 0
        is_suspended = self._entry.suspend and top.holds(self._entry.suspend, flag=True)
        for pods in self._entry.pods:
            for scope in top.all(pods.at) if pods.at else [top]:
                if scope.value is None:
                    continue
                if (seen := seen + 1) > MAX_GROUPS:
                    raise invalid(f"is past the limit of {MAX_GROUPS:,} pod templates", *scope.path)
                sources = [scope.one(field) for field in pods.template]
                source = next((each for each in sources if each.value is not None), sources[-1])
                count = prod(_factor(scope, each) for each in pods.count)
                is_off = any(scope.holds(each, flag=True) for each in pods.unless)
                yield pods, scope, source, 0 if is_suspended or is_off else count

    def _changes(self, manifest: Json) -> Iterator[str]:
        if self._entry.suspend and Place.top(manifest).holds(self._entry.suspend, flag=True):
            yield "it is suspended, so it has no pods until it is resumed"
        for field in _those_set(manifest, self._entry.autoscaling):
            yield f"{field} lets the number of pods change later"

    def _gaps(self, manifest: Json) -> Iterator[str]:
        for field in _those_set(manifest, self._entry.not_simulated):
            yield f"{field} is not simulated"
        read: dict[FieldPath, None] = {}
        for pods, _, source, count in self._found(manifest):
            if source.value is None and pods.default_template is None and count:
                yield f"there is no pod template at {_written(source.path)}"
            elif count and source.path not in read:
                words = _words_in_rules(source.one("spec").fields())
                for label in filter(words.__contains__, self._entry.unknown_labels):
                    yield (
                        f"{_written(source.path)} selects pods by {label}, "
                        "whose value only the operator knows"
                    )
            read[source.path] = None
        for path in _pod_specs(manifest.get("spec"), ("spec",), read):
            yield f"the pods of {_written(path)} are not counted"


class Operators:
    """The kinds that can be expanded: the built-in table, and entries that extend or amend it."""

    def __init__(self, extra: Iterable[WorkloadKind] = ()) -> None:
        # The last entry wins. A user's kind may be made of built-in ones, and is the higher owner.
        self._kinds: list[OperatorKind] = []
        for entry in reversed((*_built_in(), *extra)):
            if not self.find(f"{entry.group}/{entry.version}", entry.kind):
                self._kinds.append(OperatorKind(entry))

    def __iter__(self) -> Iterator[OperatorKind]:
        return iter(self._kinds)

    def find(self, api_version: str | None, kind: str) -> OperatorKind | None:
        """Return a kind by its group and name. Without an apiVersion, the name must be enough."""
        named = [each for each in self._kinds if each.kind == kind]
        if api_version:
            group, _, version = api_version.partition("/")
            named = [e for e in named if e.group == group and e.version in (None, version)]
        elif kind in _KUBERNETES_WORKLOADS or len({each.group for each in named}) > 1:
            return None
        return named[0] if named else None

    def owner_by_label(self, labels: Mapping[str, str]) -> LabelledOwner | None:
        """Return a pod's top owner, for the kinds that own their pods through other objects."""
        for kind in self._kinds:
            if name := kind.owner_name(labels):
                return LabelledOwner(kind.kind, name, kind.group_of(labels))
        return None


@cache
def _built_in() -> list[WorkloadKind]:
    (table,) = YamlReader(files("moorage.kube").joinpath("operators.yaml").read_text()).documents()
    return TypeAdapter(WorkloadKinds).validate_python(table)


def _has_marks(labels: Mapping[str, str], added: Mapping[str, str]) -> bool:
    """Whether a pod has those of the added labels that are the same for every object."""
    return all(labels.get(key) == text or "{" in text for key, text in added.items())


def _those_set(manifest: Json, fields: list[str]) -> Iterator[str]:
    """Yield the first place at which each field is set, as it is written."""
    for field in fields:
        if found := next((each for each in Place.top(manifest).all(field) if each.is_set), None):
            yield _written(found.path)


def _factor(scope: Place, factor: Factor) -> int:
    value, least, most = (
        scope.one(field).integer() if field else None
        for field in (factor.field, factor.min, factor.max)
    )
    value = max(factor.default if value is None else value, least or 0)
    return max((value if most is None else min(value, most)) - factor.minus, 0)


def _bound(top: Place, amount: int | str) -> int | str:
    if isinstance(amount, int) or PERCENTAGE.fullmatch(amount):
        return amount
    found = top.one(amount)
    if not isinstance(found.value, str):
        return _DEFAULT_BOUND if (count := found.integer()) is None else count
    if not PERCENTAGE.fullmatch(found.value):
        raise found.wrong('an integer or a percentage such as "25%"')
    return found.value


def _group_name(pods: Pods, scope: Place) -> str:
    name = scope.filled(pods.name) if pods.name else None
    if not name and EACH in (pods.at or ""):
        name = str(scope.path[-1])
    return _as_name(name or "")


def _as_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text[:_LONGEST_GROUP_NAME].lower()).strip("-")


def _template(kind: WorkloadKind, pods: Pods, scope: Place, source: Place) -> Json:
    """Return a template with what the operator adds. It shares parts with the manifest."""
    if source.value is None:
        source = source._replace(value=pods.default_template)
    metadata = dict(source.one("metadata").fields())
    # A pod is named by its operator, and lies in its owner's namespace.
    for field in ("name", "generateName", "namespace"):
        metadata.pop(field, None)
    values = {key: scope.filled(text) for key, text in (kind.labels | pods.labels).items()}
    if labels := {key: value for key, value in values.items() if value and is_label_value(value)}:
        metadata["labels"] = source.one("metadata.labels").fields() | labels
    template = source.fields() | {"metadata": metadata}
    # What is wrong with the template itself is left for its validation to find.
    if isinstance(spec := template.get("spec"), dict) and _objects(spec.get("containers")):
        template["spec"] = spec = dict(spec)
        for field, entry in _additions(pods, scope):
            if (own := _objects(spec.get(field) or [])) is not None:
                spec[field] = [*(each for each in own if each.get("name") != entry["name"]), entry]
        if spec.get("hostNetwork") is True:  # Only then does a container's port affect scheduling.
            spec["containers"] = _with_ports(spec["containers"], pods.ports)
    return template


def _objects(value: object) -> list[Json] | None:
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return value
    return None


def _with_ports(containers: list[Json], ports: Mapping[str, int]) -> list[Json]:
    """Give the first container each port whose name no container uses."""
    own = [_objects(each.get("ports") or []) for each in containers]
    names = [port.get("name") for each in own for port in each or ()]
    added = [{"name": name, "containerPort": n} for name, n in ports.items() if name not in names]
    if not added or own[0] is None:
        return containers
    return [containers[0] | {"ports": own[0] + added}, *containers[1:]]


def _additions(pods: Pods, scope: Place) -> Iterator[tuple[str, Json]]:
    """Yield the containers and volumes that the operator adds, each with its list's name."""
    for added in pods.containers:
        if all(map(scope.holds, added.when)):
            resources = added.default_resources
            if added.resources and (given := scope.one(added.resources)).value is not None:
                with within(*given.path):
                    resources = check(schema.ResourceRequirements, given.value, typed=True)
            container = {"name": added.name, "resources": resources or {}}
            yield "initContainers" if added.init else "containers", container
    for number, claim in enumerate(scope.all(pods.claim_templates) if pods.claim_templates else ()):
        if number == MAX_VOLUMES:
            raise invalid(f"is past the limit of {MAX_VOLUMES} claim templates", *claim.path)
        if claim.value is not None:
            with within(*claim.path):
                spec = check(schema.ClaimTemplate, claim.value, typed=True)["spec"]
            # A claim of its own for each pod is what an ephemeral volume has.
            ephemeral = {"volumeClaimTemplate": {"spec": spec}}
            yield "volumes", {"name": claim.one("metadata.name").value, "ephemeral": ephemeral}


def _words_in_rules(spec: Json) -> set[str]:
    """Return every key and string in the rules about other pods that a pod insists on."""
    words = set[str]()
    waiting = [spec.get("affinity"), spec.get("topologySpreadConstraints")]
    for part in waiting:
        if isinstance(part, str):
            words.add(part)
        elif isinstance(part, list):
            waiting += part
        elif isinstance(part, dict) and part.get("whenUnsatisfiable") != "ScheduleAnyway":
            words.update(part)
            waiting += [value for key, value in part.items() if key != PREFERRED]
    return words


def _pod_specs(value: object, path: FieldPath, read: Mapping[FieldPath, None]) -> list[FieldPath]:
    """Return where there are pods' specs, outside the templates that were read."""
    found, waiting = [], [(value, path)]
    for part, at in waiting:
        if at in read or not isinstance(part, dict | list):
            continue
        if isinstance(part, dict) and isinstance(part.get("containers"), list):
            found.append(at)
            continue
        entries = part.items() if isinstance(part, dict) else enumerate(part)
        waiting += [(each, (*at, key)) for key, each in entries if isinstance(each, dict | list)]
    return found


def _written(path: FieldPath) -> str:
    return Fault(path, "").field
