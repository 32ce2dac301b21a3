"""Questions, what-ifs and commits."""

import asyncio
import copy

import pytest

from moorage.kube.names import ZONE
from moorage.sdk import Plugin
from tests.support import LOCAL, Service, claim, enabled, node, pod, volume, workload

TWO = [node("a"), node("b")]


def sized(*cpus):
    return [pod(f"p{index}", cpu) for index, cpu in enumerate(cpus)]


async def place(service, pods, **more):
    return await service.post("/v1/placements", {"pods": pods, **more})


def nodes_of(answer):
    return [row["node"] for row in answer["placements"]]


async def test_each_pod_sees_the_ones_before_it_and_nothing_changes():
    service = Service(TWO)
    answer = await place(service, sized("2500m", "2500m", "2500m"))
    assert (nodes_of(answer), answer["placed"], answer["committed"]) == (["a", "b", None], 2, False)
    assert answer["placements"][2]["message"] == "0/2 nodes are available: 2 Insufficient cpu."
    assert nodes_of(await place(service, sized("3", "2", "2"))) == ["a", "b", "b"]
    assert len(service.cluster.pods) == 0


@pytest.mark.parametrize("commit", [False, True])
async def test_all_or_nothing(commit):
    service = Service(TWO)
    answer = await place(service, sized(*["2500m"] * 3), allOrNothing=True, commit=commit)
    assert (nodes_of(answer), answer["placed"], answer["committed"]) == ([None] * 3, 0, False)
    assert "default/p2 has no node" in answer["placements"][0]["message"]
    assert len(service.cluster.pods) == 0


async def test_priority_goes_first_and_the_answer_keeps_request_order():
    high = {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 5}
    pods = [pod("x", "3", priorityClassName="hgih"), pod("y", "3", priorityClassName="high")]
    answer = await place(Service([node("a"), high]), pods)
    assert nodes_of(answer) == [None, "a"]
    assert "no PriorityClass with name hgih was found" in answer["placements"][0]["message"]


async def test_an_unknown_scheduler_name_is_a_warning():
    (warning,) = (await place(Service(TWO), [pod(schedulerName="nope")]))["warnings"]
    assert '"nope"' in warning


async def test_a_users_queue_sort():
    class LargestFirst(Plugin):
        def queue_sort(self, pod):
            return -pod.requests["cpu"]

    profile = {"plugins": {"queueSort": enabled("LargestFirst", disabled=["*"])}}
    service = Service([node("a")], profile, [LargestFirst])
    assert nodes_of(await place(service, sized("2", "3"))) == [None, "a"]


@pytest.mark.parametrize(
    ("manifest", "names"),
    [
        (workload(replicas=2), ["web-0", "web-1"]),
        (workload("ReplicaSet"), ["web-0"]),
        (workload(replicas=0), []),
        (workload("StatefulSet", replicas=2, ordinals={"start": 5}), ["web-5", "web-6"]),
        (workload("Job", parallelism=3, completions=2), ["web-0", "web-1"]),
    ],
)
async def test_a_workload_stands_for_its_copies(manifest, names):
    answer = await place(Service(TWO), [manifest])
    assert [row["pod"] for row in answer["placements"]] == [f"default/{name}" for name in names]


async def test_copies_spread_by_their_owners_selector():
    cluster = [node("big", "64", labels={ZONE: "x"}), node("small", labels={ZONE: "y"})]
    spread = await place(Service(cluster), [workload(cpu="500m", replicas=4)])
    loose = await place(Service(cluster), [workload("Job", "500m", parallelism=4)])
    assert (set(nodes_of(spread)), set(nodes_of(loose))) == ({"big", "small"}, {"big"})


@pytest.mark.parametrize("commit", [False, True])
async def test_a_stateful_sets_claims_never_take_one_volume(commit):
    service = Service([*TWO, LOCAL, volume("v1", "1Gi", "b"), volume("v2", "2Gi", "b")])
    database = workload("StatefulSet", replicas=3, volumeClaimTemplates=[claim("data")])
    answer = await place(service, [database], commit=commit)
    assert [row["annotations"].get("moorage.io/volumes") for row in answer["placements"]] == [
        *("data-web-0=v1", "data-web-1=v2", None)
    ]


async def test_a_question_never_runs_the_binding_cycle():
    class Tripwire(Plugin):
        def reserve(self, state, pod, node):
            raise AssertionError

    assert (await place(Service(TWO, plugins=[Tripwire]), sized("1", "1")))["placed"] == 2


