"""A profile's `pluginConfig`, decoded into each plugin's Args."""

from collections.abc import Mapping

import orjson
from pydantic import ValidationError

from moorage.config.decode import Findings
from moorage.config.expand import no_effect
from moorage.config.schema import PluginConfig
from moorage.config.settings import SETTINGS
from moorage.config.versions import CLOUD_LIMITS, VERSIONS, Version
from moorage.documents.faults import Fault, FieldPath, nearest, shown
from moorage.documents.validation import describe
from moorage.sdk import PluginArgs


def resolve_args(
    entries: list[PluginConfig],
    in_use: list[str],
    models: Mapping[str, type[PluginArgs]],
    version: Version,
    path: FieldPath,
    findings: Findings,
) -> dict[str, PluginArgs]:
    """Return the args of each plugin in use, and of any other that is configured."""
    given: dict[str, tuple[FieldPath, object]] = {}
    for index, entry in enumerate(entries):
        name, at = entry.name, (*path, index)
        if name in given:
            findings.fault((*at, "name"), f'"{name}" is configured twice; keep one entry')
            continue
        given[name] = ((*at, "args"), {} if entry.args is None else entry.args)
        if name in CLOUD_LIMITS and name not in version.in_tree:
            findings.fault((*at, "name"), f'"{name}" was removed from v1; remove this entry')
        elif name not in models:
            findings.warn((*at, "name"), no_effect(name, models))
        elif name not in (*in_use, SETTINGS):
            findings.warn((*at, "name"), f'"{name}" is not enabled, so this has no effect')
    resolved = {}
    for name in dict.fromkeys([*in_use, *given, SETTINGS]):
        model = models.get(name)
        if model is PluginArgs and name in version.in_tree:  # kube-scheduler does not read these.
            resolved[name] = PluginArgs()
        elif model:
            at, args = given.get(name, ((*path, name, "args"), {}))
            # This one plugin checks its rules itself, so only when it is built.
            rules_apply = name != "NodeResourcesFit" or name in in_use
            own = Findings()
            if decoded := _decode(name, model, args, rules_apply, version, at, own):
                resolved[name] = decoded
            if own.faults and name not in given:
                _report_missing_entry(name, own.faults, entries, models, path, findings)
            else:
                for fault in own.faults:
                    findings.fault(fault.path, fault.message)
    return resolved


def _report_missing_entry(
    name: str,
    faults: list[Fault],
    entries: list[PluginConfig],
    models: Mapping[str, type[PluginArgs]],
    path: FieldPath,
    findings: Findings,
) -> None:
    """Report that a plugin cannot do without args: at the misspelt entry, if there is one."""
    unknown = {entry.name: index for index, entry in enumerate(entries) if entry.name not in models}
    if (written := nearest(name, unknown)) is not None:
        message = f'there is no plugin "{written}", and {name} needs args; did you mean "{name}"?'
        findings.fault((*path, unknown[written], "name"), message)
        return
    for fault in faults:
        findings.fault(fault.path, f'{fault.message}; pluginConfig has no entry named "{name}"')


def _decode(
    name: str,
    model: type[PluginArgs],
    args: object,
    rules_apply: bool,
    version: Version,
    path: FieldPath,
    findings: Findings,
) -> PluginArgs | None:
    if not isinstance(args, dict):
        findings.fault(path, f"must be an object, not {shown(args)}")
        return None
    args = dict(args)
    api_versions = [version.api_version] if version.is_kube_scheduler else list(VERSIONS)
    for field, allowed in (("kind", [f"{name}Args"]), ("apiVersion", api_versions)):
        is_own = field in {each.alias for each in model.model_fields.values()}
        if not is_own and (value := args.pop(field, allowed[0])) not in allowed:
            findings.fault((*path, field), f'must be "{allowed[0]}", not {shown(value)}')
    try:
        # Read as JSON, strict mode still takes a list for a tuple and a string for an enum.
        return model.model_validate_json(orjson.dumps(args), strict=True, context=version.features)
    except ValidationError as error:
        for details in error.errors(include_url=False):
            is_decoding = details["type"] == "extra_forbidden" or details["type"].endswith("_type")
            if rules_apply or is_decoding:
                fault = describe(model, details)
                findings.fault((*path, *fault.path), fault.message)
    except Exception as error:
        findings.fault(path, f"the Args of {name} raised {type(error).__name__}: {error}")
    return None
