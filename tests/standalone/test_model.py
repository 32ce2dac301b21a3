"""Random steps, after each of which the state must be what a simple model says."""

import random

import pytest

from tests.standalone.model import Model, Pod
from tests.support import node, pod

STEPS = 150
# No lease ends within 500 s of a tick, so the real time that a run takes decides nothing.
TICK, LEASES = 1000, (500, 1500, 2500)


class Walk:
    """Takes each step on the service, through either replica, and on the model."""

    def __init__(self, state, seed):
        self.state, self.rng, self.model = state, random.Random(seed), Model()

    @property
    def replica(self):
        return self.rng.choice((self.state.a, self.state.b))

    def a_pod(self):
        return f"p{self.rng.randrange(8)}"

    def a_node(self):
        return f"n{self.rng.randrange(3)}"

    async def commit(self):
        name, cpu = self.a_pod(), self.rng.choice((1, 1, 2))
        lease = self.rng.choice((0, *LEASES))
        asked, more = pod(name, str(cpu)), {"leaseSeconds": lease} if lease else {}
        if known := self.model.pods.get(name):
            status = self.model.commit_again(name, cpu, lease)
            answer = await self.replica.commit(asked, status=status, **more)
            assert status == 409 or answer["placements"][0]["node"] == known.node
            return
        chosen = await self.replica.node_for(asked, **more)
        assert chosen in (self.model.room_for(cpu) or {None})
        if chosen:
            self.model.pods[name] = Pod(cpu, lease, node=chosen)

    async def release(self):
        status = self.model.release(name := self.a_pod())
        await self.replica.call("DELETE", f"pods/default/{name}", status=status)

    async def renew_pod(self):
        status = self.model.renew(self.model.pods.get(name := self.a_pod()))
        await self.replica.call("POST", f"pods/default/{name}/renew", status=status)

    async def put_node(self):
        name, cpu = self.a_node(), self.rng.randint(1, 4)
        self.model.put_node(name, cpu, lease := self.rng.choice((None, 0, *LEASES)))
        query = {} if lease is None else {"leaseSeconds": lease}
        await self.replica.put_nodes(node(name, str(cpu)), **query)

    async def delete_node(self):
        status = self.model.delete_node(name := self.a_node())
        await self.replica.call("DELETE", f"nodes/{name}", status=status)

    async def renew_node(self):
        status = self.model.renew(self.model.nodes.get(name := self.a_node()))
        await self.replica.call("POST", f"nodes/{name}/renew", status=status)

    async def tick(self):
        self.model.pass_time(TICK)
        await self.state.pass_time(TICK)

    async def restart(self):
        self.model.restart()
        await self.state.restart(down_for=10 * TICK)

    async def step(self):
        weights = {self.commit: 18, self.release: 4, self.renew_pod: 6, self.tick: 7}
        weights |= {self.put_node: 7, self.delete_node: 2, self.renew_node: 5, self.restart: 1}
        [step] = self.rng.choices(list(weights), list(weights.values()))
        await step()
        return step.__name__

    async def listed(self, path, summary):
        items = (await self.replica.call("GET", path))["items"]
        return {each["metadata"]["name"]: summary(each) for each in items}


def cpu_and_silence(manifest):
    conditions = [each["type"] for each in manifest["status"].get("conditions", ())]
    return int(manifest["status"]["allocatable"]["cpu"]), "LeaseExpired" in conditions


@pytest.mark.parametrize("seed", range(2))
async def test_the_state_follows_the_model(state, seed):
    await state.start()
    walk, taken = Walk(state, seed), []
    for _ in range(STEPS):
        taken.append(await walk.step())
        pods = await walk.listed("pods", lambda each: each["spec"]["nodeName"])
        assert pods == {name: each.node for name, each in walk.model.pods.items()}, taken
        nodes = await walk.listed("nodes", cpu_and_silence)
        assert nodes == {n: (each.cpu, each.is_silent) for n, each in walk.model.nodes.items()}, (
            taken
        )
    assert len(set(taken)) == 8, "this seed leaves out a kind of step"
