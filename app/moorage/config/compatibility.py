"""What a current kube-scheduler cannot load or schedule with, though Moorage can."""

import base64
import re
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson
import yaml
from pydantic import BaseModel, ValidationError

from moorage.config.attachment import is_lease_name
from moorage.config.decode import Findings
from moorage.config.expand import no_such_point
from moorage.config.load import Reading
from moorage.config.points import GROUP_POINTS
from moorage.config.resolve import resolve_profiles
from moorage.config.rules import check_extenders, check_process_settings
from moorage.config.schema import Document, LeaderElection, TLSConfig
from moorage.config.versions import KUBE_SCHEDULER, POLICY, V1, Catalogue, Version
from moorage.documents.faults import FieldPath, shown
from moorage.documents.validation import describe
from moorage.kube.duration import seconds
from moorage.kube.features import OLDEST, Features
from moorage.sdk import PluginArgs

# By point and earlier point: the plugins that fail every pod there without the earlier step.
PREREQUISITES: dict[tuple[str, str], tuple[str, ...]] = {
    ("filter", "preFilter"): (
        "NodePorts",
        "NodeResourcesFit",
        "VolumeRestrictions",
        "VolumeBinding",
        "PodTopologySpread",
        "InterPodAffinity",
        "DynamicResources",
        "NodeDeclaredFeatures",
    ),
    ("score", "preFilter"): ("DynamicResources",),
    ("score", "preScore"): ("TaintToleration", "PodTopologySpread", "InterPodAffinity"),
    ("reserve", "preFilter"): ("VolumeBinding", "DynamicResources"),
    ("preBind", "preFilter"): ("VolumeBinding", "DynamicResources"),
    ("preBind", "reserve"): ("VolumeBinding",),
}
_TO_SCORE_STORAGE = {
    (point, "preFilter"): (*PREREQUISITES.get((point, "preFilter"), ()), "VolumeBinding")
    for point in ("preScore", "score")
}
_CONTENT_TYPES = ("application/vnd.kubernetes.protobuf", "application/json", "application/yaml")
_DURATIONS = ("leaseDuration", "renewDeadline", "retryPeriod", "httpTimeout")
_NULL = object()


def check_compatibility(
    reading: Reading, catalogue: Catalogue, features: Features = OLDEST
) -> None:
    """Add to the reading's findings all that would stop this version of kube-scheduler."""
    document, findings = reading.document, reading.findings
    check_process_settings(document, findings)
    check_extenders(document.extenders, findings)
    if reading.version is not V1:
        field, name = "kind" if reading.version is POLICY else "apiVersion", reading.version.name
        remedy = "`moorage convert` rewrites the file as v1"
        findings.fault((field,), f"a current kube-scheduler cannot load {name}; {remedy}")
        return
    _check_syntax(reading)
    version = KUBE_SCHEDULER.under(features)
    in_tree = {name: catalogue[name] for name in version.in_tree}
    for index, profile in enumerate(resolve_profiles(document, version, in_tree, findings)):
        for name, point, earlier in missing_steps(profile.points, features):
            message = f'"{name}" fails every pod at {point} unless it runs here; enable it'
            findings.fault(("profiles", index, "plugins", earlier), message)
    _check_empty_fields(reading, version, in_tree)
    _check_connection(document, findings)
    if document.leader_election.leader_elect:
        _check_election(document.leader_election, findings)
    for index, extender in enumerate(document.extenders):
        _check_pem(extender.tls_config, ("extenders", index, "tlsConfig"), findings)


def missing_steps(
    points: Mapping[str, Sequence[str]], features: Features
) -> Iterator[tuple[str, str, str]]:
    """Yield each plugin that runs at a point without a step it needs: name, point, that step."""
    prerequisites = PREREQUISITES | (_TO_SCORE_STORAGE if features.storage_capacity_scoring else {})
    for (point, earlier), plugins in prerequisites.items():
        for name in points[point]:
            if name in plugins and name not in points[earlier]:
                yield name, point, earlier


def _check_syntax(reading: Reading) -> None:
    """Report the YAML and JSON that kubectl reads and kube-scheduler does not."""
    text, findings = reading.source.text, reading.findings
    if reading.number:
        findings.fault((), "kube-scheduler reads only the first document; remove the `---` above")
    elif text.lstrip().startswith("{"):
        try:
            orjson.loads(text)
        except orjson.JSONDecodeError as error:
            findings.fault((), f'begins with "{{", so kube-scheduler wants plain JSON: {error}')
    elif "<<" in text:
        with suppress(yaml.YAMLError):  # Moorage's own reader has had its say on the syntax.
            for path in _merged_twice(next(yaml.compose_all(text, yaml.BaseLoader)), ()):
                message = "also comes from `<<`, which kube-scheduler takes for a repeated key"
                findings.fault(path, f"{message}; write the fields out")


