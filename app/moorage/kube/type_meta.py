"""What a manifest's `apiVersion` and `kind` stand for, so that none is passed over by mistake."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias
from unicodedata import normalize

from moorage.documents.faults import InvalidInput, Json, invalid, nearest, printable, shown
from moorage.kube import kinds
from moorage.kube.kinds import Kind

Warn: TypeAlias = Callable[[str], object]

WORKLOADS = (*kinds.CONTROLLERS, kinds.CRON_JOB)
"""Kubernetes' own kinds that make pods."""

_API_VERSIONS = {kind.name: kind.api_version for kind in (*kinds.BUILT_IN, *WORKLOADS)}
# The rest of the core and apps groups, which hold nothing that gets a node.
_UNRELATED = frozenset((
    "Binding", "ComponentStatus", "ConfigMap", "ControllerRevision", "Endpoints", "Event",
    "PodTemplate", "Secret", "ServiceAccount",
))  # fmt: skip
_ALIKE = 0.84
_ALIKE_IN_CORE = 0.7  # Nobody can add a kind to these groups, so a looser likeness is a slip.


def identify(manifest: Json, wanted: Sequence[Kind], warn: Warn) -> Kind | None:
    """Return which of the wanted kinds a manifest is, if any.

    Raise InvalidInput if its kind or apiVersion is plainly a mistake, and warn if it may be.
    """
    name, api_version = manifest["kind"], _api_version(manifest)
    for kind in wanted:
        if kind.name == name and (kind.describes(api_version, name) or _moved(api_version, kind)):
            if api_version not in (None, kind.api_version) and _is_kubernetes(
                name, kind.api_version
            ):
                warn(
                    f"{describe(manifest)} was read as {kind.api_version}; "
                    "a current cluster refuses its apiVersion"
                )
            return kind
    if right := _API_VERSIONS.get(name) or _wanted_version(name, wanted):
        _check_group(manifest, right, warn)
    elif "." in _group(api_version or ""):
        _check_custom_kind(manifest, wanted, warn)
    elif name not in _UNRELATED:
        _check_unknown_kind(manifest, wanted, warn)
    return None


def describe(manifest: Json) -> str:
    """Name a manifest's type for a warning, as in "a batch/v1 CronJob"."""
    words = (_api_version(manifest), manifest["kind"])
    name = printable(" ".join(word[:100] for word in words if word))
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def holds_pods(manifest: Json) -> bool:
    """Whether there is a pod's spec anywhere in a manifest. A PodTemplate's starts no pod."""
    waiting: list[object] = [] if manifest["kind"] in _UNRELATED else [manifest.get("spec")]
    for part in waiting:
        if isinstance(part, dict):
            if isinstance(part.get("containers"), list):
                return True
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part
    return False


def wrong_api_version(manifest: Json, right: str) -> InvalidInput:
    """Return the error for a manifest whose kind is not in its apiVersion's group."""
    given = shown(manifest["apiVersion"])
    return invalid(f'must be "{right}" for a {manifest["kind"]}, not {given}', "apiVersion")


def _check_group(manifest: Json, right: str, warn: Warn) -> None:
    """Judge a known kind by the group that it was given."""
    api_version = _api_version(manifest)
    group, own = _group(api_version or right), _group(right)
    if group == own or (group, own) == ("extensions", "apps"):
        return
    if "." not in group or (_is_kubernetes(manifest["kind"], right) and _passes_for(group, own)):
        raise wrong_api_version(manifest, right)
    warn(f"{describe(manifest)} was not read, since it is not the {manifest['kind']} of {right}")


def _check_custom_kind(manifest: Json, wanted: Sequence[Kind], warn: Warn) -> None:
    """Judge a kind in a group such as example.com, which is suspect only beside a wanted one."""
    name, group = manifest["kind"], _group(manifest["apiVersion"])
    siblings = tuple(kind.name for kind in wanted if kind.group == group)
    if meant := siblings and _nearest(normalize("NFKC", name[:100]), siblings, _ALIKE):
        if meant in _API_VERSIONS or meant.lower() == name.lower():
            raise _misspelt(name, meant)
        warn(f'{describe(manifest)} was not read; did you mean "{meant}"?')


def _check_unknown_kind(manifest: Json, wanted: Sequence[Kind], warn: Warn) -> None:
    """Judge a kind that has no apiVersion, or one that only Kubernetes can use."""
    name, api_version = manifest["kind"], _api_version(manifest)
    is_core = api_version in ("v1", "apps/v1", "batch/v1")
    names = (*_API_VERSIONS, *_UNRELATED, *(kind.name for kind in wanted))
    meant = _nearest(name[:100], names, _ALIKE_IN_CORE if is_core else _ALIKE)
    if meant and meant not in _UNRELATED:
        raise _misspelt(name, meant)
    if is_core and holds_pods(manifest):
        choices = ", ".join(("Pod", *(kind.name for kind in WORKLOADS)))
        raise invalid(f"unknown kind {shown(name)}; choose from {choices}", "kind")
    if _group(api_version or "") not in ("autoscaling", "extensions"):
        warn(f"{describe(manifest)} was not read, since its kind is unknown")


def _misspelt(name: str, meant: str) -> InvalidInput:
    return invalid(f'unknown kind {shown(name)}; did you mean "{meant}"?', "kind")


_nearest = lru_cache(maxsize=256)(nearest)


def _api_version(manifest: Json) -> str | None:
    api_version = manifest.get("apiVersion")
    return api_version if api_version and isinstance(api_version, str) else None


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def _wanted_version(name: str, wanted: Sequence[Kind]) -> str | None:
    return next((kind.api_version for kind in wanted if kind.name == name), None)


def _is_kubernetes(name: str, api_version: str) -> bool:
    return _API_VERSIONS.get(name) == api_version


def _passes_for(group: str, own: str) -> bool:
    """Whether a group is another of Kubernetes' own, or a misspelling of the right one."""
    is_reserved = group.endswith(".k8s.io") and group.count(".") == 2
    return is_reserved or bool(_nearest(group[:100], (own,), _ALIKE))


def _moved(api_version: str | None, kind: Kind) -> bool:
    """Whether this is a workload in the group that had them first, or with no version at all."""
    first = (api_version or "").partition("/")[0]
    return kind.group in ("apps", "batch") and first in ("extensions", kind.group)
