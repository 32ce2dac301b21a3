"""Recording stories, comparing them with Moorage, and keeping the count."""

from collections import Counter

from tests.stories.compare import differences
from tests.stories.generate import story
from tests.stories.recorder import record

RUNS = 2
RUNS_TO_CONFIRM = 12


class Runner:
    def __init__(self, cluster, runs=RUNS):
        self._cluster, self._runs = cluster, runs
        self.cases = []
        self.differences = {}
        """The lines that describe them, by seed."""
        self.undetermined, self.undetermined_later = [], []
        """Seeds on which the cluster disagreed with itself: at first, or while confirming."""

    async def run(self, seed):
        case = record(self._cluster, story(seed), self._runs)
        if not case:
            self.undetermined.append(seed)
            return
        if lines := await differences(case):
            # A rare race can hide from a few runs. Only the cluster itself can show that it is one.
            again = record(self._cluster, story(seed), RUNS_TO_CONFIRM)
            if not again or again["want"] != case["want"]:
                self.undetermined_later.append(seed)
                return
            self.differences[seed] = lines
        self.cases.append(case)

    def tally(self):
        fit = sum(case["want"]["fits"] for case in self.cases)
        return f"{len(self.cases)} stories, of which {fit} fit; {len(self.differences)} differ"

    def report(self):
        features = Counter(name for case in self.cases for name in case["story"].split(", "))
        return "\n".join([
            *(f"{count:5} {name}" for name, count in features.most_common()),
            f"left out, as the first runs disagreed: {self.undetermined}",
            f"left out, as the runs to confirm a difference disagreed: {self.undetermined_later}",
            *(f"seed {seed}: {line}" for seed, lines in self.differences.items() for line in lines),
            self.tally(),
        ])  # fmt: skip