async def test_a_long_question_lets_others_run_and_stays_apart_from_them():
    service = Service([node("a", room={"pods": "2000"})])
    asking = asyncio.create_task(place(service, [workload(cpu="1m", replicas=2000)]))
    commits = 0
    while not asking.done():
        assert nodes_of(await place(service, [pod("mine", "4")], commit=True)) == ["a"]
        assert (await service.http.delete("/v1/pods/default/mine")).is_success
        commits += 1
        await asyncio.sleep(0)
    # The question sees one moment, in which the node was either empty or full.
    assert asking.result()["placed"] in (0, 2000)
    assert not service.cluster.pods
    assert commits > 2 or not asking.result()["placed"]


async def test_a_cluster_in_the_request_replaces_the_state():
    sent = {"kind": "NodeList", "items": [{k: v for k, v in node("sent").items() if k != "kind"}]}
    assert nodes_of(await place(Service(TWO), [pod()], cluster=sent)) == ["sent"]


async def test_what_if_nodes_are_drained_and_added():
    daemon = pod("daemon", on="a")
    daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "controller": True}]
    moves = pod("moves", "3", on="a")
    moves["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "moves", "controller": True}]
    service = Service([*TWO, daemon, moves, pod("stays", "3", on="b")])
    drained = await service.post("/v1/placements", {"removeNodes": ["a"]})
    assert [(row["pod"], row["node"]) for row in drained["placements"]] == [("default/moves", None)]
    assert nodes_of(await place(service, [], removeNodes=["a"], addNodes=[node("c")])) == ["c"]
    assert service.pods_on("a") == ["daemon", "moves"]


@pytest.mark.parametrize(
    ("body", "path", "words"),
    [
        ({"commit": True, "addNodes": [node("c")]}, "commit", "what-if"),
        ({"commit": True, "removeNodes": ["a"]}, "commit", "what-if"),
        ({"commit": True, "cluster": []}, "commit", "what-if"),
        ({"commit": True, "pods": [{"spec": {"containers": []}}]}, "pods", "needs a metadata.name"),
        ({"commit": "yes"}, "commit", "true or false"),
        ({"allornothing": True}, "allornothing", 'did you mean "allOrNothing"'),
        ({"removeNodes": ["z"]}, "removeNodes[0]", 'no node "z"'),
        ({"profile": "nope"}, "profile", "choose from default-scheduler"),
        (
            {"pods": [pod(limits={"CPU": 9})]},
            "pods[0].spec.containers[0].resources.limits.CPU",
            '"cpu"',
        ),
        ({"pods": [pod(), pod()]}, "pods", "twice"),
        ({"pods": [pod(), None]}, "pods[1]", "not null"),
        ({"pods": [workload(replicas=50_001)]}, "pods", "the limit is 50,000"),
        ({"pods": [workload("Deploymnet")]}, "pods[0].kind", 'did you mean "Deployment"'),
        ({"pods": [pod(nodeselector={})]}, "pods[0].spec.nodeselector", '"nodeSelector"'),
        ({"pods": [workload(tolerations=[])]}, "pods[0].spec.tolerations", "belongs in the pod's"),
    ],
)
async def test_a_bad_request_names_the_field(body, path, words):
    reply = await Service(TWO).http.post("/v1/placements", json={"pods": [pod()]} | body)
    (error,) = reply.json()["errors"]
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert (error["path"], words in error["message"]) == (path, True)


async def test_an_option_in_the_query_is_not_passed_over():
    http = Service(TWO).http
    assert (await http.post("/v1/placements?profile=default-scheduler", json=pod())).is_success
    assert (await http.post("/v1/placements?commit=true", json=pod())).status_code == 422


async def test_register_commit_repeat_and_release():
    service = Service()
    put = [await service.http.put("/v1/nodes/a", json=node("a")) for _ in "12"]
    assert [reply.status_code for reply in put] == [201, 200]
    for _ in "12":
        answer = await place(service, [pod(cpu="3")], commit=True)
        assert (nodes_of(answer), answer["committed"]) == (["a"], True)
    assert service.cluster.node("a").requested == {"cpu": 3000}
    changed = pod(cpu="3")
    changed["spec"]["containers"][0]["args"] = ["other"]
    reply = await service.http.post("/v1/placements", json={"pods": [changed], "commit": True})
    assert reply.status_code == 409
    assert [(await service.http.delete("/v1/pods/default/pod")).status_code for _ in "12"] == [
        200,
        404,
    ]
    assert nodes_of(await place(service, [changed], commit=True)) == ["a"]


@pytest.mark.parametrize(("all_or_nothing", "kept"), [(False, ["p0"]), (True, [])])
async def test_a_refusal_in_the_binding_cycle(all_or_nothing, kept):
    class Gang(Plugin):
        barrier = asyncio.Barrier(2)

        async def permit(self, state, pod, node):
            await self.barrier.wait()
            return "no licence" if pod.name == "p1" else None

    service = Service([node("a")], plugins=[Gang])
    answer = await place(service, sized("1", "1"), commit=True, allOrNothing=all_or_nothing)
    assert "no licence" in answer["placements"][1]["message"]
    assert (service.pods_on("a"), answer["placed"], service.cluster.holds) == (kept, len(kept), {})


async def test_a_plugins_fault_in_mid_commit_leaves_nothing_behind():
    class Brittle(Plugin):
        def pre_bind(self, state, pod, node):
            assert pod.name != "p1"

    service = Service(TWO, plugins=[Brittle])
    reply = await service.http.post(
        "/v1/placements", json={"pods": sized("1", "1"), "commit": True}
    )
    assert (reply.status_code, len(service.cluster.pods)) == (500, 0)


async def test_attached_it_answers_questions_and_refuses_writes():
    service = Service(TWO, attached=True)
    assert (await place(service, [pod()]))["placed"] == 1
    for reply in (
        await service.http.post("/v1/placements", json={"pods": [pod()], "commit": True}),
        await service.http.put("/v1/nodes/c", json=node("c")),
        await service.http.delete("/v1/nodes/a"),
        await service.http.delete("/v1/pods/default/pod"),
    ):
        assert (reply.status_code, "Kubernetes owns" in reply.json()["detail"]) == (409, True)


async def test_history_says_why_pending_and_why_there():
    service = Service([*TWO, node("off", unschedulable=True)])
    for _ in range(3):
        await service.verb("filter", pod("big", "9"))
    await service.verb("filter", pod())
    await service.verb("prioritize", pod(), ["a", "b"])
    await service.bind(pod(), "b", False)
    await place(service, [pod("asked")])
    await place(service, [pod("kept")], commit=True)

    kept, bound, big = (await service.http.get("/v1/decisions")).json()["decisions"]
    assert (big["attempts"], big["bind"]) == (3, None)
    assert big["reasons"] == {"Insufficient cpu": 2, "node(s) were unschedulable": 1}
    assert ([row["node"] for row in bound["best"]], bound["bind"]) == (
        ["a", "b"],
        {"node": "b", "error": None},
    )
    assert bound["best"][0]["plugins"]["TaintToleration"] == 300
    assert (kept["source"], kept["bind"]["node"], kept["best"][0]["node"]) == ("commit", "a", "a")
    assert kept["configHash"] == (await service.http.get("/v1/profiles")).json()["configHash"]
    assert (await service.http.get("/v1/decisions?pod=default/big")).json()["decisions"] == [big]


async def test_history_is_bounded(monkeypatch):
    monkeypatch.setattr("moorage.framework.history.KEPT", 3)
    service = Service(TWO)
    await place(service, sized(*["1m"] * 9), commit=True)
    decisions = (await service.http.get("/v1/decisions")).json()["decisions"]
    assert [each["pod"] for each in decisions] == ["default/p8", "default/p7", "default/p6"]


async def test_environment_and_arguments_appear_nowhere(caplog):
    secretive = pod()
    secretive["spec"]["containers"][0] |= {
        "env": [{"name": "A", "value": "hunter2"}],
        "args": ["hunter2"],
    }
    secretive["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": "hunter2"
    }
    malformed = copy.deepcopy(secretive)
    malformed["spec"]["containers"] = malformed["spec"]["containers"][0]
    http = Service(TWO).http
    replies = [
        await http.post("/v1/placements", json={"pods": [each], "commit": True})
        for each in (secretive, malformed)
    ]
    replies += [await http.get(f"/v1/{path}") for path in ("pods", "pods/default/pod", "decisions")]
    assert [reply.status_code for reply in replies] == [200, 422, 200, 200, 200]
    assert "hunter2" not in "".join(reply.text for reply in replies) + caplog.text