def _merged_twice(node: yaml.Node, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _merged_twice(item, (*path, index))
    elif isinstance(node, yaml.MappingNode):
        fields = list(_fields(node))
        if any(key.value == "<<" for key, _ in node.value):
            counts = Counter(name for name, _ in fields)
            yield from ((*path, name) for name, count in counts.items() if count > 1)
        for name, value in fields:
            yield from _merged_twice(value, (*path, name))


def _fields(mapping: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    for key, value in mapping.value:
        if key.value != "<<" or key.style:
            yield key.value, value
        else:
            for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                yield from _fields(merged)


def _check_empty_fields(reading: Reading, version: Version, in_tree: Catalogue) -> None:
    """Report the null fields that kube-scheduler does not take for absent ones."""
    written = _nulls_marked(reading.written)
    parts: list[tuple[type[BaseModel], Any, FieldPath]] = [(Document, written, ())]
    for index, profile in enumerate(reading.document.profiles):
        for number, entry in enumerate(profile.plugin_config):
            plugin = in_tree.get(entry.name)
            if plugin and plugin.Args is not PluginArgs and isinstance(entry.args, dict):
                args = written["profiles"][index]["pluginConfig"][number]["args"]
                at = ("profiles", index, "pluginConfig", number, "args")
                parts.append((plugin.Args, args, at))
    for model, value, path in parts:
        try:
            model.model_validate(value, context=version.features)
        except ValidationError as error:
            for details in error.errors(include_url=False):
                if details["input"] is not _NULL:
                    continue
                if details["type"] == "extra_forbidden":
                    fault = describe(model, details)
                    reading.findings.fault((*path, *fault.path), fault.message)
                elif (field := details["loc"][-1]) in GROUP_POINTS and field not in version.points:
                    reading.findings.fault(details["loc"], no_such_point(str(field), version))
                elif field in _DURATIONS:
                    reading.findings.fault(details["loc"], "has no value; write one, or remove it")


def _nulls_marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _NULL if item is None else _nulls_marked(item) for key, item in value.items()}
    return [_nulls_marked(item) for item in value] if isinstance(value, list) else value


def _check_connection(document: Document, findings: Findings) -> None:
    connection = document.client_connection
    if connection.content_type not in ("", *_CONTENT_TYPES):
        message = f"must be {' or '.join(_CONTENT_TYPES)}, not {shown(connection.content_type)}"
        findings.fault(("clientConnection", "contentType"), message)
    if abs(connection.qps) > 3.4e38:
        findings.fault(("clientConnection", "qps"), "is too large for 32 bits; -1 means no limit")


def _check_election(election: LeaderElection, findings: Findings) -> None:
    """Check the rules that kube-scheduler meets only after it has loaded the file."""
    renew, retry = seconds(election.renew_deadline) or 10, seconds(election.retry_period) or 2
    if 0 < renew <= 1.2 * retry:
        message = f"must be longer than 1.2 times retryPeriod, which is {retry:g}s"
        findings.fault(("leaderElection", "renewDeadline"), message)
    for field, name in (
        ("resourceName", election.resource_name),
        ("resourceNamespace", election.resource_namespace),
    ):
        if name and not is_lease_name(name):
            message = f'{shown(name)} is not a valid name; use lower-case letters, digits and "-"'
            findings.fault(("leaderElection", field), message)


def _check_pem(tls: TLSConfig, path: FieldPath, findings: Findings) -> None:
    for field, data, what in (
        ("caData", tls.ca_data, "certificate"),
        ("certData", tls.cert_data, "certificate"),
        ("keyData", tls.key_data, "private key"),
    ):
        if data and not _is_pem(data, what):
            findings.fault((*path, field), f"must be the base64 of a PEM {what}")


def _is_pem(data: str, what: str) -> bool:
    try:
        text = base64.b64decode(re.sub("[\r\n]", "", data), validate=True).decode("ascii", "ignore")
        if what == "certificate":
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ValueError, ssl.SSLError):
        return False
    return f"{what.upper()}-----" in text
