"""From a profile's `plugins` to the list that runs at each extension point."""

from collections.abc import Mapping
from itertools import dropwhile
from typing import NamedTuple

from moorage.config.decode import Findings
from moorage.config.points import GROUP_POINTS
from moorage.config.schema import Plugins, PluginSet
from moorage.config.versions import CLOUD_LIMITS, IN_TREE, KUBE_SCHEDULER, V1, Version
from moorage.documents.faults import FieldPath, nearest
from moorage.kube.features import FEATURES

_NEEDED = {"queueSort": "PrioritySort", "bind": "DefaultBinder"}
_WITHOUT_SUCCESSOR = {
    "ServiceAffinity": "give the pods podAffinity or topologySpreadConstraints",
    "NodePreferAvoidPods": "taint the nodes",
}


class Entry(NamedTuple):
    """An enabled plugin, with its weight and the place that enables it."""

    name: str
    weight: int
    path: FieldPath


class Expansion(NamedTuple):
    """A profile's plugins at each extension point, in order, and the scorers' weights."""

    points: dict[str, list[str]]
    weights: dict[str, int]
    in_use: list[str]
    """Each plugin in the merged multiPoint list or at some point."""


def expand(
    plugins: Plugins,
    version: Version,
    known: Mapping[str, frozenset[str]],
    path: FieldPath,
    findings: Findings,
) -> Expansion:
    """Merge a profile's `plugins` with the version's defaults, and expand multiPoint."""
    sections = plugins.by_section()
    for point in GROUP_POINTS:
        if point not in version.points:
            del sections[point]
            if plugins.is_written(point):
                findings.fault((*path, point), no_such_point(point, version))
    if "multiPoint" not in version.defaults:
        if sections["multiPoint"] != PluginSet():
            findings.warn((*path, "multiPoint"), f"{version.name} ignores multiPoint; use v1")
        sections["multiPoint"] = PluginSet()
    merged = {}
    for name, section in sections.items():
        _check_disabled(section, known, (*path, name), findings)
        entries = _merge(version.defaults.get(name, {}), section, (*path, name))
        merged[name] = [e for e in entries if _is_known(e, name, version, known, findings)]
    points = {
        point: _order(point, merged, sections[point], known, findings) for point in version.points
    }
    for point, usual in _NEEDED.items():
        if not points[point] and not sections[point].enabled:
            remedy = f"add under `plugins`:\n  {point}:\n    enabled: [{{name: {usual}}}]"
            findings.fault((*path, point), f"a profile needs a {point} plugin; {remedy}")
    if len(sorters := points["queueSort"]) > 1 or len(merged["queueSort"]) > 1:
        names = " and ".join(sorters)
        findings.fault((*path, "queueSort"), f"only one may sort the queue; keep one of {names}")
    scorers = [e for e in merged["score"] + merged["multiPoint"] if "score" in known[e.name]]
    weights = _weights(scorers, findings)
    in_use = dict.fromkeys(entry.name for entries in merged.values() for entry in entries)
    return Expansion(points, {name: weights[name] for name in points["score"]}, list(in_use))


def _merge(defaults: Mapping[str, int], section: PluginSet, path: FieldPath) -> list[Entry]:
    disabled = {entry.name for entry in section.disabled}
    written = [
        Entry(entry.name, entry.weight, (*path, "enabled", index))
        for index, entry in enumerate(section.enabled)
    ]
    last_written = {entry.name: entry for entry in written}
    kept = [
        last_written.get(name, Entry(name, weight, path))
        for name, weight in defaults.items()
        if not {name, "*"} & disabled
    ]
    return kept + [entry for entry in written if entry not in kept]


def _order(
    point: str,
    merged: dict[str, list[Entry]],
    section: PluginSet,
    known: Mapping[str, frozenset[str]],
    findings: Findings,
) -> list[str]:
    disabled = {entry.name for entry in section.disabled}
    candidates = [
        entry
        for entry in merged["multiPoint"]
        if point in known[entry.name] and not {entry.name, "*"} & disabled
    ]
    own = _once_each(merged[point], findings)
    in_multi_point = {entry.name for entry in candidates}
    return [
        *(name for name in own if name in in_multi_point),
        *_once_each([entry for entry in candidates if entry.name not in own], findings),
        *(name for name in own if name not in in_multi_point),
    ]


