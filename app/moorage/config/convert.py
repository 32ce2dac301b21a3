"""Any configuration that Moorage reads, as v1."""

from moorage.config.load import Configuration
from moorage.config.resolve import ResolvedProfile
from moorage.config.schema import Profile
from moorage.config.versions import CLOUD_LIMITS, KIND, LEGACY_POINTS, V1
from moorage.documents.faults import Json


def as_v1(configuration: Configuration) -> tuple[Json, list[str]]:
    """Return the document, and what its reader should be told."""
    written = configuration.document
    document = written.model_dump(by_alias=True, exclude_unset=True)
    document.pop("apiVersion", None)
    document.pop("kind", None)
    if not written.extenders:
        document.pop("extenders", None)
    if configuration.version is not V1:
        pairs = zip(written.profiles or [Profile()], configuration.profiles, strict=True)
        document["profiles"] = [_spelled_out(*pair) for pair in pairs]
    used = {name for profile in configuration.profiles for name in profile.args}
    notes = []
    if dropped := [name for name in CLOUD_LIMITS if name in used]:
        notes.append(f"dropped {', '.join(dropped)}: v1 leaves volume limits to NodeVolumeLimits")
    if legacy := [name for name in LEGACY_POINTS if name in used]:
        notes.append(f"a current kube-scheduler lacks {', '.join(legacy)}; Moorage has them")
    return {"apiVersion": V1.api_version, "kind": KIND, **document}, notes


def _spelled_out(written: Profile, profile: ResolvedProfile) -> Json:
    """List every point in full: v1's defaults differ in their plugins, order and weights."""
    plugins: Json = {"multiPoint": {"disabled": [{"name": "*"}]}}
    for point, listed in profile.plugin_lists().items():
        entries = listed if point == "score" else [{"name": name} for name in listed]
        if kept := [entry for entry in entries if entry["name"] not in CLOUD_LIMITS]:
            plugins[point] = {"enabled": kept}
    config = [
        {"name": entry.name, "args": _unversioned(entry.name, entry.args)}
        for entry in written.plugin_config
        if entry.name not in CLOUD_LIMITS and entry.args is not None
    ]
    return {"schedulerName": profile.name, "plugins": plugins} | (
        {"pluginConfig": config} if config else {}
    )


def _unversioned(plugin: str, args: object) -> object:
    if isinstance(args, dict) and plugin in V1.in_tree:
        return {key: value for key, value in args.items() if key not in ("apiVersion", "kind")}
    return args
