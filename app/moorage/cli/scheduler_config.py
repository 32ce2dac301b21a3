import sys
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli.common import plain_errors
from moorage.config.attachment import attachment
from moorage.config.audit import audit
from moorage.config.load import Reading
from moorage.config.rules import check_extenders
from moorage.config.versions import POLICY
from moorage.documents.source import Source
from moorage.documents.yaml_text import as_yaml

_Text = str | None
_LOCAL = "http://127.0.0.1:8888"


def scheduler_config(
    url: Annotated[
        _Text, typer.Option(help="Where kube-scheduler reaches Moorage.", show_default=_LOCAL)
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
) -> None:
    """Print the kube-scheduler configuration that attaches Moorage safely."""
    if check:
        _check(check, url)
        return
    files = {"caFile": ca_file, "certFile": cert_file, "keyFile": key_file}
    tls = {field: file for field, file in files.items() if file}
    with plain_errors():
        document = attachment(
            url or _LOCAL, scheduler_name or ["default-scheduler"], weight, tls, kubeconfig
        )
    print(as_yaml(document), end="")


def _check(file: Path, url: str | None) -> None:
    with plain_errors():
        reading = Reading(Source.read(file))
    document = reading.document
    # The TLS files that it names are on kube-scheduler's machine, which may not be this one.
    check_extenders(document.extenders, reading.findings, open_files=False)
    faults = reading.faults() + reading.placed(
        audit(document, url, is_policy=reading.version is POLICY)
    )
    for fault in faults:
        print(fault, file=sys.stderr)
    if faults:
        raise typer.Exit(1)
    if any(extender.managed_resources for extender in document.extenders):
        print("note: an extender with managedResources sees only the pods that ask for one")
    print(f"{file} attaches Moorage safely.")
