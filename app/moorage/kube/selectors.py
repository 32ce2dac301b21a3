"""Label selectors and node selectors, as hashable values."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple, TypeAlias

from moorage.documents.faults import Json
from moorage.kube.names import is_label_value, label_integer

Labels: TypeAlias = Mapping[str, str]


class Requirement(NamedTuple):
    """One condition on a label, as in an entry of `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        """Return whether these labels meet the condition."""
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number, bound = label_integer(value or ""), label_integer(self.values[0])
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound

    def problem(self) -> str | None:
        """Say why the values do not suit the operator, if they do not."""
        if self.operator in ("In", "NotIn") and not self.values:
            return f"{self.operator} needs one or more values"
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            return f"{self.operator} takes no values"
        if self.operator in ("Gt", "Lt") and (
            len(self.values) != 1 or label_integer(self.values[0]) is None
        ):
            return f"{self.operator} needs values to be one integer"
        wrong = next(filterfalse(is_label_value, self.values), None)
        return None if wrong is None else f'"{wrong}" is not a label value'


class Selector(NamedTuple):
    """A label selector: requirements that must all hold. With none, it selects everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Labels | None) -> "Selector":
        """Select what has all of these labels."""
        return _having(tuple(labels.items()) if labels else ())

    @classmethod
    def parse(cls, label_selector: Json | None) -> "Selector":
        """Read a LabelSelector. An absent one selects nothing."""
        if label_selector is None:
            return NOTHING
        selector = cls.of(label_selector.get("matchLabels"))
        if expressions := label_selector.get("matchExpressions"):
            return selector.also(_requirements(expressions))
        return selector

    def also(self, requirements: Iterable[Requirement]) -> "Selector":
        """Return a selector that has these requirements as well."""
        return Selector(tuple(sorted({*self.requirements, *requirements})))

    def matches(self, labels: Labels) -> bool:
        """Return whether these labels meet every requirement."""
        for requirement in self.requirements:  # noqa: SIM110 - a generator triples the cost.
            if not requirement.matches(labels):
                return False
        return True

    def anchors(self) -> list[tuple[str, str]] | None:
        """Return labels of which anything selected has at least one, or None without an `In`."""
        for key, operator, values in self.requirements:
            if operator == "In":
                return [(key, value) for value in values]
        return None


NOTHING = Selector((Requirement("", "In"),))


@lru_cache(maxsize=4096)
def _having(labels: tuple[tuple[str, str], ...]) -> Selector:
    return Selector(tuple([Requirement(key, "In", (value,)) for key, value in sorted(labels)]))


class PodSelector(NamedTuple):
    """A selector of pods by their labels, in the namespaces that it names or selects."""

    labels: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector = NOTHING

    def covers(self, namespace: str, namespace_labels: Labels) -> bool:
        """Return whether a namespace is one of those named or selected."""
        return namespace in self.namespaces or self.namespace_selector.matches(namespace_labels)

    def matches(self, labels: Labels, namespace: str, namespace_labels: Labels) -> bool:
        """Return whether it selects a pod with these labels in this namespace."""
        return self.covers(namespace, namespace_labels) and self.labels.matches(labels)


class NodeSelectorTerm(NamedTuple):
    """One term of a node selector: requirements on a node's labels and on its fields."""

    labels: Selector
    fields: Selector = Selector()

    @classmethod
    def parse(cls, term: Json) -> "NodeSelectorTerm":
        """Read a term. One that is empty or malformed matches no node."""
        labels = _requirements(term.get("matchExpressions"))
        fields = _requirements(term.get("matchFields"))
        if (
            not (labels or fields)
            or any(label.problem() for label in labels)
            or any(f.operator not in ("In", "NotIn") or len(f.values) != 1 for f in fields)
        ):
            return cls(NOTHING)
        return cls(Selector(labels), Selector(fields))


NodeSelector: TypeAlias = tuple[NodeSelectorTerm, ...]
"""Terms of which any one must hold."""


def node_selector(selector: Json) -> NodeSelector:
    """Read the terms of a NodeSelector, as in a required node affinity."""
    return tuple(map(NodeSelectorTerm.parse, selector.get("nodeSelectorTerms") or ()))


def _requirements(expressions: list[Json] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(each["key"], each["operator"], tuple(sorted(set(each.get("values") or ()))))
        for each in expressions or ()
    )
