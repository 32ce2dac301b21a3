"""Holding Moorage's answer against a case."""

from tests.support import Service


async def differences(case):
    """Return a line for each way in which Moorage's answer is not what the cluster did."""
    reply = await Service(case["cluster"]).http.post("/v1/placements", json=case["request"])
    if reply.status_code != 200:
        return [f"status {reply.status_code}: {reply.text}"]
    answer, want = reply.json(), case["want"]
    rows = {row["workload"]: row for row in answer["workloads"]}
    lines = []
    if len(rows) < len(answer["workloads"]):
        lines.append("a workload has two rows")
    for name in sorted({*rows, *want["wanted"]}):
        row = rows.get(name)
        ours = f"{row['running']} of {row['wanted']}" if row else "no row"
        theirs = "no row"
        if name in want["wanted"]:
            theirs = f"{want['running'][name]} of {want['wanted'][name]}"
        if ours != theirs:
            ours += f" ({row['message']})" if row and row["message"] else ""
            theirs += f" ({said})" if (said := case["cluster_said"].get(name)) else ""
            lines.append(f"{name}: Moorage has {ours}, the cluster {theirs}")
    if answer["fits"] is not want["fits"]:
        lines.append(f"fits: Moorage has {answer['fits']}, the cluster {want['fits']}")
    return lines
