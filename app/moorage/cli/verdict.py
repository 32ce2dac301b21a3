"""The answer of `moorage place` as text: the verdict, the workloads, and then the pods."""

from collections import defaultdict
from collections.abc import Sequence

from moorage.cli.tables import counted, print_table
from moorage.documents.faults import Json, printable
from moorage.kube.kinds import BUILT_IN, CRON_JOB


def print_placements(answer: Json, most: int | None) -> None:
    """Print an answer of `/v1/placements`. One with more than `most` pods is summed up."""
    workloads, pods = answer["workloads"], answer["placements"]
    print(printable(_verdict(answer)))
    if workloads:
        print()
        print_table(("WORKLOAD", "RUNNING", "NOTE"), workload_rows(workloads), most)
    if not pods:
        return
    print()
    said = {row["workload"]: row["message"] for row in workloads}
    if lists_each := most is None or len(pods) <= most:
        rows = [(row["pod"], row["node"], row["score"], _note(row, said)) for row in pods]
        print_table(("POD", "NODE", "SCORE", "NOTE"), rows)
    else:
        print_table(("PODS", "NODES", "FIRST", "NOTE"), _pod_groups(pods, said), most)
    print(f"\n{_total(answer)}{'' if lists_each else ' -o wide lists each.'}")


def outcome_of(answer: Json) -> str:
    """Say how a what-if's pods fare, in a clause such as "2 of 6 pods would not run"."""
    workloads = answer["workloads"]
    wanted = sum(row["wanted"] for row in workloads)
    if answer["fits"]:
        if not wanted:
            return "no pod needs a node"
        verb = "committed" if answer["committed"] else "would run"
        return f"{counted(wanted, 'pod')} of {counted(len(workloads), 'workload')} {verb}"
    if short := [row for row in workloads if row["running"] < row["wanted"]]:
        missing = sum(row["wanted"] - row["running"] for row in short)
        where = f", in {len(short):,} of {len(workloads):,} workloads" if len(workloads) > 1 else ""
        return f"{missing:,} of {counted(wanted, 'pod')} would not run{where}"
    noted = [row for row in workloads if row["message"]]
    if blocked := [row for row in noted if not _is_uncounted(row)]:
        return f"{_first_of(blocked)} would be blocked"
    if noted:
        return f"the pods of {_first_of(noted)} cannot be counted"
    return "not everything would run"


def _verdict(answer: Json) -> str:
    if answer["fits"]:
        return f"Fits: {outcome_of(answer)}."
    rows = answer["workloads"]
    troubled = [row for row in rows if row["message"] or row["running"] < row["wanted"]]
    is_unknown = troubled and all(map(_is_uncounted, troubled))
    return f"{'Not known to fit' if is_unknown else 'Does not fit'}: {outcome_of(answer)}."


def _is_uncounted(workload: Json) -> bool:
    """A custom kind that wants nothing and yet has a note is one that Moorage does not know."""
    kind = workload["workload"].partition("/")[0]
    is_empty = bool(workload["message"]) and not workload["wanted"]
    return is_empty and all(kind != each.name for each in (*BUILT_IN, CRON_JOB))


def _first_of(workloads: list[Json]) -> str:
    more = len(workloads) - 1
    return str(workloads[0]["workload"]) + (f" and {more:,} more" if more else "")


def _total(answer: Json) -> str:
    """Sum up the listed pods, and account for those that only the workloads' lines count."""
    pods, placed = answer["placements"], answer["placed"]
    verb = "are committed to" if answer["committed"] else "fit on"
    total = f"{placed} of {len(pods)} pods {verb} {_nodes_of(pods)} node(s)."
    unlisted = sum(row["running"] for row in answer["workloads"]) - placed
    return f"{total} {counted(unlisted, 'other pod')} would also run." if unlisted > 0 else total


def workload_rows(workloads: list[Json]) -> list[Sequence[object]]:
    """Return each workload's name, running pods and note. Those with a note come first."""
    return [
        (row["workload"], _running(row), row["message"])
        for row in sorted(workloads, key=lambda row: not row["message"])
    ]


def _running(workload: Json) -> str | None:
    if workload["message"] and not workload["wanted"]:
        return None
    return f"{workload['running']} of {workload['wanted']}"


def _pod_groups(pods: list[Json], said: dict[str, str]) -> list[Sequence[object]]:
    groups: defaultdict[tuple[bool, str], list[Json]] = defaultdict(list)
    for row in pods:
        note = row["message"] if row["node"] else _note(row, said)
        groups[bool(row["node"]), note].append(row)
    return [
        (len(rows), _nodes_of(rows) or None, rows[0]["pod"], note)
        for (_, note), rows in sorted(
            groups.items(), key=lambda group: (group[0][0], -len(group[1]))
        )
    ]


def _note(pod: Json, said: dict[str, str]) -> str:
    """A long message that the workload's line has given already yields to the detail."""
    message, detail = str(pod["message"]), str(pod["detail"])
    if detail:
        is_said = (sentence := message.rstrip(".")) in said.get(pod["workload"], "")
        return detail if is_said else f"{sentence} ({detail})"
    return message or " ".join(f"{key}={value}" for key, value in _choices(pod).items())


def _choices(pod: Json) -> Json:
    devices = ",".join(each["device"] for each in pod["devices"])
    return {**pod["annotations"], **({"devices": devices} if devices else {})}


def _nodes_of(pods: list[Json]) -> int:
    return len({row["node"] for row in pods} - {None})
