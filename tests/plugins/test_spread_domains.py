"""The sums by domain that PodTopologySpread carries from one pod to the next."""

import random

import numpy as np
import pytest

from moorage.cluster.columns import encoded
from moorage_plugins.pod_topology_spread.domains import Domains


@pytest.mark.parametrize("seed", range(10))
def test_totals_do_not_depend_on_the_counts_that_came_before(seed):
    rng = random.Random(seed)
    zones = encoded([rng.choice([None, "", "a", "b"]) for _ in range(12)])
    eligible = np.array([seed % 2 or rng.random() < 0.7 for _ in range(12)], bool)
    domains, counts, answers = Domains(zones, eligible), np.zeros(12, np.int32), []
    for _ in range(50):
        counts = counts.copy()
        for row in rng.sample(range(12), rng.choice([0, 1, 1, 1, 2, 9])):
            counts[row] = rng.randrange(5)
        sums = [counts[eligible & (zones.codes == code)].sum() for code in range(len(zones.values))]
        answers.append((domains.totals(counts), sums))
    assert all(totals.tolist() == sums for totals, sums in answers)
