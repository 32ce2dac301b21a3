"""The whole cluster's usage before and after a plan, as text."""

from moorage.cli.tables import print_table
from moorage.documents.faults import Json

_USUAL = ("cpu", "memory")
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_SIDES = ("before", "after")


def print_usage_change(usage: list[Json], most: int | None) -> None:
    """Print how many nodes there are on each side, and what pods request out of their room."""
    if not usage:
        return
    # Real nodes list several resources that nothing asks for, such as each size of huge page.
    requests = (row[side] or {} for row in usage for side in _SIDES)
    used = {name for each in requests for name, amount in each.items() if amount}
    resources = (*_USUAL, *sorted(used - {*_USUAL, "pods"}))
    nodes = [f"{sum(row[side] is not None for row in usage):,}" for side in _SIDES]
    totals = [(name, *(_total(usage, side, name) for side in _SIDES)) for name in resources]
    print()
    print_table(("USAGE", "BEFORE", "AFTER"), [("nodes", *nodes), *totals], most)


def _total(usage: list[Json], side: str, resource: str) -> str | None:
    present = [row for row in usage if row[side] is not None]
    requested = sum(row[side].get(resource, 0) for row in present)
    if not (room := sum(row["allocatable"].get(resource, 0) for row in present)):
        return None
    size, unit = (1000, "") if resource == "cpu" else (1, "")
    if resource.startswith(_IN_BYTES):
        size, unit = 2**30, " GiB"
    part, whole = (f"{each / size:,.2f}".rstrip("0").rstrip(".") for each in (requested, room))
    return f"{part} of {whole}{unit} ({requested / room:.0%})"
