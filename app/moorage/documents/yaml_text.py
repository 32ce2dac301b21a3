"""YAML read as kubectl reads it: no dates, no base 60, and no key twice."""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from moorage.documents.faults import Fault, FieldPath, InvalidInput

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_PASTED = {
    "\t": "this line has a tab; use spaces",
    "\xa0": "this line has a no-break space; use a plain one",
    "```": "remove this Markdown fence",
}
_INTEGER = re.compile(r"[+-]?(0x[0-9a-fA-F]+|0o?[0-7]+|0b[01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[+-]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][+-]?[0-9]+)?")


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str" or len(text) > 64:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        octal = digits.lstrip("+-").startswith("0") and digits.lstrip("+-").isdigit()
        number = int(digits, 8 if octal else 0)
        return number if abs(number) < 2**63 else float(number)
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        # kubectl goes through JSON, where 5.0 is 5.
        return int(real) if real.is_integer() and abs(real) < 2**53 else real
    return text


class YamlReader:
    """Builds documents from parser events. Repeated keys collect in `repeats`."""

    def __init__(self, text: str, *, with_lines: bool = False) -> None:
        self.repeats: list[Fault] = []
        self.lines: dict[FieldPath, int] = {}
        """With `with_lines`: the line of each value, by document number and then path."""
        self._text = text
        self._with_lines = with_lines
        self._anchors: dict[str, Any] = {}
        self._aliased = 0

    def documents(self) -> Iterator[Any]:
        try:
            self._next = _Loader(self._text).get_event
            number = 0
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.DocumentStartEvent):
                    yield self._value(self._next(), (number,))
                    number += 1
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            cause = " ".join(filter(None, (error.problem, error.context)))
            text = "".join(self._text.split("\n", line)[line - 1 : line]) if line else ""
            cause = next((words for mark, words in _PASTED.items() if mark in text), cause)
            raise InvalidInput([Fault((), f"not valid YAML: {cause}", line=line)]) from None
        except yaml.YAMLError as error:
            cause = str(error).splitlines()[0]
            raise InvalidInput([Fault((), f"not valid YAML: {cause}")]) from None

    def _value(self, event: Any, path: FieldPath) -> Any:
        if self._with_lines:
            self.lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _refused(
                    event, "the alias has no anchor before it; put text with * in quotes"
                )
            return self._copy(self._anchors[event.anchor], event, len(path))
        elif len(path) > MAX_DEPTH:
            raise _refused(event, f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(path)
        else:
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*path, len(value))))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, path: FieldPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _refused(event, "a key must be plain text; is this an unrendered template?")
            key, line = event.value, _line(event)
            if self._with_lines:
                self.lines[(*path, key)] = line
            value = self._value(self._next(), (*path, key))
            if key == "<<" and not event.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _refused(event, "<< can only merge mappings")
                    merged = source | merged
                continue
            if key in own:
                self.repeats.append(Fault((*path[1:], key), "appears twice; keep one", line=line))
            own[key] = value
        return merged | own if merged else own

    def _copy(self, value: Any, alias: yaml.AliasEvent, depth: int) -> Any:
        """Expand an alias, so that defaulting one use in place leaves the others alone."""
        self._aliased += 1 + (len(value) // 64 if isinstance(value, str) else 0)
        if self._aliased > MAX_ALIASED_VALUES:
            raise _refused(alias, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise _refused(alias, f"nested more than {MAX_DEPTH} levels deep")
        if isinstance(value, dict):
            return {key: self._copy(item, alias, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, alias, depth + 1) for item in value]
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _refused(event: Any, message: str) -> InvalidInput:
    return InvalidInput([Fault((), message, line=_line(event))])


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        misread = _scalar(yaml.ScalarEvent(None, None, (True, True), text)) != text
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if misread else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(document: object) -> str:
    """Write YAML that reads back the same; PyYAML alone would leave `y` and `1e9` unquoted."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)
