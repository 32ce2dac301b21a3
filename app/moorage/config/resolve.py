"""From a decoded configuration to its resolved profiles."""

from dataclasses import dataclass

from moorage.config import schema
from moorage.config.args import resolve_args
from moorage.config.attachment import left_to_others
from moorage.config.decode import Findings
from moorage.config.expand import expand
from moorage.config.points import points_served
from moorage.config.settings import SETTINGS, Settings
from moorage.config.versions import NEWER_PLUGINS, Catalogue, Version
from moorage.documents.faults import FieldPath, Json, suggestion
from moorage.kube.features import Features
from moorage.sdk import GroupPlugin, PluginArgs

DEFAULT_NAME = "default-scheduler"


@dataclass(frozen=True)
class ResolvedProfile:
    """A profile with every default applied: its plugins by point, their weights and args."""

    name: str
    points: dict[str, list[str]]
    weights: dict[str, int]
    args: dict[str, PluginArgs]
    """For each plugin in use."""
    settings: Settings
    ignored_by_scheduler: list[str]
    """What the extenders make kube-scheduler ignore. Moorage counts those of its own entry."""
    features: Features

    def plugin_lists(self) -> Json:
        """Return the plugin names at each point, and at score their weights too."""
        scores = [{"name": name, "weight": weight} for name, weight in self.weights.items()]
        return {**self.points, "score": scores}

    def plugin_config(self, *, as_scheduler_reads: bool = False) -> Json:
        """Return each plugin's args as JSON, as Moorage uses them or as kube-scheduler would."""
        config = {
            name: args.model_dump(mode="json", by_alias=True, exclude_none=True)
            for name, args in (self.args | {SETTINGS: self.settings}).items()
            if type(args).model_fields
        }
        if as_scheduler_reads and self.ignored_by_scheduler and "NodeResourcesFit" in config:
            config["NodeResourcesFit"]["ignoredResources"] = self.ignored_by_scheduler
        return config


def resolve_profiles(
    document: schema.Document, version: Version, catalogue: Catalogue, findings: Findings
) -> list[ResolvedProfile]:
    """Expand each profile and decode its args, recording what is wrong in `findings`."""
    known = version.known_plugins(catalogue)
    models = {name: catalogue[name].Args for name in known} | {SETTINGS: Settings}
    ignored = [
        resource.name
        for extender in document.extenders
        for resource in extender.managed_resources
        if resource.ignored_by_scheduler
    ]
    uncounted = _left_to_others(document, version, findings)
    written = document.profiles or [schema.Profile()]
    resolved: list[ResolvedProfile] = []
    for index, profile in enumerate(written):
        path = ("profiles", index)
        name = profile.scheduler_name
        if name is None and len(written) == 1:
            name = DEFAULT_NAME
        if not name:
            findings.fault((*path, "schedulerName"), "is required; pods pick a profile by it")
        elif name in (earlier.name for earlier in resolved):
            findings.fault((*path, "schedulerName"), f'"{name}" names two profiles; rename one')
        points, weights, in_use = expand(
            profile.plugins, version, known, (*path, "plugins"), findings
        )
        for plugin in in_use if not version.is_kube_scheduler else ():
            if plugin in NEWER_PLUGINS and not points_served(catalogue[plugin]):
                findings.warn((*path, "plugins"), f"Moorage does not evaluate {plugin}")
        if not version.is_kube_scheduler:
            _check_gangs(points, catalogue, (*path, "plugins"), findings)
        at = (*path, "pluginConfig")
        args = resolve_args(profile.plugin_config, in_use, models, version, at, findings)
        if ignored and "NodeResourcesFit" not in (*in_use, *args):
            message = "an extender's ignoredByScheduler needs NodeResourcesFit; enable it"
            findings.fault((*path, "plugins"), message)
        if uncounted and (fit := args.get("NodeResourcesFit")):
            args["NodeResourcesFit"] = _also_ignoring(fit, uncounted)
        settings = _settings(args.get(SETTINGS), profile, in_use, at, findings)
        resolved.append(
            ResolvedProfile(
                name or "",
                points,
                weights,
                {plugin: args[plugin] for plugin in in_use if plugin in args},
                settings,
                ignored,
                version.features,
            )
        )
        if profile.plugins.queue_sort != written[0].plugins.queue_sort or _sorts_differently(
            resolved[0], resolved[-1]
        ):
            _report_queue_sort(path, findings)
    return resolved


def _check_gangs(
    points: dict[str, list[str]], catalogue: Catalogue, path: FieldPath, findings: Findings
) -> None:
    names = [name for name in points["permit"] if issubclass(catalogue[name], GroupPlugin)]
    if len(names) > 1:
        findings.fault(path, f"{' and '.join(names)} each say what a gang is; keep one")
    elif names and "NodeResourcesFit" not in points["filter"]:
        outcome = "so its plans will not fit; enable the filters that kube-scheduler has"
        findings.warn(path, f"{names[0]} plans without NodeResourcesFit, {outcome}")


def _left_to_others(document: schema.Document, version: Version, findings: Findings) -> list[str]:
    """Return the resources that Moorage does not count, and warn of each that is another's."""
    names = []
    for path, name in left_to_others(document.extenders):
        names.append(name)
        if not version.is_kube_scheduler:  # That file need not be Moorage's too.
            outcome = f'and does not count "{name}"'
            findings.warn(path, f"Moorage takes this entry for another extender's, {outcome}")
    return names


def _also_ignoring(fit: PluginArgs, resources: list[str]) -> PluginArgs:
    names = dict.fromkeys([*(dict(fit)["ignored_resources"] or ()), *resources])
    return fit.model_copy(update={"ignored_resources": list(names)})


def _settings(
    args: PluginArgs | None,
    profile: schema.Profile,
    in_use: list[str],
    path: FieldPath,
    findings: Findings,
) -> Settings:
    settings = args if isinstance(args, Settings) else Settings()
    for number, name in enumerate(settings.optional_plugins):
        if name not in in_use:
            index = [entry.name for entry in profile.plugin_config].index(SETTINGS)
            message = f'"{name}" is not enabled in this profile; {suggestion(name, in_use)}'
            findings.fault((*path, index, "args", "optionalPlugins", number), message)
    return settings


def _sorts_differently(first: ResolvedProfile, other: ResolvedProfile) -> bool:
    sorters = [[(n, each.args.get(n)) for n in each.points["queueSort"]] for each in (first, other)]
    return all(sorters) and sorters[0] != sorters[1]


def _report_queue_sort(path: FieldPath, findings: Findings) -> None:
    message = "profiles share one queue, so write this section and its args as profiles[0] does"
    findings.fault((*path, "plugins", "queueSort"), message)
