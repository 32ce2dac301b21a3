"""The fields of a Policy."""

from typing import Any

from pydantic import field_validator

from moorage.config.schema import Extender, Int64, ManagedResource, Percentage, Section, TLSConfig
from moorage.documents.faults import Json, shown


class ServiceAffinity(Section):
    """The node labels on which a Service's pods must agree."""

    labels: list[str] = []


class LabelsPresence(ServiceAffinity):
    """Labels that a node must have, or must lack."""

    presence: bool = False


class PredicateArgument(Section):
    """The argument of a custom predicate, which has exactly one of these."""

    labels_presence: LabelsPresence | None = None
    service_affinity: ServiceAffinity | None = None


class Predicate(Section):
    """An entry of `predicates`: a built-in name, or any name with an argument."""

    name: str = ""
    argument: PredicateArgument | None = None


class ServiceAntiAffinity(Section):
    """The node label over which a Service's pods are spread."""

    label: str = ""


class LabelPreference(ServiceAntiAffinity):
    """A label that a node should have, or should lack."""

    presence: bool = False


class Resource(Section):
    """A resource that a ratio scores, and its weight."""

    name: str = ""
    weight: Int64 = 0


class Ratio(Section):
    """A curve from utilization to score, and the resources that it applies to."""

    shape: list[Json] = []
    resources: list[Resource] | None = None


class PriorityArgument(Section):
    """The argument of a custom priority, which has exactly one of these."""

    label_preference: LabelPreference | None = None
    service_anti_affinity: ServiceAntiAffinity | None = None
    requested_to_capacity_ratio_arguments: Ratio | None = None


class Priority(Section):
    """An entry of `priorities`: a built-in name, or any name with an argument."""

    name: str = ""
    weight: Int64 = 0
    argument: PriorityArgument | None = None


class LegacyExtender(Extender):
    """A Policy's extender, whose `httpTimeout` is in nanoseconds."""

    @field_validator("http_timeout", mode="before")
    @classmethod
    def _from_nanoseconds(cls, timeout: object) -> str:
        if type(timeout) is not int:
            raise ValueError(f"must be an integer of nanoseconds, not {shown(timeout)}")
        return f"{timeout // 10**9}s" if timeout % 10**9 == 0 else f"{timeout}ns"


class Policy(Section):
    """A whole Policy. An absent list selects the defaults, and an empty one nothing."""

    api_version: str = ""
    kind: str = ""
    predicates: list[Predicate] | None = None
    priorities: list[Priority] | None = None
    extenders: list[LegacyExtender] = []
    hard_pod_affinity_symmetric_weight: Percentage = 0
    always_check_all_predicates: bool = False


def respelled(value: Any, model: type[Section] = Extender) -> Any:
    """Return a Policy's extenders with v1's field names: any case matches, and others go."""
    if isinstance(value, list):
        return [respelled(item, model) for item in value]
    if not isinstance(value, dict):
        return value
    spelling = {str(field.alias).lower(): field.alias for field in model.model_fields.values()}
    inner: dict[Any, type[Section]] = {"tlsConfig": TLSConfig, "managedResources": ManagedResource}
    fields = {spelling[key.lower()]: item for key, item in value.items() if key.lower() in spelling}
    return {
        key: respelled(item, inner[key]) if key in inner else item for key, item in fields.items()
    }
