"""Answers as text for a terminal."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from moorage.documents.faults import Json, printable

_BEST_SHOWN, _NODES_SHOWN = 5, 3


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as kubectl does: one line a row, so that grep and awk work on it."""
    lines = [[_printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning on stderr."""
    for warning in warnings:
        print(f"warning: {_printable(warning)}", file=sys.stderr)


def print_placements(answer: Json) -> None:
    """Print the answer of `place`."""
    rows = answer["placements"]
    print_table(
        ("POD", "NODE", "SCORE", "NOTE"),
        [(row["pod"], row["node"], row["score"], _note(row)) for row in rows],
    )
    nodes = len({row["node"] for row in rows} - {None})
    verb = "are committed to" if answer["committed"] else "fit on"
    print(f"\n{answer['placed']} of {len(rows)} pods {verb} {nodes} node(s).")


def print_explanation(answer: Json) -> None:
    """Print the answer of `explain`: the best nodes, the refusals and any victims."""
    print(_printable(f"{answer['pod']} under {answer['profile']}: {answer['message']}"))
    if best := answer["feasible"][:_BEST_SHOWN]:
        print()
        print_table(
            ("SCORE", *(row["node"] for row in best)),
            [
                *((name, *(row["plugins"][name] for row in best)) for name in best[0]["plugins"]),
                ("total", *(row["score"] for row in best)),
            ],
        )
    refused = defaultdict(list)
    for row in answer["rejected"]:
        refused[row["plugin"], ", ".join(row["reasons"])].append(row["node"])
    if refused:
        print()
        by_size = sorted(refused.items(), key=lambda group: -len(group[1]))
        print_table(
            ("REFUSED", "BY", "BECAUSE", "NODES"),
            [(len(nodes), *why, _some(nodes)) for why, nodes in by_size],
        )
    if preemption := answer["preemption"]:
        print()
        print_table(
            ("VICTIM", "PRIORITY"), [[*victim.values()] for victim in preemption["victims"]]
        )


def _note(row: Json) -> str:
    return row["message"] or " ".join(f"{key}={value}" for key, value in row["annotations"].items())


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NODES_SHOWN]) + (", ..." if len(names) > _NODES_SHOWN else "")


def _printable(cell: object) -> str:
    return "-" if cell is None else printable(str(cell))
