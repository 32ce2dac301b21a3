"""Rewriting any configuration that Moorage reads as a v1 file for a current kube-scheduler."""

from collections.abc import Iterator

import orjson

from moorage.config.compatibility import check_compatibility, missing_steps
from moorage.config.legacy import Draft, replace_legacy_plugins
from moorage.config.load import Configuration, Reading
from moorage.config.resolve import ResolvedProfile
from moorage.config.schema import Profile
from moorage.config.settings import SETTINGS
from moorage.config.versions import KIND, LEGACY_POINTS, V1, Catalogue
from moorage.documents.faults import Json
from moorage.documents.source import Source
from moorage.kube.features import Features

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
                notes += _add_newer_plugins(draft, profile, resolved.features)
            while step := next(missing_steps(draft.points, resolved.features), None):
                draft.add(step[0], step[2])
            document["profiles"].append(_spelled_out(draft, profile, resolved))
    for profile_fields in document.get("profiles", ()):
        for entry in profile_fields.get("pluginConfig", ()):
            _drop_version(entry)
    return document, list(
        dict.fromkeys([*notes, *_left_to_mend(document, catalogue, configuration.features)])
    )


def _is_outdated(profile: ResolvedProfile) -> bool:
    is_legacy = any(name in LEGACY_POINTS for name in profile.args)
    return is_legacy or any(missing_steps(profile.points, profile.features))


def _add_newer_plugins(draft: Draft, written: Profile, features: Features) -> Iterator[str]:
    disabled = {
        entry.name for each in written.plugins.by_section().values() for entry in each.disabled
    }
    version = V1.under(features)
    added = [name for name in (*_NEWER_PLUGINS, *features.added_defaults) if name not in disabled]
    for name in added:
        for point in draft.points.keys() & version.in_tree[name].split():
            draft.add(name, point, before="DefaultPreemption")
        if name in draft.points["score"]:
            draft.weights[name] = version.defaults["multiPoint"][name]
    if draft.runs("DefaultPreemption"):
        draft.add("DefaultPreemption", "preEnqueue")
    if added:
        names = " and ".join(filter(None, (", ".join(added[:-1]), added[-1])))
        yield f"added {names}, which Kubernetes has gained since"


def _spelled_out(draft: Draft, written: Profile, resolved: ResolvedProfile) -> Json:
    """List every point in full: v1's defaults differ in their plugins, order and weights."""
    plugins: Json = {"multiPoint": {"disabled": [{"name": "*"}]}}
    listed = (*written.plugins.multi_point.enabled, *written.plugins.placement_score.enabled)
    by_point = {"score": draft.weights, "placementScore": {e.name: e.weight or 1 for e in listed}}
    for point, names in draft.points.items():
        weights = by_point.get(point, {})
        entries = [{"name": n, **({"weight": weights[n]} if n in weights else {})} for n in names]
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


def _left_to_mend(document: Json, catalogue: Catalogue, features: Features) -> Iterator[str]:
    reading = Reading(Source(orjson.dumps(document)))
    check_compatibility(reading, catalogue, features)
    # A plugin has the same fault at each of its points.
    for fault in {fault.message: fault for fault in reading.findings.faults}.values():
        yield f"kube-scheduler will not run the result: {fault}"
