"""`moorage copy-state`."""

from collections import Counter
from typing import Annotated

import typer

from moorage.cli.common import run
from moorage.cli.tables import counted
from moorage.kube import kinds
from moorage.stores import locations


def copy_state(
    source: Annotated[
        str, typer.Argument(metavar="FROM", help="A state file, or a postgresql:// URL.")
    ],
    target: Annotated[
        str, typer.Argument(metavar="TO", help="A new file, or a database that has no state.")
    ],
) -> None:
    """Copy standalone state, as a backup or to move it. The service may be running."""
    rows = run(locations.copy_state(source, target))
    counts = Counter(row.resource for row in rows)
    nodes, pods = counts[kinds.NODE.resource], counts[kinds.POD.resource]
    others = counted(len(rows) - nodes - pods, "other object")
    print(f"Copied {counted(nodes, 'node')}, {counted(pods, 'pod')} and {others}.")
