"""A ledger whose limit is on the whole cluster, or on each zone."""

import asyncio
import random
from collections import Counter

import pytest

from examples.recipes.licence_seats import LicenceSeats
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.sdk import ClusterLedger, CycleState, Kind, Nodes, Plugin
from tests.harness.moorage import Moorage, saved
from tests.simulation.scenes import Answer, app, running
from tests.support import CONFIG, ROOT, Service, node, parsed, pod, until, with_plugins

SEATS, MOST = "example.com/seats", 2**63 - 1
POOL = Kind("example.com/v1", "SeatPool", "seatpools", namespaced=False)
NODES = [node(name, labels={"zone": name[0]}) for name in ("a1", "a2", "b1")]
ALL = ["a1", "a2", "b1"]


class ZoneSeats(ClusterLedger):
    watches = (POOL,)
    topology_key = "zone"

    def capacity(self, cluster, domain):
        return (cluster.get(POOL, domain) or {}).get("seats", 0)

    def takes(self, pod):
        return int(pod.labels.get(SEATS, 0))


def pool(zone, seats):
    metadata = {"name": zone}
    return {"apiVersion": POOL.api_version, "kind": POOL.name, "metadata": metadata, "seats": seats}


def user(name="new", seats=1, **more):
    return pod(name, labels={SEATS: str(seats)}, **more)


def profile_with(seats):
    return with_plugins("LicenceSeats", LicenceSeats={"seats": seats})


def licensed(seats, *objects, plugins=(), **options):
    profile = profile_with(seats)
    profile["plugins"]["multiPoint"]["enabled"] += [{"name": each.__name__} for each in plugins]
    return Service([*NODES, *objects], profile, [LicenceSeats, *plugins], **options)


def zoned(*objects, a=2, b=2):
    return Service([*NODES, pool("a", a), pool("b", b), *objects], plugins=[ZoneSeats])


async def refused(service, manifest, field):
    return {row["node"]: row[field] for row in (await service.explain(manifest))["rejected"]}


@pytest.mark.parametrize(
    ("residents", "wanted", "fits"),
    [
        pytest.param([(2, "a1")], 1, True, id="an exact fit is a fit"),
        pytest.param([(2, "a1"), (1, "b1")], 1, False, id="pods on any node count"),
        pytest.param([(3, None)], 3, True, id="a pending pod takes nothing"),
        pytest.param([(9, "a1")], 0, True, id="a pod that takes none passes a full ledger"),
        pytest.param([(3, "a1"), (-3, "a1")], 1, False, id="a negative amount gives nothing back"),
        pytest.param([(3, "gone")], 1, False, id="a pod on a missing node keeps its seats"),
        pytest.param([("lots", "a1")], 1, False, id="an unreadable pod takes all"),
        pytest.param([("lots", "gone")], 1, False, id="so does one on a missing node"),
        pytest.param([("lots", "a1")], 0, True, id="but it stops no pod that takes none"),
        pytest.param([(2**62, n) for n in [*ALL, "a1"]], 1, False, id="a sum does not wrap round"),
        pytest.param([], 2**64 + 1, False, id="nor does what is wanted"),
    ],
)
async def test_one_limit_for_the_cluster(residents, wanted, fits):
    pods = [user(f"p{i}", seats, on=on) for i, (seats, on) in enumerate(residents)]
    assert await licensed(3, *pods).feasible(user(seats=wanted)) == (ALL if fits else [])


@pytest.mark.parametrize(
    ("objects", "feasible"),
    [
        pytest.param([user("x", 2, on="a1")], ["b1"], id="a full zone leaves the other open"),
        pytest.param([node("bare")], ALL, id="a node in no zone takes no such pod"),
        pytest.param([node("bare"), user("x", 2, on="bare")], [], id="its pods count everywhere"),
        pytest.param([user("x", 2, on="gone")], [], id="so do those of a missing node"),
        pytest.param([user("x", "lots", on="a1")], ["b1"], id="an odd pod closes only its zone"),
        pytest.param([pool("a", "lots")], ["b1"], id="an odd limit closes only its zone"),
        pytest.param([pool("a", float("1e30"))], ["b1"], id="a limit must be an integer"),
    ],
)
async def test_a_limit_for_each_zone(objects, feasible):
    assert await zoned(*objects).feasible(user()) == feasible


