"""The `moorage convert` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.common import KubernetesVersion, Plugins, plain_errors
from moorage.config.convert import as_v1
from moorage.config.load import load
from moorage.config.policy.selection import Leniency
from moorage.documents.source import Source
from moorage.documents.yaml_text import as_yaml
from moorage.framework.registry import load_catalogue
from moorage.kube.features import features_for


def convert(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A Policy, or a configuration of any version.")
    ],
    merge: Annotated[
        bool,
        typer.Option("--merge", help="Join a Policy's custom entries of one kind, as 1.22 did."),
    ] = False,
    plugins: Plugins = None,
    kubernetes_version: KubernetesVersion = None,
) -> None:
    """Print an older configuration as a v1 file that a current kube-scheduler runs."""
    with plain_errors():
        features = features_for(kubernetes_version)
        leniency = Leniency(drop_retired=True, merge=merge)
        catalogue = load_catalogue(plugins or [])
        configuration = load(Source.read(file), catalogue, leniency, features)
        document, notes = as_v1(configuration, catalogue)
    for note in (*configuration.warnings, *notes):
        print(f"warning: {note}", file=sys.stderr)
    print(as_yaml(document), end="")
