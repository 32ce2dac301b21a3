"""Two answers to one question, measured and set side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage.cli.tables import MOST_ROWS, print_table
from moorage.cluster.state import Cluster
from moorage.documents.faults import Json, printable
from moorage.sdk import Node, Nodes

SIDES = ("before", "after")


class Outcome(NamedTuple):
    """One configuration's answer, and the cluster as it would leave it."""

    answer: Json
    cluster: Cluster


class Measure(NamedTuple):
    """One number by which outcomes are compared."""

    key: str
    words: str
    more_is_better: bool
    praise: str
    """What is said of the side that wins on it."""
    show: Callable[[int], str] = str


MEASURES = (
    Measure("fits", "fits", True, "everything fits", lambda fits: "yes" if fits else "no"),
    Measure("running", "pods running", True, "more pods run"),
    Measure("displaced", "pods displaced", False, "fewer pods are displaced"),
    Measure("nodesUsed", "nodes used", False, "fewer nodes are used"),
    Measure("emptyNodes", "nodes left empty", True, "more nodes are left empty"),
    Measure("mostOnOneNode", "most replicas on one node", False, "fewer replicas share a node"),
    Measure(
        "fullestNodePercent", "fullest node", False, "the fullest node is less full", "{}%".format
    ),
)
"""The weightiest first: the first that differs decides which side did better."""


def compared(start: Cluster, before: Outcome, after: Outcome) -> Json:
    """Return the result of `moorage compare`, for two outcomes that began from `start`."""
    # A victim's workload is listed only on the side that preempts, and would swell its count.
    shared = _workloads(before) & _workloads(after)
    sides = {"before": _measured(start, before, shared), "after": _measured(start, after, shared)}
    wins = {
        each.key: "after" if (new > old) == each.more_is_better else "before"
        for each in MEASURES
        if (old := sides["before"][each.key]) != (new := sides["after"][each.key])
    }
    listed = [_nodes_by_pod(outcome) for outcome in (before, after)]
    pods = listed[0] | listed[1]
    # A pod that only one side evicts has a row only there, and on the other side stays put.
    moves = ((pod, *(nodes.get(pod, _node_of(start, pod)) for nodes in listed)) for pod in pods)
    return {
        "better": next(iter(wins.values()), None),
        "betterOn": {side: [key for key in wins if wins[key] == side] for side in SIDES},
        "pods": len(pods),
        **sides,
        "moved": [
            {"pod": pod, "before": old, "after": new} for pod, old, new in moves if old != new
        ],
        "warnings": list(dict.fromkeys(before.answer["warnings"] + after.answer["warnings"])),
    }


def print_comparison(comparison: Json, names: Sequence[str], *, wide: bool = False) -> None:
    """Print which side did better and on what, every measure, and the pods that moved."""
    name_of = dict(zip(SIDES, names, strict=True))
    for line in _verdict(comparison, name_of):
        print(printable(line))
    if not any(comparison[side]["fits"] for side in SIDES):
        print("It does not fit under either; `moorage place` says why.")
    print()
    print_table(
        ("MEASURE", *names),
        [(each.words, *(each.show(comparison[s][each.key]) for s in SIDES)) for each in MEASURES],
    )
    if moved := comparison["moved"]:
        print()
        rows = [[*row.values()] for row in moved]
        print_table(("POD", *names), rows, None if wide else MOST_ROWS)
    print(f"\n{len(moved)} of {comparison['pods']} pods moved.")


def _verdict(comparison: Json, name_of: dict[str, str]) -> list[str]:
    def wins(side: str, other: str) -> str:
        ours, theirs = comparison[side], comparison[other]
        return ", ".join(
            f"{each.praise} ({each.show(ours[each.key])} against {each.show(theirs[each.key])})"
            for each in MEASURES
            if each.key in comparison["betterOn"][side]
        )

    if not (winner := comparison["better"]):
        how = "on every measure" if comparison["moved"] else "with every pod in the same place"
        return [f"They tie, {how}."]
    (loser,) = set(SIDES) - {winner}
    lines = [f"{name_of[winner]} did better: {wins(winner, loser)}."]
    if comparison["betterOn"][loser]:
        lines.append(f"{name_of[loser]} was ahead on lesser measures: {wins(loser, winner)}.")
    return lines


def _measured(start: Cluster, outcome: Outcome, workloads: set[str]) -> Json:
    answer, cluster = outcome
    placed = [row for row in answer["placements"] if row["node"]]
    used = {row["node"] for row in placed}
    replicas = Counter((row["workload"], row["node"]) for row in placed)
    nodes = list(Nodes(cluster))
    return {
        "fits": answer["fits"],
        "running": sum(
            row["running"] for row in answer["workloads"] if row["workload"] in workloads
        ),
        "placed": answer["placed"],
        "displaced": sum(_is_displaced(start, row) for row in answer["placements"]),
        "nodesUsed": len(used),
        "emptyNodes": sum(map(_is_empty, nodes)),
        "mostOnOneNode": max(replicas.values(), default=0),
        "fullestNodePercent": max((_fullness(n) for n in nodes if n.name in used), default=0),
    }


def _workloads(outcome: Outcome) -> set[str]:
    return {row["workload"] for row in outcome.answer["workloads"]}


def _nodes_by_pod(outcome: Outcome) -> dict[str, str | None]:
    return {row["pod"]: row["node"] for row in outcome.answer["placements"]}


def _node_of(cluster: Cluster, key: str) -> str | None:
    pod = cluster.pod(key)
    return (pod.node_name or None) if pod else None


def _is_displaced(start: Cluster, row: Json) -> bool:
    return _node_of(start, row["pod"]) not in (None, row["node"])


def _is_empty(node: Node) -> bool:
    """A DaemonSet's pods would go with the node, so they do not keep it."""
    return all((pod.controller or {}).get("kind") == "DaemonSet" for pod in node.pods)


def _fullness(node: Node) -> int:
    """Return the percentage requested of its CPU or of its memory, whichever is higher."""
    return max(
        100 * node.requested.get(name, 0) // max(node.allocatable.get(name, 0), 1)
        for name in ("cpu", "memory")
    )