async def test_a_node_in_no_zone_is_refused_for_good_and_only_to_pods_that_take_some():
    service = zoned(node("bare"))
    assert await refused(service, user(), "reasons") == {"bare": ["node(s) lack the label zone"]}
    assert await refused(service, user(), "resolvable") == {"bare": False}
    assert "bare" in await service.feasible(pod())


async def test_a_limit_follows_its_object():
    service = zoned(user("x", 2, on="a1"))
    assert await service.feasible(user()) == ["b1"]
    service.cluster.put(parsed(pool("a", 3), [POOL]))
    service.cluster.remove(POOL, "b")
    assert await service.feasible(user()) == ["a1", "a2"]


async def test_a_pod_that_cannot_be_read_fails_its_own_request():
    reply = await licensed(3).http.post("/v1/explain", json={"pod": user(seats="lots")})
    assert (reply.is_success, "LicenceSeats" in reply.text) == (False, True)


async def test_the_log_names_an_odd_pod_once(caplog):
    service = licensed(3, user("peculiar", "lots", on="a1"))
    for name in "xy":
        service.cluster.put(parsed(pod(name, on="a1")))
        assert await service.feasible(user()) == []
    assert caplog.text.count("counts pod default/peculiar as taking all") == 1


@pytest.mark.parametrize(
    ("objects", "detail"),
    [
        ([user("x", 1, on="a2")], "it takes 2, and a has 1 of 2 taken"),
        (
            [user("x", 1, on="a2"), user("y", 2, on="gone")],
            "it takes 2, and a has 3 of 2 taken, 2 on missing or unlabelled nodes",
        ),
        ([pool("a", "lots")], "the limit of a cannot be read; the log says why"),
        (
            [user("x", "lots", on="a2")],
            "a pod that counts against a takes an unreadable or boundless amount",
        ),
    ],
)
async def test_a_refusal_gives_the_amounts(objects, detail):
    assert (await refused(zoned(*objects), user(seats=2), "detail"))["a1"] == detail


async def test_preemption_is_tried_only_where_one_nodes_pods_would_free_enough():
    service = licensed(3, user("x", 2, on="a2"), user("y", 1, on="b1"), pod("idle", on="a1"))
    urgent = user(seats=2, priority=5)
    assert await refused(service, urgent, "resolvable") == {"a1": False, "a2": True, "b1": False}
    victims = (await service.explain(urgent))["preemption"]["victims"]
    assert [each["pod"] for each in victims] == ["default/x"]
    assert (await service.explain(user(seats=3, priority=5)))["preemption"] is None


async def test_a_seat_is_kept_for_a_nominated_pod_on_every_node():
    nominated = user("urgent", priority=5) | {"status": {"nominatedNodeName": "a1"}}
    service = licensed(1, nominated)
    assert await service.feasible(user()) == []
    assert (await refused(service, user(), "detail"))["b1"].endswith("1 for nominated pods")
    assert await service.feasible(user(priority=6)) == ALL
    assert await service.feasible(user("urgent", priority=5)) == ALL


async def test_of_two_nominated_pods_one_gets_the_last_seat():
    def nominated(name, on):
        return user(name) | {"status": {"nominatedNodeName": on}}

    service = licensed(1, nominated("x", "a1"), nominated("y", "b1"))
    assert "a1" in await service.feasible(user("x"))
    assert await service.feasible(user("y")) == []


def seated_app(replicas, **more):
    workload = app(replicas=replicas, cpu="100m", **more)
    workload["spec"]["template"]["metadata"]["labels"] = {"app": "web", SEATS: "1"}
    return workload


