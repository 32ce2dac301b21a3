"""The `moorage scheduler-config` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.common import KubernetesVersion, plain_errors
from moorage.config.attachment import DEFAULT_URL, attachment, moorage_entry
from moorage.config.audit import audit
from moorage.config.compatibility import check_compatibility
from moorage.config.load import Reading
from moorage.config.rules import check_tls_files
from moorage.documents.source import Source
from moorage.documents.yaml_text import as_yaml
from moorage.framework.registry import load_catalogue
from moorage.kube.features import Features, features_for

_Text = str | None


def scheduler_config(
    url: Annotated[
        _Text, typer.Option(help="Where kube-scheduler reaches Moorage.", show_default=DEFAULT_URL)
    ] = None,
    check: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Instead, find what is wrong with this one. Exits 1 if so."
        ),
    ] = None,
    scheduler_name: Annotated[
        list[str] | None, typer.Option(help="A profile of that kube-scheduler. Repeatable.")
    ] = None,
    weight: Annotated[
        int, typer.Option(min=1, help="Moorage's say, against 1 to 3 for each built-in scorer.")
    ] = 5,
    kubeconfig: Annotated[_Text, typer.Option(help="kube-scheduler's own kubeconfig.")] = None,
    ca_file: Annotated[_Text, typer.Option(help="The CA of Moorage's certificate.")] = None,
    cert_file: Annotated[_Text, typer.Option(help="kube-scheduler's client certificate.")] = None,
    key_file: Annotated[_Text, typer.Option(help="That certificate's key.")] = None,
    kubernetes_version: KubernetesVersion = None,
) -> None:
    """Print the kube-scheduler configuration that attaches Moorage safely."""
    with plain_errors():
        features = features_for(kubernetes_version)
    if check:
        _check(check, url, features)
        return
    files = {"caFile": ca_file, "certFile": cert_file, "keyFile": key_file}
    tls = {field: file for field, file in files.items() if file}
    with plain_errors():
        document = attachment(
            url or DEFAULT_URL, scheduler_name or ["default-scheduler"], weight, tls, kubeconfig
        )
    print(as_yaml(document), end="")


def _check(file: Path, url: str | None, features: Features) -> None:
    with plain_errors():
        reading = Reading(Source.read(file))
        check_compatibility(reading, load_catalogue(), features)
    check_tls_files(reading.document.extenders, reading.findings)
    audit(reading, url)
    faults, warnings = reading.faults(), reading.placed(reading.findings.warnings)
    for line in (*faults, *(f"warning: {warning}" for warning in warnings)):
        print(line, file=sys.stderr)
    if faults:
        raise typer.Exit(1)
    extenders = reading.document.extenders
    binds = extenders[moorage_entry(extenders, url)].bind_verb
    print(f"{file} attaches Moorage {'safely' if binds else 'without its bind'}.")
