"""python -m tests.stories --seeds 0-99"""

import argparse
import asyncio
import gzip
import json
import sys
from pathlib import Path

from tests.differential.__main__ import seeds
from tests.stories.cluster import Cluster
from tests.stories.runner import RUNS, Runner


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.stories", description="Compare what-ifs with what a real cluster does."
    )
    parser.add_argument("--seeds", type=seeds, default="0-99", help="such as 7, 0-99 or 1,5-9")
    parser.add_argument("--runs", type=int, default=RUNS, help="runs of a story that must agree")
    parser.add_argument("--record", type=Path, metavar="FILE", help="write cases as .jsonl.gz")
    options = parser.parse_args()
    with Cluster() as cluster:
        runner = Runner(cluster, options.runs)
        try:
            for seed in options.seeds:
                asyncio.run(runner.run(seed))
                print(f"after seed {seed}: {runner.tally()}", file=sys.stderr)
        finally:
            print(runner.report())
    if options.record:
        lines = "".join(json.dumps(case, separators=(",", ":")) + "\n" for case in runner.cases)
        options.record.write_bytes(gzip.compress(lines.encode(), mtime=0))
    return 1 if runner.differences or not runner.cases else 0


if __name__ == "__main__":
    sys.exit(main())
