"""Rewriting any configuration that Moorage reads as a v1 file for a current kube-scheduler."""

from collections.abc import Iterator

import orjson

from moorage.config.compatibility import check_compatibility, missing_steps
from moorage.config.legacy import Draft, replace_legacy_plugins
from moorage.config.load import Configuration, Reading
from moorage.config.resolve import ResolvedProfile
from moorage.config.schema import Profile
from moorage.config.settings import SETTINGS
from moorage.config.versions import KIND, LEGACY_POINTS, V1, V1_POINTS, Catalogue
from moorage.documents.faults import Json
from moorage.documents.source import Source

# No older format knew these, and without them gated pods and pods with claims go wrong.
_NEWER_PLUGINS = ("SchedulingGates", "DynamicResources")


def as_v1(configuration: Configuration, catalogue: Catalogue) -> tuple[Json, list[str]]:
    """Return the configuration as a v1 document, and the warnings for its owner."""
    written = configuration.document
    notes: list[str] = []
    fields = written.model_dump(by_alias=True, exclude_unset=True, exclude={"api_version", "kind"})
    document = {"apiVersion": V1.api_version, "kind": KIND, **fields}
    if not written.extenders:
        document.pop("extenders", None)
    is_older = configuration.version is not V1
    # All or none: profiles must write their queueSort alike.
    if is_older or any(map(_is_outdated, configuration.profiles)):
        document["profiles"] = []
        pairs = zip(written.profiles or [Profile()], configuration.profiles, strict=True)
        for profile, resolved in pairs:
            draft = Draft(profile, resolved)
            notes += replace_legacy_plugins(draft, configuration.named_plugins)
            if is_older:
                notes += _add_newer_plugins(draft, profile)
            while step := next(missing_steps(draft.points), None):
                draft.add(step[0], step[2])
            document["profiles"].append(_spelled_out(draft, profile, resolved))
    for profile_fields in document.get("profiles", ()):
        for entry in profile_fields.get("pluginConfig", ()):
            _drop_version(entry)
    return document, list(dict.fromkeys([*notes, *_left_to_mend(document, catalogue)]))


def _is_outdated(profile: ResolvedProfile) -> bool:
    return any(name in LEGACY_POINTS for name in profile.args) or any(missing_steps(profile.points))


def _add_newer_plugins(draft: Draft, written: Profile) -> Iterator[str]:
    disabled = {
        entry.name for each in written.plugins.by_section().values() for entry in each.disabled
    }
    added = [name for name in _NEWER_PLUGINS if name not in disabled]
    for name in added:
        for point in V1_POINTS[name].split():
            draft.add(name, point, before="DefaultPreemption")
    if draft.runs("DefaultPreemption"):
        draft.add("DefaultPreemption", "preEnqueue")
    if added:
        yield f"added {' and '.join(added)}, which Kubernetes has gained since"


def _spelled_out(draft: Draft, written: Profile, resolved: ResolvedProfile) -> Json:
    """List every point in full: v1's defaults differ in their plugins, order and weights."""
    plugins: Json = {"multiPoint": {"disabled": [{"name": "*"}]}}
    for point, names in draft.points.items():
        entries = [
            {"name": name, **({"weight": draft.weights[name]} if point == "score" else {})}
            for name in names
        ]
        if entries:
            plugins[point] = {"enabled": entries}
    if resolved.ignored_by_scheduler and not draft.runs("NodeResourcesFit"):
        draft.args.setdefault("NodeResourcesFit", {})  # kube-scheduler lists those resources here.
    if optional := resolved.settings.optional_plugins:
        draft.args[SETTINGS]["optionalPlugins"] = list(filter(draft.runs, optional))
    profile: Json = {"schedulerName": resolved.name}
    if written.percentage_of_nodes_to_score is not None:
        profile["percentageOfNodesToScore"] = written.percentage_of_nodes_to_score
    config = [{"name": name, "args": args} for name, args in draft.args.items()]
    return profile | {"plugins": plugins} | ({"pluginConfig": config} if config else {})


def _drop_version(entry: Json) -> None:
    if entry.get("name") in V1.in_tree and isinstance(args := entry.get("args"), dict):
        entry["args"] = {key: args[key] for key in args if key not in ("apiVersion", "kind")}


def _left_to_mend(document: Json, catalogue: Catalogue) -> Iterator[str]:
    reading = Reading(Source(orjson.dumps(document)))
    check_compatibility(reading, catalogue)
    # A plugin has the same fault at each of its points.
    for fault in {fault.message: fault for fault in reading.findings.faults}.values():
        yield f"kube-scheduler will not run the result: {fault}"
