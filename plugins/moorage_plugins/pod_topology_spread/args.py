"""PodTopologySpread's `pluginConfig`: the constraints for pods that have none."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from moorage.sdk import Json, PluginArgs
from moorage.sdk.kube import qualified_name


class DefaultConstraint(PluginArgs):
    """A spread constraint whose selector comes from each pod's Services and controller."""

    max_skew: int = Field(gt=0, lt=2**31)
    topology_key: Annotated[str, AfterValidator(qualified_name)]
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: Json | None = None
    min_domains: int | None = Field(None, ge=-(2**31), lt=2**31)
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None
    match_label_keys: list[str] | None = None

    @field_validator("label_selector")
    @classmethod
    def _no_selector(cls, selector: Json) -> None:
        raise ValueError("remove it: the selector comes from each pod's Services and controller")


class PodTopologySpreadArgs(PluginArgs):
    """The `pluginConfig` of PodTopologySpread."""

    default_constraints: list[DefaultConstraint] | None = None
    defaulting_type: Literal["System", "List"] = "System"

    @field_validator("default_constraints")
    @classmethod
    def _each_once(cls, constraints: list[DefaultConstraint]) -> list[DefaultConstraint]:
        pairs = [(each.topology_key, each.when_unsatisfiable) for each in constraints]
        for key, action in pairs:
            if pairs.count((key, action)) > 1:
                raise ValueError(f'"{key}" appears twice with {action}; keep one')
        return constraints

    @model_validator(mode="after")
    def _listed_only_with_list(self) -> Self:
        if self.default_constraints and self.defaulting_type != "List":
            raise ValueError("defaultConstraints needs `defaultingType: List`")
        return self
