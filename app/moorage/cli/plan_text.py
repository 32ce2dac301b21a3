"""The answers of `moorage plan` as text: a verdict, and then tables of at most `most` rows."""

from collections.abc import Sequence

from moorage.cli.tables import counted, print_table
from moorage.cli.usage_text import print_usage_change
from moorage.cli.verdict import outcome_of, workload_rows
from moorage.documents.faults import Json, printable


def print_headroom(answer: Json, most: int | None, *, at_least: int) -> None:
    """Print how many more copies fit, and why the next does not."""
    replicas = answer["replicas"]
    fit = f"{replicas:,} more {'copy fits' if replicas == 1 else 'copies fit'}"
    if replicas >= at_least:
        print(f"Headroom: {fit}.")
    elif at_least == 1:
        print("No headroom: not one more copy fits.")
    else:
        print(f"Too little headroom: {fit}, and {at_least:,} must.")
    print(f"\nWhat stops the next: {printable(answer['message'])}")
    print_usage_change(answer["usage"], most)


def print_scale_up(answer: Json, most: int | None) -> None:
    """Print what to buy, how near that is to the cheapest possible, and what it does not help."""
    bought, price = len(answer["addNodes"]), answer["price"]
    purchase = f"{counted(bought, 'node')} for {_price(price)}"
    if answer["fits"]:
        print(f"Buy {purchase if bought else 'nothing'}: {_outcome(answer)}.")
    else:
        spent = f"even with {counted(bought, 'new node')} at a price of {_price(price)}"
        best = spent if bought else "and no node on offer helps"
        print(f"No plan found: {_outcome(answer)}, {best}.")
    types = [each for each in answer["nodeTypes"] if each["count"]]
    rows = [(each["name"], each["count"], _price(each["price"])) for each in types]
    _print_any(("TYPE", "COUNT", "PRICE"), rows, most)
    if answer["fits"] and bought:
        print(f"\n{_gap(price, answer['lowerBound'])}")
    print_usage_change(answer["usage"], most)
    _print_blocked(answer, most)


def print_scale_down(answer: Json, most: int | None) -> None:
    """Print the nodes that can go, and why each of the others stays."""
    removed, kept = answer["removeNodes"], answer["kept"]
    if not answer["fits"]:
        print(f"No plan found: {_outcome(answer)}, even if no more nodes go.")
    elif removed:
        nodes = counted(len(removed) + len(kept), "node")
        print(f"Remove {len(removed):,} of {nodes} to save {_price(answer['price'])}.")
    else:
        print("Remove nothing: no node can go.")
    pods = {row["node"]: row["before"]["pods"] for row in answer["usage"] if row["before"]}
    _print_any(("REMOVE", "PODS"), [(name, pods.get(name)) for name in sorted(removed)], most)
    if answer["fits"]:  # Otherwise every node stays for the cause that the verdict gives.
        _print_any(("KEEP", "BECAUSE"), [(row["node"], row["message"]) for row in kept], most)
    print_usage_change(answer["usage"], most)
    _print_blocked(answer, most)


def print_outage(answer: Json, most: int | None) -> None:
    """Print each domain's fate, the fatal ones first, and what would not run without those."""
    domains = sorted(answer["domains"], key=lambda row: row["fits"])
    of_all = f"of {counted(len(domains), 'domain')}"
    if answer["fits"]:
        print(f"Survives: everything would run again after the loss of any one {of_all}.")
    else:
        fatal = sum(not row["fits"] for row in domains)
        print(f"Does not survive: for {fatal:,} {of_all}, not everything would run again.")
    fates = [
        (row["domain"], row["nodes"], "yes" if row["fits"] else "no", _missing(row["workloads"]))
        for row in domains
    ]
    _print_any(("DOMAIN", "NODES", "SURVIVED", "PODS-DOWN"), fates, most)
    blocked = [(row["domain"], *each) for row in domains for each in _blocked(row)]
    _print_any(("WITHOUT", "WORKLOAD", "RUNNING", "NOTE"), blocked, most)


def _outcome(answer: Json) -> str:
    return printable(outcome_of(answer))


def _gap(price: float, bound: float) -> str:
    if (gap := price - bound) <= 0:
        return f"Lower bound: {_price(price)}, so no plan is cheaper."
    share = f" ({gap / bound:.1%})" if bound else ""
    return f"Lower bound: {_price(bound)}. This plan costs {_price(gap)}{share} more."


def _price(amount: float) -> str:
    return f"{amount:,.6f}".rstrip("0").rstrip(".")


def _missing(workloads: list[Json]) -> int:
    return sum(max(row["wanted"] - row["running"], 0) for row in workloads)


def _blocked(outcome: Json) -> list[Sequence[object]]:
    rows = outcome["workloads"]
    return workload_rows([row for row in rows if row["message"] or row["running"] < row["wanted"]])


def _print_blocked(answer: Json, most: int | None) -> None:
    _print_any(("WORKLOAD", "RUNNING", "NOTE"), _blocked(answer), most)


def _print_any(header: Sequence[str], rows: Sequence[Sequence[object]], most: int | None) -> None:
    if rows:
        print()
        print_table(header, rows, most)
