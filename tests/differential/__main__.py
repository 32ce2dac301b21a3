"""python -m tests.differential --seeds 0-99"""

import argparse
import gzip
import json
import sys
from functools import partial
from pathlib import Path

from tests.differential import gates
from tests.differential.device_runner import DeviceRunner
from tests.differential.extender import Extender
from tests.differential.runner import ASKS, ROUNDS, Runner
from tests.harness.controlplane import ControlPlane


def seeds(text):
    spans = [part.split("-") for part in text.split(",")]
    return [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.differential", description="Compare Moorage with the real kube-scheduler."
    )
    parser.add_argument("--seeds", type=seeds, default="0-99", help="such as 7, 0-99 or 1,5-9")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="rounds of changes per seed")
    parser.add_argument("--asks", type=int, default=ASKS, help="pods per round")
    parser.add_argument("--record", type=Path, metavar="FILE", help="write cases as .jsonl.gz")
    parser.add_argument(
        "--devices",
        choices=("default", "alpha"),
        help="ask about devices, with 1.34's default gates or its alpha gates too",
    )
    options = parser.parse_args()
    alpha = options.devices == "alpha"
    make_runner = partial(DeviceRunner, alpha=alpha) if options.devices else Runner
    flags = gates.APISERVER_FLAGS if alpha else ()
    lines = []

    def record(case):
        lines.append(json.dumps(case, separators=(",", ":")) + "\n")

    with ControlPlane(apiserver_flags=flags) as plane, Extender() as extender:
        sizes = options.rounds, options.asks
        runner = make_runner(plane, extender, *sizes, options.record and record)
        report = runner.report
        try:
            for seed in options.seeds:
                runner.run(seed)
                so_far = f"{report.compared} decisions, {len(report.differences)} differences"
                print(f"after seed {seed}: {so_far}", file=sys.stderr)
        finally:
            print(report)
    if options.record:
        options.record.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    return 1 if report.differences or not report.compared else 0


if __name__ == "__main__":
    sys.exit(main())
