"""Which predicates and priorities a Policy selects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from moorage.config.decode import Findings
from moorage.config.policy.names import NAMED, PRIORITY_ALIASES, RETIRED
from moorage.config.policy.schema import Predicate, Priority
from moorage.documents.faults import FieldPath, nearest

_LARGEST_WEIGHT = (2**63 - 1) // 100
_RATIO = "requestedToCapacityRatioArguments"


class Leniency(NamedTuple):
    """What `moorage convert` may let pass."""

    drop_retired: bool = False
    merge: bool = False


class Entry(NamedTuple):
    """A selected predicate or priority, with its place in the file."""

    name: str
    weight: int
    argument: Any
    path: FieldPath


def select(
    section: str, written: Sequence[Predicate | Priority], leniency: Leniency, findings: Findings
) -> dict[str, list[Entry]]:
    """Return the entries by built-in name or by kind of argument."""
    selected: dict[str, list[Entry]] = {}
    for index, each in enumerate(written):
        path = (section, index)
        entry = Entry(each.name, getattr(each, "weight", 1), None, path)
        if not 0 < entry.weight < _LARGEST_WEIGHT:
            findings.fault((*path, "weight"), f'"{each.name}" needs a positive weight')
        given = {to_camel(kind): value for kind, value in each.argument or () if value is not None}
        if each.name in NAMED[section]:
            selected[PRIORITY_ALIASES.get(each.name, each.name)] = [entry]
        elif len(given) == 1:
            ((kind, argument),) = given.items()
            if earlier := selected.setdefault(kind, []):
                _redeclared(kind, earlier[0], entry, leniency, findings)
            earlier.append(entry._replace(argument=argument))
        elif each.argument:
            kinds = ", ".join(to_camel(kind) for kind, _ in each.argument)
            message = f'"{each.name}" needs exactly one kind of argument; choose from {kinds}'
            findings.fault((*path, "argument"), message)
        else:
            _unknown(section, entry, leniency, findings)
    return selected


def _redeclared(
    kind: str, first: Entry, second: Entry, leniency: Leniency, findings: Findings
) -> None:
    if kind == _RATIO:
        remedy = "keep one, as not even `moorage convert --merge` can join two shapes"
    elif first.weight != second.weight:
        remedy = "give them one weight, and `moorage convert --merge` joins them"
    elif leniency.merge:
        return
    else:
        remedy = "keep one, or join them with `moorage convert --merge`"
    what = f'"{second.name}" redeclares {kind[0].upper()}{kind[1:]}, already in "{first.name}"'
    findings.fault(second.path, f"{what}; {remedy}")


def _unknown(section: str, entry: Entry, leniency: Leniency, findings: Findings) -> None:
    path, name = (*entry.path, "name"), entry.name
    if not name:
        findings.fault(path, f"is required; name one of the built-in {section}")
    elif name in RETIRED and leniency.drop_retired:
        findings.warn(path, f'dropped "{name}", which Kubernetes removed before 1.22')
    elif name in RETIRED:
        findings.fault(path, f'"{name}" was removed before 1.22; `moorage convert` drops it')
    else:
        meant = nearest(name, NAMED[section])
        remedy = f'did you mean "{meant}"?' if meant else "a custom one needs an argument"
        findings.fault(path, f'"{name}" is none of the built-in {section}; {remedy}')
