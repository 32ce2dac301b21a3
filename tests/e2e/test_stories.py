"""A few stories on the real controllers; `python -m tests.stories` runs any number."""

import pytest

from tests.stories.cluster import Cluster
from tests.stories.compare import differences
from tests.stories.generate import story
from tests.stories.generate.draft import Story
from tests.stories.objects import manifest
from tests.stories.recorder import record


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        yield started


@pytest.mark.parametrize("seed", [20, 21, 36, 49], ids=lambda seed: story(seed).summary)
async def test_moorage_foresees_what_the_cluster_does(cluster, seed):
    assert await differences(record(cluster, story(seed), runs=1)) == []


def test_a_story_that_a_race_decides_is_left_out(cluster):
    room = {"allocatable": {"cpu": "1", "pods": "9"}, "capacity": {"cpu": "1", "pods": "9"}}
    only = manifest("Node", "node-1", status=room)
    only["metadata"]["labels"] = {}
    main = {"name": "main", "image": "example.com/app:1", "resources": {"requests": {"cpu": "1"}}}
    rivals = [manifest("Pod", name, "shop", spec={"containers": [main]}) for name in "ab"]
    assert record(cluster, Story("race", "", [[only]], {"pods": rivals}), runs=2) is None
