"""The `moorage check` command."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

import orjson
import typer

from moorage.cli.common import Format, KubernetesVersion, Output, Plugins, plain_errors
from moorage.config.load import Configuration, load
from moorage.config.versions import Catalogue
from moorage.documents.faults import Fault, InvalidInput, Json
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.framework.registry import load_catalogue
from moorage.kube.features import Features, features_for


def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Configuration files.")],
    plugins: Plugins = None,
    kubernetes_version: KubernetesVersion = None,
    output: Output = Format.TEXT,
) -> None:
    """Validate configuration files and show their expanded profiles. Exits 1 if any is invalid."""
    with plain_errors():
        features = features_for(kubernetes_version)
    try:
        catalogue = load_catalogue(plugins or [])
        results = [_result(file, catalogue, features) for file in files]
    except InvalidInput as error:
        results = [error] * len(files)
    for file, result in zip(files, results, strict=True):
        if output is Format.JSON:
            print(orjson.dumps({"file": file} | _as_json(result)).decode())
        elif isinstance(result, InvalidInput):
            print(result, file=sys.stderr)
        else:
            _show(file, result)
    if any(isinstance(result, InvalidInput) for result in results):
        raise typer.Exit(1)


def _result(file: str, catalogue: Catalogue, features: Features) -> Configuration | InvalidInput:
    try:
        configuration = load(Source.read(Path(file)), catalogue, features=features)
    except InvalidInput as error:
        return error
    try:
        return Profiles(configuration, catalogue).configuration
    except InvalidInput as error:
        # A plugin may have failed to start because its args went to a misspelt name.
        unused = [warning for warning in configuration.warnings if "pluginConfig" in warning.path]
        return InvalidInput([*error.faults, *unused])


def _as_json(result: Configuration | InvalidInput) -> Json:
    if isinstance(result, InvalidInput):
        return {"errors": list(map(_fault, result.faults))}
    return {
        "profiles": {p.name: p.plugin_lists() for p in result.profiles},
        "pluginConfig": {p.name: p.plugin_config(as_scheduler_reads=True) for p in result.profiles},
        "warnings": list(map(_fault, result.warnings)),
    }


def _fault(fault: Fault) -> Json:
    return {"path": fault.field, "message": fault.message, "file": fault.file, "line": fault.line}


def _show(file: str, configuration: Configuration) -> None:
    for warning in configuration.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{file} is valid.")
    for profile in configuration.profiles:
        print(f"\nprofile {profile.name if profile.name.isprintable() else ascii(profile.name)}")
        scores = [f"{name}:{weight}" for name, weight in profile.weights.items()]
        width = max(map(len, profile.points)) + 2
        for point, names in (profile.points | {"score": scores}).items():
            if names:
                line = f"  {point:<{width}}{', '.join(names)}"
                print(textwrap.fill(line, 100, subsequent_indent=" " * (width + 2)))
        print("  pluginConfig")
        for name, args in profile.plugin_config(as_scheduler_reads=True).items():
            if args:
                print(f"    {name}: {orjson.dumps(args).decode()}")