@pytest.mark.parametrize(
    ("seats", "request_", "counts"),
    [
        pytest.param(7, {"pods": [seated_app(20)]}, (7, 20), id="replicas stop at the limit"),
        pytest.param(2, {"removeNodes": ["a1"]}, (2, 2), id="a drained pod hands its seat on"),
        pytest.param(2, {"failNodes": ["a1"]}, (1, 2), id="a pod on a dead node keeps its seat"),
        pytest.param(3, {"failNodes": ["a1"]}, (2, 2), id="so its successor needs a spare one"),
    ],
)
async def test_what_ifs(seats, request_, counts):
    service = licensed(seats, *running(seated_app(2), ["a1", "b1"]))
    answer = Answer(await service.post("/v1/placements", {"pods": []} | request_))
    assert (answer.counts, answer.fits) == ({"web": counts}, counts[0] == counts[1])
    assert await service.feasible(user(seats=seats - 1)) == []
    assert await service.feasible(user(seats=seats - 2)) == ALL


async def test_a_what_if_preempts_for_a_seat():
    service = licensed(2, *running(seated_app(2), ["a1", "b1"]))
    answer = Answer(await service.post("/v1/placements", {"pods": [user(priority=5)]}))
    assert answer.counts == {"new": (1, 1), "web": (1, 2)}


async def test_a_ledger_may_let_terminating_pods_go():
    class Lenient(ZoneSeats):
        def takes(self, pod):
            return 0 if pod.terminating else super().takes(pod)

    service = Service([*NODES, pool("a", 1), *running(seated_app(1), ["a1"])], plugins=[Lenient])
    answer = Answer(await service.post("/v1/placements", {"pods": [], "failNodes": ["a1"]}))
    assert (answer.fits, list(answer.nodes.values())) == (True, ["a2"])


@pytest.mark.parametrize("holder", ["b1", "gone"])
async def test_a_parked_pod_is_woken_when_a_seat_is_freed_elsewhere(holder):
    async with licensed(1, user("old", on=holder), user(), attached=True) as service:
        assert not (await service.verb("filter", user(), ["a1"]))["NodeNames"]
        service.cluster.remove_pod("default/old")
        await until(lambda: service.store.woken == ["new"])


async def test_bind_refuses_the_second_of_two_pods_that_passed_filter():
    service = licensed(1)
    for name in "xy":
        assert (await service.verb("filter", user(name)))["NodeNames"] == ALL
    assert not await service.bind(user("x"), "a1", filter_first=False)
    assert LicenceSeats.reason in await service.bind(user("y"), "b1", filter_first=False)


async def test_a_burst_of_commits_takes_every_seat_and_no_more():
    go = asyncio.Event()
    held = []

    class Gate(Plugin):
        """Keeps each pod held until the burst has been decided, and then turns three away."""

        async def permit(self, state, pod, node):
            held.append(pod.name)
            await go.wait()
            return "turned away" if pod.name in held[:3] else None

    service = licensed(10, plugins=[Gate])

    async def commit(name):
        body = {"pods": [user(name)], "commit": True}
        return (await service.post("/v1/placements", body))["placed"]

    burst = [asyncio.create_task(commit(f"p{i}")) for i in range(40)]
    await until(lambda: len(held) + sum(each.done() for each in burst) == 40)
    assert len(held) == 10
    go.set()
    assert sum(await asyncio.gather(*burst)) == 7
    assert sum(await asyncio.gather(*(commit(f"q{i}") for i in range(40)))) == 3
    assert sum(len(service.pods_on(name)) for name in ALL) == 10


def test_seats_are_counted_after_a_restart_and_released(tmp_path):
    flags = ["--state", tmp_path / "state.db", "--cluster", saved(tmp_path, NODES)]
    flags += ["--config", saved(tmp_path, CONFIG | {"profiles": [profile_with(1)]})]
    flags += ["--plugins", ROOT / "examples" / "recipes"]

    def placed(service, name):
        return service.post("/v1/placements", {"pods": [user(name)], "commit": True})["placed"]

    with Moorage(tmp_path, *flags) as service:
        assert placed(service, "first") == 1
    with Moorage(tmp_path, *flags) as service:
        assert placed(service, "second") == 0
        service.http.delete("/v1/pods/default/first")
        assert placed(service, "second") == 1


