"""NodeAffinity's `addedAffinity`, which kube-scheduler checks more strictly than a pod's terms."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from moorage.sdk import PluginArgs
from moorage.sdk.kube import Requirement, qualified_name


class Expression(PluginArgs):
    """A requirement on a node's label."""

    key: Annotated[str, AfterValidator(qualified_name)]
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[str] | None = None

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if problem := Requirement(self.key, self.operator, tuple(self.values or ())).problem():
            raise ValueError(f"values: {problem}")
        return self


class FieldExpression(PluginArgs):
    """A requirement on a node's field, with exactly one value."""

    key: str = ""
    operator: Literal["In", "NotIn"]
    values: list[str] = Field(min_length=1, max_length=1)


class Term(PluginArgs):
    """Requirements on a node that must all hold."""

    match_expressions: list[Expression] | None = None
    match_fields: list[FieldExpression] | None = None


class Required(PluginArgs):
    """Terms of which a node must meet at least one."""

    node_selector_terms: list[Term] | None = None


class Preferred(PluginArgs):
    """A term, and the weight that a node gains by meeting it."""

    weight: int = Field(0, ge=-(2**31), lt=2**31)
    preference: Term = Term()

    @model_validator(mode="before")
    @classmethod
    def _weightless_goes_unread(cls, term: Any) -> Any:
        weightless = isinstance(term, dict) and term.get("weight", 0) == 0
        return term | {"preference": {}} if weightless else term


class AddedAffinity(PluginArgs):
    """A node affinity that applies to every pod of the profile, on top of its own."""

    required_during_scheduling_ignored_during_execution: Required | None = None
    preferred_during_scheduling_ignored_during_execution: list[Preferred] | None = None


class NodeAffinityArgs(PluginArgs):
    """The `pluginConfig` of NodeAffinity."""

    added_affinity: AddedAffinity | None = None
