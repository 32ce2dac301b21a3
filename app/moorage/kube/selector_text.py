"""Label selectors as `kubectl -l` takes them."""

import re

from moorage.documents.faults import invalid, shown
from moorage.kube.limits import MAX_LABEL_KEYS
from moorage.kube.names import is_qualified_name
from moorage.kube.selectors import Requirement, Selector

_LONGEST = 16_384
_WORD = r"[^\s,()!=<>]"
_REQUIREMENT = re.compile(
    rf"\s*+(?:!\s*+(?P<absent>{_WORD}++)|(?P<key>{_WORD}++)"
    rf"(?:\s*+(?P<sign>==|!=|[=<>])\s*+(?P<value>{_WORD}*+)"
    r"|\s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\))?)\s*+(?:,(?!\s*$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt"}
_SIGNS = {operator: sign for sign, operator in reversed(_OPERATORS.items())}
_EXAMPLE = "write one such as pool=old, !spot or zone in (a,b)"


def parse_selector(text: str) -> Selector:
    """Read a selector such as `pool=old,zone in (a,b)`, or raise InvalidInput."""
    if len(text) > _LONGEST:
        raise invalid(f"has {len(text):,} characters; the limit is {_LONGEST:,}")
    requirements: list[Requirement] = []
    at = 0
    while at < len(text) or not requirements:
        if not (match := _REQUIREMENT.match(text, at)):
            raise invalid(f"{shown(text)} is not a label selector; {_EXAMPLE}")
        requirement, at = _requirement(match), match.end()
        if not is_qualified_name(requirement.key):
            raise invalid(f"{shown(requirement.key)} is not a label key; {_EXAMPLE}")
        if problem := requirement.problem():
            raise invalid(problem)
        requirements.append(requirement)
    if len(requirements) > MAX_LABEL_KEYS:
        raise invalid(f"has {len(requirements)} requirements; the limit is {MAX_LABEL_KEYS}")
    return Selector().also(requirements)


def selector_text(selector: Selector) -> str:
    """Write a selector in the form that `parse_selector` reads."""
    return ",".join(map(_written, selector.requirements))


def _written(requirement: Requirement) -> str:
    key, operator, values = requirement
    if operator in ("Exists", "DoesNotExist"):
        return key if operator == "Exists" else f"!{key}"
    if len(values) == 1:
        return f"{key}{_SIGNS[operator]}{values[0]}"
    return f"{key} {operator.lower()} ({','.join(values)})"


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    if match["sign"]:
        return Requirement(match["key"], _OPERATORS[match["sign"]], (match["value"],))
    if match["word"]:
        values = tuple(sorted({each.strip() for each in match["values"].split(",")}))
        return Requirement(match["key"], "In" if match["word"] == "in" else "NotIn", values)
    return Requirement(match["key"], "Exists")