async def test_a_decision_reads_only_the_pods_of_nodes_that_changed():
    read = Counter()

    class Counting(ZoneSeats):
        def takes(self, pod):
            read[pod.name] += 1
            return super().takes(pod)

    residents = [user(f"on-{name}", on=name) for name in [*ALL, "gone", "lost"]]
    service = Service([*NODES, pool("a", 9), pool("b", 9), *residents], plugins=[Counting])
    assert await service.feasible(user()) == ALL
    read.clear()
    for change in (user("x", on="a1"), user("y", on="gone"), pool("b", 4)):
        service.cluster.put(parsed(change, [POOL]))
    assert await service.feasible(user()) == ["a1", "a2"]
    assert read.keys() == {"new", "on-a1", "x", "on-gone", "y"}


def recounted(cluster, name, wanted, is_zoned):
    """Return "fits", "evict" or "never" for a node, from every pod in plain Python."""

    def domain(node_name):
        known = cluster.node(node_name)
        return (known and known.labels.get("zone")) if is_zoned else "a"

    if not (here := domain(name)):
        return "never"
    limit = min((cluster.get(POOL, here) or {}).get("seats", 0), MOST)

    def fits(pods):
        amounts = [p.labels[SEATS] for p in pods if domain(p.node_name) in (here, None)]
        return "odd" not in amounts and sum(map(int, amounts)) + wanted <= limit

    bound = [each for each in cluster.pods.values() if each.node_name]
    if fits(bound):
        return "fits"
    return "evict" if fits(each for each in bound if each.node_name != name) else "never"


def change_at_random(rng, cluster, holds):
    name, on = f"p{rng.randrange(8)}", f"n{rng.randrange(6)}"
    seats = rng.choice([0, 1, 1, 1, 1, 2, 2, 3, 2**62, "odd"])
    match rng.randrange(9):
        case 0 | 1:
            labels = rng.choice([{"zone": "a"}, {"zone": "a"}, {"zone": "b"}, {}])
            cluster.put(parsed(node(on, labels=labels)))
        case 2:
            cluster.remove_node(on)
        case 3:
            cluster.put(parsed(user(name, seats, on=rng.choice([on, on, None]))))
        case 4 | 5:
            cluster.remove_pod(f"default/{name}")
        case 6:
            holds.append(Hold(parsed(user(name, seats)).on(on)))
            cluster.hold(holds[-1])
        case 7 if holds:
            rng.choice([cluster.release, cluster.settle])(holds.pop())
        case 8:
            cluster.put(parsed(pool(rng.choice("ab"), rng.choice([0, 3, 4, 6, MOST])), [POOL]))


@pytest.mark.parametrize("is_zoned", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_ledger_agrees_with_a_recount_after_any_changes_on_any_fork(seed, is_zoned):
    class Whole(ZoneSeats):
        topology_key = None

        def capacity(self, cluster, domain):
            return super().capacity(cluster, "a")

    rng, ledger = random.Random(seed), (ZoneSeats if is_zoned else Whole)(None)
    clusters, holds, seen = [Cluster()], [], set()
    for step in range(600):
        cluster = rng.choice(clusters)
        if step % 50 == 49:
            clusters = [cluster, cluster.fork()]
        change_at_random(rng, cluster, holds)
        if rng.random() < 0.3 or not len(nodes := Nodes(cluster)):
            continue
        nodes = nodes.where(nodes.named(*(each.name for each in nodes if rng.random() < 0.8)))
        asking = parsed(user(seats=(wanted := rng.choice([1, 2, 3, 2**62]))))
        verdicts = ["fits"] * len(nodes)
        for refusal in ledger.filter(CycleState(cluster, asking), asking, nodes):
            for at in refusal.where.nonzero()[0]:
                verdicts[at] = "evict" if refusal.resolvable else "never"
        assert verdicts == [recounted(cluster, n.name, wanted, is_zoned) for n in nodes], step
        seen.update(verdicts)
    assert seen == {"fits", "evict", "never"}
