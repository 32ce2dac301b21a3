"""Answers as text for a terminal."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from moorage.documents.faults import Json, printable

MOST_ROWS = 100
_BEST_SHOWN, _NODES_SHOWN = 5, 3


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], most: int | None = None
) -> None:
    """Print a table as kubectl does: one line a row, so that grep and awk work on it."""
    shown = rows[:most]
    lines = [[_printable(cell) for cell in row] for row in (header, *shown)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    if left_out := len(rows) - len(shown):
        print(f"... and {left_out:,} more, which -o wide lists")


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 pod" or "5,000 pods"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning on stderr."""
    for warning in warnings:
        print(f"warning: {_printable(warning)}", file=sys.stderr)


def print_explanation(answer: Json) -> None:
    """Print the answer of `explain`: the best nodes, any devices, the refusals and any victims."""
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
    if devices := answer["devices"]:
        print()
        fields = ("claim", "request", "driver", "pool", "device")
        print_table(
            [*map(str.upper, fields)], [[each[field] for field in fields] for each in devices]
        )
    refused = defaultdict(list)
    for row in answer["rejected"]:
        refused[row["plugin"], ", ".join(row["reasons"])].append(row)
    if refused:
        print()
        by_size = sorted(refused.items(), key=lambda group: -len(group[1]))
        print_table(
            ("REFUSED", "BY", "BECAUSE", "NODES", "DETAIL"),
            [(len(rows), *why, _some(rows), _first_detail(rows)) for why, rows in by_size],
        )
    if preemption := answer["preemption"]:
        print()
        print_table(
            ("VICTIM", "PRIORITY"), [[*victim.values()] for victim in preemption["victims"]]
        )


def _some(rejected: list[Json]) -> str:
    names = ", ".join(row["node"] for row in rejected[:_NODES_SHOWN])
    return names + (", ..." if len(rejected) > _NODES_SHOWN else "")


def _first_detail(rejected: list[Json]) -> str:
    """Name the node only if the others differ from it."""
    first = rejected[0]
    is_shared = all(row["detail"] == first["detail"] for row in rejected)
    return str(first["detail"]) if is_shared else f"{first['node']}: {first['detail']}"


def _printable(cell: object) -> str:
    return "-" if cell is None else printable(str(cell))
