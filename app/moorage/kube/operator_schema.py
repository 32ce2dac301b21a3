"""The format of `operators.yaml`, and of the `workloadKinds` setting that extends it.

Fields are plain dotted paths rather than a query language, since a query's result cannot say
where in the manifest a wrong value stands, and takes a wrongly typed part for an absent one.
"""

import re
from collections import Counter
from functools import lru_cache
from typing import Annotated, Self, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from moorage.documents.faults import InvalidInput, Json, shown
from moorage.documents.validation import check
from moorage.kube import schema
from moorage.kube.names import is_label_value, qualified_name
from moorage.kube.object_schema import PodTemplate

ROOT, EACH, KEY = "$", "[*]", "$key"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
PERCENTAGE = re.compile(r"[0-9]{1,9}%")

_STEP = r"\.([\w-]+)|(\[\*\])|\['([\w./-]+)'\]"
_T = TypeVar("_T")


@lru_cache(maxsize=1024)
def steps_of(field: str) -> tuple[str, ...]:
    """Split a field such as `$.spec.tasks[*].replicas` into steps, or raise ValueError."""
    is_rooted = field.startswith(f"{ROOT}.")
    rest = field[1:] if is_rooted else f".{field}"
    if not re.fullmatch(f"(?:{_STEP})+", rest, re.ASCII):
        raise ValueError(
            f"{shown(field)} is not a field; write one such as spec.replicas, spec.tasks[*] "
            "or metadata.labels['example.com/size']"
        )
    steps = tuple("".join(groups) for groups in re.findall(_STEP, rest))
    return (ROOT, *steps) if is_rooted else steps


def _many(field: str) -> str:
    steps_of(field)
    return field


def _one(field: str) -> str:
    if EACH in steps_of(field):
        raise ValueError(f'must name one value; put the part with {EACH} in "at"')
    return field


def _condition(condition: str) -> str:
    if not condition.startswith(f"{KEY}="):
        _one(condition.partition("=")[0])
    return condition


def _text(text: str) -> str:
    for field in PLACEHOLDER.findall(text):
        if field != KEY:
            _one(field)
    if not is_label_value(PLACEHOLDER.sub("x", text)):
        raise ValueError(f'{shown(text)} must be letters, digits, "-", "_", "." and {{fields}}')
    return text


def _amount(value: object) -> int | str:
    if isinstance(value, str):
        return value if PERCENTAGE.fullmatch(value) else _one(value)
    if type(value) is not int or value < 0:
        raise ValueError(f"must be a count, a percentage or a field, not {shown(value)}")
    return value


def _factor(value: object) -> object:
    if isinstance(value, str):
        return {"field": value}
    return {"default": value} if type(value) is int else value


def _group(group: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", group):
        raise ValueError(
            f"must be a custom resource's API group without its version, such as example.com, "
            f"not {shown(group)}"
        )
    return group


def _valid(shape: type) -> AfterValidator:
    def validate(value: Json) -> Json:
        try:
            check(shape, value, typed=True)
        except InvalidInput as error:
            raise ValueError(str(error.faults[0])) from None
        return value

    return AfterValidator(validate)


_OneOrMore: TypeAlias = Annotated[
    list[_T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
_Field: TypeAlias = Annotated[str, AfterValidator(_one)]
_Fields: TypeAlias = Annotated[str, AfterValidator(_many)]
_Condition: TypeAlias = Annotated[str, AfterValidator(_condition)]
_Text: TypeAlias = Annotated[str, AfterValidator(_text)]
_LabelKey: TypeAlias = Annotated[str, AfterValidator(qualified_name)]
_Amount: TypeAlias = Annotated[int | str, PlainValidator(_amount)]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Factor(_Model):
    """One of the numbers whose product is a count of pods."""

    field: _Field | None = None
    default: schema.Count = 1
    min: _Field | None = None
    max: _Field | None = None
    minus: schema.Count = 0


class AddedContainer(_Model):
    """A container that the operator adds to each pod."""

    name: str
    init: bool = False
    when: _OneOrMore[_Condition] = Field(default=[])
    resources: _Field | None = None
    default_resources: Annotated[Json, _valid(schema.ResourceRequirements)] | None = None


class Pods(_Model):
    """Where a kind keeps one pod template and its count, or a list or map of them."""

    at: _Fields | None = None
    """What this entry's other fields start from. By default, the whole object."""
    name: _Text | None = None
    template: _OneOrMore[_Field] = Field(min_length=1)
    default_template: Annotated[Json, _valid(PodTemplate)] | None = None
    count: _OneOrMore[Annotated[Factor, BeforeValidator(_factor)]]
    unless: _OneOrMore[_Condition] = Field(default=[])
    labels: dict[_LabelKey, _Text] = Field(default={})
    containers: list[AddedContainer] = Field(default=[])
    ports: dict[str, Annotated[int, Field(ge=1, le=65535)]] = Field(default={})
    claim_templates: _Fields | None = None


class Update(_Model):
    """How a new template replaces pods, if `when` holds."""

    when: _Condition | None = None
    max_surge: _Amount = "25%"
    max_unavailable: _Amount = "25%"
    side_by_side: bool = False
    """In place of a rolling update: all the pods are made anew before any old one goes."""


class Made(_Model):
    """Objects of another kind of the table, through which a kind owns its pods."""

    kind: str
    suffixes: _OneOrMore[Annotated[str, Field(pattern=r"^[-a-z0-9?]*$")]]
    """What follows their owner's name in theirs. Each `?` is a random character."""


class WorkloadKind(_Model):
    """An operator's kind, and how to find the pods that it would make."""

    group: Annotated[str, AfterValidator(_group)]
    kind: str = Field(pattern=r"^[A-Z][A-Za-z0-9]*$")
    version: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9]*$")
    """The one version that this entry is for. By default, it is for all of them."""
    pods: list[Pods]
    labels: dict[_LabelKey, _Text] = Field(default={})
    suspend: _Condition | None = None
    updates: list[Update] = Field(default=[])
    owner_label: _LabelKey | None = None
    makes: Made | None = None
    unknown_labels: list[_LabelKey] = Field(default=[])
    autoscaling: list[_Fields] = Field(default=[])
    not_simulated: list[_Fields] = Field(default=[])

    @model_validator(mode="after")
    def _groups_are_named(self) -> Self:
        if sum(not (each.name or EACH in (each.at or "")) for each in self.pods) > 1:
            raise ValueError('give each entry of "pods" a name')
        return self


def _each_once(entries: list[WorkloadKind]) -> list[WorkloadKind]:
    counts = Counter((each.kind, each.group, each.version) for each in entries)
    for (kind, group, _), count in counts.items():
        if count > 1:
            raise ValueError(f"the {kind} of {group} is listed twice; keep one entry")
    return entries


WorkloadKinds: TypeAlias = Annotated[list[WorkloadKind], AfterValidator(_each_once)]
