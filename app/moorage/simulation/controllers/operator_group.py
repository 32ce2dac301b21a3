"""The pods that an operator makes from one template, run much as a Deployment's are."""

from collections.abc import Sequence
from dataclasses import replace

from moorage.documents.faults import Json
from moorage.kube.pod import Pod
from moorage.kube.templates import fingerprint
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Situation
from moorage.simulation.controllers.deployment import Deployment
from moorage.simulation.template import Template


class OperatorGroup(Deployment):
    """One of an object's groups of pods. Its spec has the form of a Deployment's."""

    def __init__(self, api: ApiServer, situation: Situation, template: Template) -> None:
        self._template = replace(template, revision=fingerprint(situation.spec["template"]))
        super().__init__(api, situation)

    def revision_of(self, pod: Pod) -> str | None:
        """Return "" if the pod's ReplicaSet has other containers, and otherwise None.

        A stored pod has no environment to compare, and an operator adds to the rest of a template.
        """
        stored = self._replica_set_of(pod)
        is_old = stored and _of_containers(stored.spec) != _of_containers(self.spec)
        return "" if is_old else None

    def new_template(self, like: Pod | None) -> Template:
        """Return the group's template."""
        return self._template

    def make_revision(self, template: Template) -> None:
        """Do nothing: which objects an operator puts between itself and its pods is not known."""


class SideBySide(OperatorGroup):
    """A group whose old pods stay until the new ones of all its object's groups run."""

    _groups: Sequence["SideBySide"] = ()

    @staticmethod
    def join(groups: Sequence["SideBySide"]) -> None:
        """Make one object of these groups: if one has a new template, all start anew."""
        is_changed = any(each.is_blocked for each in groups)
        for each in groups:
            each._groups = groups
            if is_changed and each._new and not each.is_blocked:
                each._old, each._new = [each._new], None

    def holdup(self) -> str:
        """Say that the old pods keep their room."""
        return "its old pods stay until all the new ones run" if self.is_blocked else ""

    async def sync(self) -> None:
        """Make all the new pods, and delete the old ones once no group waits for any."""
        self._scale_new(self.wanted)
        await self._sync_pods()
        if self._is_up and any(each.is_blocked for each in self._groups):
            await self._switch_over()

    @property
    def _is_up(self) -> bool:
        return (self._new.pods.available if self._new else 0) >= self.wanted

    async def _switch_over(self) -> None:
        if all(each._is_up for each in self._groups):
            for each in self._groups:
                each._recreate()
                await each._sync_pods()


def _of_containers(spec: Json) -> str:
    return fingerprint({"spec": {"containers": spec["template"]["spec"].get("containers")}})
