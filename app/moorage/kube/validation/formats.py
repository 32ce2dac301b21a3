"""The formats of names, labels and label selectors."""

import re
from functools import lru_cache
from typing import NamedTuple

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.names import LONGEST_LABEL, LONGEST_NAME, is_label_value, is_qualified_name
from moorage.kube.validation.field_errors import Faults, forbidden, invalid_value, required

_MOST_ANNOTATION_BYTES = 256 * 1024
_WORD = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_ENDS = "and must start and end with an alphanumeric character"
_LABEL_CHARACTERS = f"alphanumeric characters, '-', '_' or '.', {_ENDS}"


class NameFormat(NamedTuple):
    """A rule for names, with the API server's words for breaking it."""

    pattern: re.Pattern[str]
    longest: int
    rule: str

    def problem(self, name: str) -> str | None:
        """Say why a name does not have this format, if it does not."""
        if len(name) > self.longest:
            return f"must be no more than {self.longest} characters"
        return None if self.pattern.fullmatch(name) else self.rule

    def check(self, holder: Json, field: str, path: FieldPath) -> tuple[Fault, ...]:
        """Refuse a field that holds a name of another format. An absent one passes."""
        name = holder.get(field)
        if name and isinstance(name, str) and (problem := self.problem(name)):
            return (invalid_value((*path, field), name, problem),)
        return ()


DNS_LABEL = NameFormat(
    re.compile(_WORD),
    LONGEST_LABEL,
    "a lowercase RFC 1123 label must consist of lower case alphanumeric characters "
    f"or '-', {_ENDS}",
)
DNS_SUBDOMAIN = NameFormat(
    re.compile(rf"{_WORD}(\.{_WORD})*"),
    LONGEST_NAME,
    "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, "
    f"'-' or '.', {_ENDS}",
)
PORT_NAME = NameFormat(
    re.compile(r"[-a-z0-9]+"),
    15,
    "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
)


def identity_faults(metadata: Json) -> Faults:
    """Check an object's name and namespace."""
    yield from DNS_SUBDOMAIN.check(metadata, "name", ("metadata",))
    yield from DNS_LABEL.check(metadata, "namespace", ("metadata",))
    # A suffix will follow, so it may end in a dash.
    if (prefix := metadata.get("generateName")) and (
        problem := DNS_SUBDOMAIN.problem(re.sub(r"-\Z", "a", prefix))
    ):
        yield invalid_value(("metadata", "generateName"), prefix, problem)


def metadata_faults(metadata: Json, path: FieldPath) -> Faults:
    """Check the labels and annotations of an object or a template."""
    if labels := metadata.get("labels"):
        yield from label_faults(labels, (*path, "labels"))
    if annotations := metadata.get("annotations"):
        size = 0
        for key, value in annotations.items():
            size += len(key) + len(value.encode(errors="replace"))
            if _key_problem(key.lower()):
                yield from key_faults(key, (*path, "annotations", key))
        if size > _MOST_ANNOTATION_BYTES:
            why = f"Too long: may not be more than {_MOST_ANNOTATION_BYTES} bytes"
            yield Fault((*path, "annotations"), why)


def label_faults(labels: Json, path: FieldPath) -> Faults:
    """Check a map of labels."""
    for key, value in labels.items():
        if _key_problem(key) or not is_label_value(value):
            yield from key_faults(key, (*path, key))
            yield from value_faults(value, (*path, key))


def key_faults(key: str, path: FieldPath) -> tuple[Fault, ...]:
    """Check a label's key, or another qualified name."""
    return (invalid_value(path, key, problem),) if (problem := _key_problem(key)) else ()


def value_faults(value: str, path: FieldPath) -> tuple[Fault, ...]:
    """Check a label's value."""
    if is_label_value(value):
        return ()
    if len(value) > LONGEST_LABEL:
        return (invalid_value(path, value, f"must be no more than {LONGEST_LABEL} characters"),)
    why = f"a valid label must be an empty string or consist of {_LABEL_CHARACTERS}"
    return (invalid_value(path, value, why),)


def selector_faults(selector: Json | None, path: FieldPath) -> Faults:
    """Check a label selector."""
    if not selector:
        return
    yield from label_faults(selector.get("matchLabels") or {}, (*path, "matchLabels"))
    for index, expression in enumerate(selector.get("matchExpressions") or ()):
        yield from requirement_faults(expression, (*path, "matchExpressions", index))


def requirement_faults(expression: Json, path: FieldPath, *, any_value: bool = False) -> Faults:
    """Check an entry of `matchExpressions`. With `any_value`, its values need not be labels'."""
    operator, values = expression["operator"], expression.get("values") or ()
    at = (*path, "values")
    if operator in ("In", "NotIn") and not values:
        yield required(at, "must be specified when `operator` is 'In' or 'NotIn'")
    elif operator in ("Exists", "DoesNotExist") and values:
        yield forbidden(at, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
    elif operator in ("Gt", "Lt") and len(values) != 1:
        yield required(at, "must be specified single value when `operator` is 'Lt' or 'Gt'")
    yield from key_faults(expression["key"], (*path, "key"))
    for index, value in enumerate(() if any_value else values):
        yield from value_faults(value, (*at, index))


def _key_problem(key: str) -> str | None:
    # The cache must not keep a caller's megabytes.
    is_short = len(key) <= LONGEST_NAME + 1 + LONGEST_LABEL
    if is_short and _is_key(key):
        return None
    prefix, slash, name = key.rpartition("/")
    if "/" in prefix:
        return f"a qualified name must consist of {_LABEL_CHARACTERS}"
    if slash and (problem := DNS_SUBDOMAIN.problem(prefix)):
        return f"prefix part {problem if prefix else 'must be non-empty'}"
    if len(name) > LONGEST_LABEL:
        return f"name part must be no more than {LONGEST_LABEL} characters"
    return f"name part must {f'consist of {_LABEL_CHARACTERS}' if name else 'be non-empty'}"


_is_key = lru_cache(maxsize=4096)(is_qualified_name)
