"""Placement questions: where would these pods go? And, with `commit`, put them there."""

import asyncio

from moorage.binding.commit import Commit
from moorage.cluster.state import Cluster
from moorage.documents.faults import invalid, suggestion
from moorage.framework.explain import explain
from moorage.framework.external_data import LOOKUPS_AT_ONCE, look_up
from moorage.framework.pacing import Pace
from moorage.framework.profile import Profiles
from moorage.placement.spec import PlacementSpec
from moorage.sdk import Json, Pod
from moorage.service.service import Scheduler
from moorage.simulation.admission import Batch, admit
from moorage.simulation.plan import (
    Placement,
    Progress,
    in_queue_order,
    placements_for,
    plan,
    withdraw_unless_all_fit,
)
from moorage.simulation.workloads import Template


async def place(
    scheduler: Scheduler,
    question: PlacementSpec,
    progress: Progress | None = None,
    profiles: Profiles | None = None,
) -> Json:
    profiles = profiles or scheduler.profiles
    profiles.select(question.profile)
    if question.commit:
        scheduler.require_standalone("commit")
    cluster = await _cluster_for(scheduler, question)
    batch = await admit(question, cluster, profiles)
    changes_it = batch.objects or question.add_nodes or question.remove_nodes or len(batch.pods) > 1
    if changes_it and not question.commit:
        cluster = cluster.fork()
        batch.add_objects_to(cluster)
        await _what_if(question, cluster, batch)
    placements = placements_for(batch.pods, profiles, question.profile)
    if profiles.has_lookups:
        await _look_up_all(placements)
    if question.commit:
        commit = Commit(scheduler, batch, all_or_nothing=question.all_or_nothing)
        await commit.run(placements, progress)
    else:
        await plan(in_queue_order(placements), cluster, batch, progress=progress)
        if question.all_or_nothing:
            withdraw_unless_all_fit(placements)
    answers, placed = [], 0
    for each in placements:
        answers.append(each.as_json())
        placed += bool(each.node)
    return {
        "placements": answers,
        "placed": placed,
        "committed": question.commit and placed > 0,
        "warnings": list(batch.warnings),
    }


async def explain_first(scheduler: Scheduler, question: PlacementSpec) -> Json:
    """Explain a question's first pod."""
    if not (templates := [template for template in question.templates if len(template)]):
        raise invalid("holds no pod, and no workload with a replica", "pod")
    first, *others = templates
    question.templates = [_first_copy(first)]
    cluster = await _cluster_for(scheduler, question)
    batch = await admit(question, cluster, scheduler.profiles)
    if batch.objects:
        batch.add_objects_to(cluster := cluster.fork())
    (pod,) = batch.pods
    if others:
        batch.warnings[f"only {pod.key} is explained; {len(others)} more came with it"] = None
    profile = scheduler.profiles.select(question.profile, pod)
    await look_up(profile.lookups, pod)
    answer = await explain(profile, cluster, pod)
    return answer | {"warnings": [*batch.warnings, *answer["warnings"]]}


async def _look_up_all(placements: list[Placement]) -> None:
    waiting = [each for each in placements if each.profile.lookups]
    for start in range(0, len(waiting), LOOKUPS_AT_ONCE):
        some = waiting[start : start + LOOKUPS_AT_ONCE]
        await asyncio.gather(*(look_up(each.profile.lookups, each.pod) for each in some))


def _first_copy(template: Template) -> Template:
    template.ordinals = template.ordinals and template.ordinals[:1]
    return template


async def _cluster_for(scheduler: Scheduler, question: PlacementSpec) -> Cluster:
    if question.cluster is None:
        scheduler.require_ready()
        return scheduler.cluster
    cluster, pace = Cluster(), Pace()
    for each in question.cluster:
        await pace.keep()
        cluster.put(each)
    return cluster


async def _what_if(question: PlacementSpec, fork: Cluster, batch: Batch) -> None:
    """Change the fork's nodes, and add the pods that a drain would displace to the batch."""
    for index, name in enumerate(question.remove_nodes):
        if not fork.node(name):
            names = list(fork.table.row_of)
            remedy = suggestion(name, names) if 0 < len(names) <= 10 else "see /v1/nodes"
            raise invalid(f'there is no node "{name}"; {remedy}', "removeNodes", index)
    asked, pace = {pod.key for pod in batch.pods}, Pace()
    for node in filter(None, map(fork.node, question.remove_nodes)):
        await pace.keep()
        for pod in sorted(node.pods, key=lambda each: each.key):
            fork.remove_pod(pod.key)
            if _moves_on_drain(pod) and pod.key not in asked:
                batch.pods.append(pod.on(""))
        fork.remove_node(node.name)
    for node in question.add_nodes:
        await pace.keep()
        if fork.node(node.name):
            batch.warnings[f'addNodes replaces the existing node "{node.name}"'] = None
        fork.put_node(node)


def _moves_on_drain(pod: Pod) -> bool:
    is_daemon = (pod.controller or {}).get("kind") == "DaemonSet"
    return not (pod.terminating or is_daemon or "kubernetes.io/config.mirror" in pod.annotations)
