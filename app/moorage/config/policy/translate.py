"""From a Policy to the one profile that it stands for."""

from collections import defaultdict
from dataclasses import replace

from moorage.config.decode import Findings
from moorage.config.policy import names
from moorage.config.policy.schema import Policy, respelled
from moorage.config.policy.selection import Entry, Leniency, select
from moorage.config.versions import POLICY
from moorage.documents.faults import Fault, FieldPath, Json

_ALWAYS = {"queueSort": "PrioritySort", "postFilter": "DefaultPreemption", "bind": "DefaultBinder"}


class Translation:
    """A Policy as a v1 `document` with one profile, and the way back to its own fields."""

    def __init__(self, written: Json, leniency: Leniency, findings: Findings) -> None:
        policy = findings.decode(
            Policy, written | {"extenders": respelled(written.get("extenders"))}
        )
        predicates = select("predicates", policy.predicates or (), leniency, findings)
        priorities = select("priorities", policy.priorities or (), leniency, findings)
        self._args: defaultdict[str, Json] = defaultdict(dict)
        self._origins: dict[str, FieldPath] = {}
        for kind, entries in (predicates | priorities).items():
            for entry in entries:
                if entry.argument is not None:
                    self._take_argument(kind, entry)

        selected = {*predicates, *names.MANDATORY_PREDICATES}
        if policy.predicates is None:
            selected.update(names.DEFAULT_PREDICATES)
        weights = {name: sum(e.weight for e in entries) for name, entries in priorities.items()}
        self.default_scorers: set[str] = set()
        if policy.priorities is None:
            weights = names.DEFAULT_PRIORITIES
            self.default_scorers = {names.PRIORITIES[name] for name in weights}
        hard_weight = policy.hard_pod_affinity_symmetric_weight
        if hard_weight and "InterPodAffinityPriority" in weights:
            self._args["InterPodAffinity"]["hardPodAffinityWeight"] = hard_weight
        if "EvenPodsSpreadPriority" in weights and "SelectorSpreadPriority" not in weights:
            self._args["PodTopologySpread"]["defaultingType"] = "List"

        config = [{"name": name, "args": args} for name, args in self._args.items()]
        self.document: Json = {
            "profiles": [{"plugins": _plugins(selected, weights), "pluginConfig": config}],
            "extenders": [
                e.model_dump(by_alias=True, exclude_unset=True) for e in policy.extenders
            ],
        }

    def traced(self, fault: Fault) -> Fault:
        """Move a fault in the translated profile to the Policy entry that caused it."""
        match fault.path:
            case ("profiles", 0, "pluginConfig", int(index), "args", *rest):
                return replace(fault, path=(*self._origins[list(self._args)[index]], *rest))
            case ("profiles", *_):
                return replace(fault, path=("predicates",))
        return fault

    def _take_argument(self, kind: str, entry: Entry) -> None:
        plugin, argument = (names.PREDICATES | names.PRIORITIES)[kind], entry.argument
        self._origins[plugin] = (*entry.path, "argument", kind)
        if kind == "requestedToCapacityRatioArguments":
            self._args[plugin] = argument.model_dump(exclude_none=True)
            return
        presence = "present" if getattr(argument, "presence", False) else "absent"
        field = {
            "labelsPresence": f"{presence}Labels",
            "labelPreference": f"{presence}LabelsPreference",
            "serviceAffinity": "affinityLabels",
            "serviceAntiAffinity": "antiAffinityLabelsPreference",
        }[kind]
        labels = argument.labels if kind in names.PREDICATES else [argument.label]
        self._args[plugin].setdefault(field, []).extend(labels)


def _plugins(predicates: set[str], weights: dict[str, int]) -> Json:
    filters = dict.fromkeys(
        plugin
        for name, plugins in names.PREDICATES.items()
        if name in predicates
        for plugin in plugins.split()
    )
    scorers: dict[str, int] = {}
    for name, plugin in names.PRIORITIES.items():
        if plugin and name in weights:
            scorers.setdefault(plugin, (weights[name] + 2**31) % 2**32 - 2**31)
    lists = {point: [plugin] for point, plugin in _ALWAYS.items()}
    for point in ("preFilter", "filter", "reserve", "preBind", "preScore"):
        among = scorers if point == "preScore" else filters
        lists[point] = [plugin for plugin in among if point in POLICY.in_tree[plugin].split()]
    # This plugin's preFilter is younger than the Policy format.
    lists["preFilter"] = [name for name in lists["preFilter"] if name != "VolumeRestrictions"]
    sections = {
        point: {"enabled": [{"name": n} for n in listed]} for point, listed in lists.items()
    }
    scored = [{"name": name, "weight": weight} for name, weight in scorers.items()]
    return {**sections, "score": {"enabled": scored}}
