"""`kubectl apply` of an operator's object: its groups take over the pods that it runs already."""

from moorage.kube.operators import SIDE_BY_SIDE, OperatorKind
from moorage.kube.pod import Pod
from moorage.kube.templates import is_made_from
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Situation
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.controllers.operator_group import OperatorGroup, SideBySide
from moorage.simulation.member import Member
from moorage.simulation.template import Ref
from moorage.simulation.workloads import Copies, Workload


async def apply_operators_object(
    workload: Workload, kind: OperatorKind, api: ApiServer, controllers: ControllerManager
) -> None:
    """Give each of an object's templates a controller, with the pods that are its already."""
    ref, by_name = workload.ref, {each.group: each for each in workload.copies}
    shares: dict[str, list[Member]] = {name: [] for name in by_name}
    for owner in await _owners_of_its_pods(workload, kind, controllers):
        for controller in await controllers.take_over(owner):
            for member in controller.members:
                await api.time_slice.yield_if_spent()
                shares[_group_of(member.pod, kind, by_name)].append(member)
    groups = []
    for copies in workload.copies:
        await api.time_slice.yield_if_spent()
        own = ref._replace(name=copies.template.manifest["metadata"]["name"])
        strategy = copies.spec["strategy"] or {"type": "Recreate"}
        spec = copies.spec | {"strategy": strategy}
        situation = Situation(own, spec, members=shares[copies.group], is_fresh=False)
        await situation.compare_pods(api.time_slice)
        maker = SideBySide if strategy["type"] == SIDE_BY_SIDE else OperatorGroup
        groups.append(group := maker(api, situation, copies.template))
        group.top = ref
        controllers.install(group)
        if group.is_blocked and not copies.spec["strategy"]:
            api.warnings.append(
                f"{ref} has pods of another template; the answer supposes that they are all "
                "replaced at once, which its operator may not do"
            )
    SideBySide.join([each for each in groups if isinstance(each, SideBySide)])


async def _owners_of_its_pods(
    workload: Workload, kind: OperatorKind, controllers: ControllerManager
) -> list[Ref]:
    """Return the object, and those that it made whose link to it is not in the state."""
    ref = workload.ref
    found = [ref]
    if kind.made_kind:
        tops = await controllers.owners.by_top(ref.namespace)
        found += (top for top in tops if kind.has_made(ref.name, top.kind, top.name))
    for copies in workload.copies:
        if name := copies.template.manifest["metadata"]["labels"].get("job-name"):
            job = Ref("Job", ref.namespace, name)
            if name == ref.name and not controllers.stored(job):
                found.append(job)
    return found


def _group_of(pod: Pod, kind: OperatorKind, groups: dict[str, Copies]) -> str:
    """A pod that is of no group goes to the first, which deletes it as outdated."""
    if (name := kind.group_of(pod.labels)) in groups:
        return name or ""
    manifest = pod.manifest
    alike = (name for name, each in groups.items() if is_made_from(manifest, each.spec["template"]))
    return next(alike, next(iter(groups)))
