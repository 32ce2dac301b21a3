"""YAML read as kubectl reads it: no dates, no base 60, and the last of two equal keys counts."""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from moorage.documents.faults import Fault, FieldPath, InvalidInput
from moorage.documents.lookalikes import lookalike_in, lookalike_in_syntax
from moorage.documents.packed import Packed, pack

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_PASTED = {"\t": "this line has a tab; use spaces", "```": "remove this Markdown fence"}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]")
_INTEGER = re.compile(r"[+-]?(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|0|[1-9][0-9]*)", re.IGNORECASE)
_FLOAT = re.compile(r"[+-]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][+-]?[0-9]+)?")


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if (event.tag not in _TYPED_TAGS if event.tag else event.style) or len(text) > 64:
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
    """Builds documents from parser events, and notes their repeated keys.

    With `packed`, the entries of a List are packed as soon as they are read.
    """

    def __init__(self, text: str, *, with_lines: bool = False, packed: bool = False) -> None:
        self.repeats: list[Fault] = []
        """Each key given twice. Its path starts with the document's number."""
        self.lines: dict[FieldPath, int] = {}
        """With `with_lines`: the line of each value, by document number and then path."""
        # Files that were joined keep their byte-order marks.
        self._text = text.replace("\n\ufeff", "\n")
        self._with_lines, self._packed = with_lines, packed
        self._anchors: dict[str, Any] = {}
        self._aliased = 0
        self._last_key_line = 1

    def documents(self) -> Iterator[Any]:
        """Yield each document, None for an empty one. Raise InvalidInput at bad syntax."""
        try:
            self._next = _Loader(self._text).get_event
            number = 0
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.DocumentStartEvent):
                    yield self._value(self._next(), (number,))
                    number += 1
        except yaml.YAMLError as error:
            line, cause = self._diagnosis(error)
            raise InvalidInput([Fault((), f"not valid YAML: {cause}", line=line)]) from None

    def _diagnosis(self, error: yaml.YAMLError) -> tuple[int | None, str]:
        """Return the line to mend and its trouble, which the parser may notice only later."""
        if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
            if not (found := _CONTROL.search(self._text)):
                return None, str(error).splitlines()[0]
            line = self._text.count("\n", 0, found.start()) + 1
            return line, f"this line has the control character {found[0]}; remove it"
        line = error.problem_mark.line + 1
        lines = self._text.split("\n", line)[:line]
        for number, text in enumerate(lines[self._last_key_line - 1 :], self._last_key_line):
            if odd := lookalike_in_syntax(text):
                return number, _retype(odd)
            if text.lstrip().startswith("//"):
                return number, "// begins no comment here; remove this line"
        cause = " ".join(filter(None, (error.problem, error.context)))
        text = "".join(lines[line - 1 :])
        if odd := lookalike_in(text):
            cause += f"; {_retype(odd)}"
        return line, next((words for mark, words in _PASTED.items() if mark in text), cause)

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
            value, packing = [], self._packed and path[1:] in ((), ("items",))
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                entry = self._value(item, (*path, len(value)))
                value.append(pack(entry) if packing else entry)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, path: FieldPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key, line = self._key(event), _line(event)
            self._last_key_line = line
            if self._with_lines:
                self.lines[(*path, key)] = line
            value = self._value(self._next(), (*path, key))
            if key == "<<" and not getattr(event, "style", None):
                # Against YAML's own rule, kubectl lets a merge override the keys before it.
                merged = _merged(value, event)
                for name in (name for name in merged if name in written):
                    message = "is overridden by this <<, which comes after it; put << first"
                    self.repeats.append(Fault((*path, name), message, line=line))
                mapping |= merged
                continue
            if key in written:
                self.repeats.append(Fault((*path, key), "appears twice; keep one", line=line))
            written.add(key)
            mapping[key] = value
        return mapping

    def _key(self, event: Any) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            aliased = self._anchors.get(event.anchor)
            if isinstance(event, yaml.AliasEvent) and isinstance(aliased, str):
                return aliased
            raise _refused(event, "a key must be plain text; is this an unrendered template?")
        key: str = event.value
        if event.anchor:
            self._anchors[event.anchor] = key
        if not (key.isascii() or event.style) and (odd := lookalike_in(key)):
            raise _refused(event, _retype(odd))  # It would pass as a field that nothing reads.
        return key

    def _copy(self, value: Any, alias: yaml.AliasEvent, depth: int) -> Any:
        """Expand an alias, so that defaulting one use in place leaves the others alone."""
        self._aliased += 1 + (len(value) // 64 if isinstance(value, str | Packed) else 0)
        if self._aliased > MAX_ALIASED_VALUES:
            raise _refused(alias, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise _refused(alias, f"nested more than {MAX_DEPTH} levels deep")
        if isinstance(value, dict):
            return {key: self._copy(item, alias, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, alias, depth + 1) for item in value]
        return value


def _merged(value: object, event: Any) -> dict[str, Any]:
    """Return what a `<<` adds. In a list of mappings, the earlier one counts."""
    merged: dict[str, Any] = {}
    for source in value if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise _refused(event, "<< can only merge mappings")
        for key, item in source.items():
            merged.setdefault(key, item)
    return merged


def _retype(character: str) -> str:
    return f"this line has {character}; retype it in plain characters"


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