def _once_each(entries: list[Entry], findings: Findings) -> list[str]:
    names: list[str] = []
    for entry in entries:
        if entry.name in names:
            findings.fault(entry.path, f'"{entry.name}" is enabled twice here; keep one')
        else:
            names.append(entry.name)
    return names


def _weights(entries: list[Entry], findings: Findings) -> dict[str, int]:
    weights: dict[str, int] = {}
    negative: Entry | None = None
    for entry in entries:
        if entry.name in weights:
            continue
        if negative and sum(weights.values()) < 0:
            message = f"{negative.weight} makes the sum of weights negative; use a positive weight"
            findings.fault((*negative.path, "weight"), message)
        weights[entry.name] = entry.weight or 1
        negative = entry if entry.weight < 0 else negative
    return weights


def _is_known(
    entry: Entry,
    section: str,
    version: Version,
    known: Mapping[str, frozenset[str]],
    findings: Findings,
) -> bool:
    name = entry.name
    if name in known and (section == "multiPoint" or section in known[name]):
        return True
    if name in known:
        points = ", ".join(point for point in version.points if point in known[name])
        message = f'"{name}" does not implement {section}; its points are {points}'
        if later := _gaining(name, section, version):
            message += f", and it gains {section} {_comes_with(later)}"
    elif later := _gaining(name, None, version):
        lacks = f'Kubernetes {version.features.version} has no plugin "{name}"'
        message = f"{lacks}; it comes {_comes_with(later)}"
    elif not name:
        message = "is required"
    elif name == "*":
        message = '"*" can only be disabled; name each plugin to enable'
    elif name in CLOUD_LIMITS:
        message = f'"{name}" was removed from v1; NodeVolumeLimits does its work'
    elif version.is_kube_scheduler:
        message = _not_in_kube_scheduler(name)
    elif name in IN_TREE:
        message = f'"{name}" is not in this version of the configuration; use v1'
    else:
        meant = nearest(name, known)
        remedy = f'did you mean "{meant}"?' if meant else "load your own with --plugins"
        message = f'there is no plugin "{name}"; {remedy}'
    findings.fault((*entry.path, "name"), message)
    return False


def no_such_point(point: str, version: Version) -> str:
    """Return the fault for one of the GROUP_POINTS in a version that lacks it."""
    if version.name != V1.name:
        return f"{version.name} has no such field; use v1"
    first = next(name for name, each in FEATURES.items() if point in V1.under(each).points)
    lacks = f"unknown field in Kubernetes {version.features.version}"
    return f"{lacks}; this extension point comes {_comes_with(first)}"


def _gaining(plugin: str, point: str | None, version: Version) -> str | None:
    """Return the first later Kubernetes that has the plugin, at the point if one is given."""
    names = list(FEATURES) if version.name == V1.name else []
    for name in dropwhile(version.features.version.__ne__, names):
        points = FEATURES[name].added_points.get(plugin, "").split()
        if points and (point is None or point in points):
            return name
    return None


def _comes_with(kubernetes: str) -> str:
    return f"with --kubernetes-version {kubernetes}"


def _not_in_kube_scheduler(name: str) -> str:
    if name in _WITHOUT_SUCCESSOR:
        remedy = f"{_WITHOUT_SUCCESSOR[name]} instead, or enable it only in Moorage's own --config"
    elif name in IN_TREE:
        remedy = "`moorage convert` replaces it"
    elif meant := nearest(name, KUBE_SCHEDULER.in_tree, cutoff=0.8):
        remedy = f'did you mean "{meant}"?'
    else:
        remedy = "a plugin of Moorage's goes only in Moorage's own --config"
    return f'a current kube-scheduler has no plugin "{name}"; {remedy}'


def _check_disabled(
    section: PluginSet, known: Mapping[str, frozenset[str]], path: FieldPath, findings: Findings
) -> None:
    for index, entry in enumerate(section.disabled):
        if entry.name not in (*known, *CLOUD_LIMITS, "*"):
            findings.warn((*path, "disabled", index, "name"), no_effect(entry.name, known))


def no_effect(name: str, known: Mapping[str, object]) -> str:
    """Return the warning for a name that is no plugin, with the nearest one that is."""
    if name in IN_TREE:
        return f'this version has no plugin "{name}", so this has no effect'
    meant = nearest(name, known)
    hint = f'; did you mean "{meant}"?' if meant else ""
    return f'there is no plugin "{name}", so this has no effect{hint}'
