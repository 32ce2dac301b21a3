"""Run the benchmarks, print every figure, and exit 1 if one misses its mark."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks import (
    chart,
    devices,
    gangs,
    labels,
    large,
    peer,
    plans,
    replicas,
    scale,
    state,
    verbs,
)
from benchmarks.cluster import WORKLOADS

SUITES = {
    "peer": peer,
    "devices": devices,
    "gangs": gangs,
    "plans": plans,
    "verbs": verbs,
    "scale": scale,
    "labels": labels,
    "large": large,
    "replicas": replicas,
    "state": state,
}
AT_LEAST = {f"peer.decide.{w}.times_faster": 10 for w in WORKLOADS} | {"peer.attached.share": 0.7}
AT_LEAST |= {f"replicas.{shape}.times_faster": 2 for shape in replicas.SHAPES}
AT_LEAST |= {f"devices.{w}.times_faster": 10 for w in devices.WORKLOADS}
AT_LEAST |= {"state.commits.one_replica_to_sqlite": 0.5, "state.commits.three_replicas_to_one": 0.5}
AT_MOST = {
    "devices.twelve_of_eleven.moorage_ms": 50,
    "gangs.whole.ratio": 3,
    "gangs.outside.ratio": 1.05,
    "gangs.outside.differing": 0,
    **{f"plans.{name}.ratio": 10 for name in plans.PLANS},
    "verbs.names.ratio": 3,
    "verbs.whole.ratio": 2,
    "verbs.whole.ratio_if_all_changed": 2,
    "scale.ten_times_the_pods.ratio": 1.5,
    "scale.ten_times_the_nodes.ratio": 10,
    "large.peak_mib": 1024,
    "large.ratio": 5,
    **{f"state.renewals.{store}.ratio": 2 for store in ("sqlite", "postgres")},
    **{f"replicas.{shape}.differing": 0 for shape in replicas.SHAPES},
    **{f"labels.{s}.{ask}.ratio": 1.5 for s in labels.SHAPES for ask in labels.ASKS},
}


def flattened(name, value):
    """Return nested figures as pairs of a dotted name and a number."""
    if not isinstance(value, dict):
        return [(name, value)]
    return [pair for key, item in value.items() for pair in flattened(f"{name}.{key}", item)]


def verdict(name, value):
    """Say whether a figure meets its mark, if it has one."""
    if name in AT_LEAST:
        return f"{'ok' if value >= AT_LEAST[name] else 'MISSED'}: at least {AT_LEAST[name]}"
    if name in AT_MOST:
        return f"{'ok' if value <= AT_MOST[name] else 'MISSED'}: at most {AT_MOST[name]}"
    return ""


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
parser.add_argument("--chart", type=Path, help="Write the SVG chart of the peer suite here.")
options, missed = parser.parse_args(), False
for suite in options.only:
    # A process each: the heap that one suite leaves behind slows orjson, and flatters the next.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        figures = pool.submit(SUITES[suite].measure, Path(folder)).result()
    for name, value in flattened(suite, figures):
        print(f"{name:<52}{value:>10.2f}  {verdict(name, value)}", flush=True)
        missed |= "MISSED" in verdict(name, value)
    if suite == "peer" and options.chart:
        options.chart.write_text(chart.draw(figures["decide"]))
sys.exit(missed)
