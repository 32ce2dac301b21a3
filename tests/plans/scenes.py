"""Asking for plans, and random clusters to ask about."""

import random

from moorage.kube.names import ZONE
from moorage.sdk import Plugin
from tests.simulation.scenes import app, budget, running
from tests.support import Service, affinity, node, spread

SPOT = {"key": "spot", "effect": "NoSchedule"}


def offer(name, cpu, price, most=None, **more):
    return {"node": node(name, str(cpu), **more), "price": price, "max": most}


async def plan(name, objects, *pods, plugins=(), **request):
    service = Service(objects, plugins=plugins)
    return await service.post(f"/v1/plans/{name}", {"pods": pods, **request})


def bought(answer):
    return {each["name"]: each["count"] for each in answer["nodeTypes"] if each["count"]}


def kept(answer):
    return {each["node"]: each["message"] for each in answer["kept"]}


def rows(answer):
    return {each["pod"].partition("/")[2]: each["node"] for each in answer["placements"]}


class AtMostThree(Plugin):
    """A user's rule that the quick model cannot know of."""

    def filter_node(self, state, pod, node):
        return "node(s) have three pods" if len(node.pods) >= 3 else None


class World:
    """A few nodes in two zones, workloads that run on them, new ones, and types to buy."""

    def __init__(self, seed):
        self._draw = draw = random.Random(seed)
        self.plugins = [AtMostThree] if seed % 3 == 0 else []
        self.nodes = [self._node(f"n{i}") for i in range(draw.randint(2, 6))]
        self.objects = list(self.nodes)
        names = [each["metadata"]["name"] for each in self.nodes]
        if draw.random() < 0.5:
            self.objects += running(app("DaemonSet", "agent", "200m"), names)
        for name in ("web", "api"):
            homes = draw.sample(names, draw.randint(1, len(names)))
            self.objects += running(self._app(name, len(homes), ["500m", "1"]), homes)
        if draw.random() < 0.5:
            self.objects.append(budget(maxUnavailable=draw.randint(0, 1)))
        self.new = [
            self._app(f"new-{i}", draw.randint(1, 6), ["700m", "1", "2500m", "3"])
            for i in range(draw.randint(1, 3))
        ]
        self.types = [
            {"node": self._node(f"t{i}"), "price": draw.randint(2, 9) / 2}
            for i in range(draw.randint(1, 3))
        ]

    def service(self):
        return Service(self.objects, plugins=self.plugins)

    def _node(self, name):
        draw = self._draw
        taints = [SPOT] * (name[0] == "t" and draw.random() < 0.2)
        return node(name, draw.choice("348"), labels={ZONE: draw.choice("ab")}, taints=taints)

    def _app(self, name, replicas, cpus):
        draw, own = self._draw, {"app": name}
        rule = draw.choice([
            {}, {}, {"tolerations": [{"key": "spot", "operator": "Exists"}]},
            {"affinity": affinity(own, anti=True)},
            {"topologySpreadConstraints": spread(own, ZONE)},
        ])  # fmt: skip
        kind = draw.choice(["Deployment", "Deployment", "StatefulSet"])
        return app(kind, name, draw.choice(cpus), rule, replicas=replicas)
