"""JSON or YAML text as documents, with a way back from a field to its line."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from moorage.documents.faults import Fault, FieldPath, InvalidInput, invalid
from moorage.documents.yaml_text import YamlReader

MAX_YAML_BODY = 32 * 2**20

_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)*\{\s*["}]')
_LARGEST_LINED = 8 * 2**20  # Beyond it, finding a line costs more than it is worth.
_BETWEEN_DOCUMENTS = re.compile(r"(\s|---)*")


class Source:
    """The documents of one file or request body."""

    def __init__(self, data: bytes, file: str | None = None) -> None:
        self.file = file
        self._data = data
        self._repeats: list[Fault] = []
        try:
            self.documents: list[Any] = [orjson.loads(data)]
        except orjson.JSONDecodeError as not_json:
            try:
                self.documents = self._read_slowly(not_json)
            except InvalidInput as error:
                raise InvalidInput(replace(f, file=file) for f in error.faults) from None

    @classmethod
    def read(cls, path: Path) -> "Source":
        try:
            return cls(path.read_bytes(), str(path))
        except OSError as error:
            raise InvalidInput(
                [Fault((), f"cannot be read: {error.strerror}", str(path))]
            ) from None

    def repeated_keys(self, *, in_json_too: bool = False) -> list[Fault]:
        """Return a fault for each key given twice. Finding them in JSON takes a second pass."""
        repeats = self._lined.repeats if in_json_too else self._repeats
        return [replace(fault, file=self.file) for fault in repeats] if repeats else []

    def locate(self, fault: Fault, document: int = 0) -> Fault:
        """Add the file, and the line of the field or of the nearest one around it."""
        path: FieldPath = (document, *fault.path)
        if b"\n" not in self._data.rstrip():
            return replace(fault, file=self.file, line=1 if self.file else None)
        lines = self._lined.lines if len(self._data) <= _LARGEST_LINED else {}
        while path and path not in lines:
            path = path[:-1]
        return replace(fault, file=self.file, line=fault.line or lines.get(path))

    @property
    def text(self) -> str:
        """The whole source, decoded."""
        return self._text

    def located(self, error: InvalidInput, document: int = 0) -> list[Fault]:
        return [self.locate(fault, document) for fault in error.faults]

    @cached_property
    def _text(self) -> str:
        try:
            return self._data.decode(json.detect_encoding(self._data))
        except UnicodeDecodeError as error:
            line = self._data.count(b"\n", 0, error.start) + 1
            raise InvalidInput([Fault((), "not UTF-8 text; save it as UTF-8", line=line)]) from None

    @cached_property
    def _lined(self) -> YamlReader:
        reader = YamlReader(self._text, with_lines=True)
        with suppress(InvalidInput):  # The odd JSON text is not YAML; it goes without lines.
            for _ in reader.documents():
                pass
        return reader

    def _read_slowly(self, not_json: orjson.JSONDecodeError) -> list[Any]:
        if _LOOKS_LIKE_JSON.match(self._text[:4096]):
            if json.detect_encoding(self._data) == "utf-8" and "after document" not in not_json.msg:
                raise _not_json(self._text, not_json.pos, not_json.msg)
            return _json_documents(self._text)
        if self.file is None and len(self._data) > MAX_YAML_BODY:
            raise invalid(f"a YAML body may have {MAX_YAML_BODY // 2**20} MiB at most; send JSON")
        reader = YamlReader(self._text)
        self._repeats = reader.repeats
        return list(reader.documents())


def _json_documents(text: str) -> list[Any]:
    """Read JSON values that follow one another, as repeated `kubectl get -o json` writes them."""
    documents, at = [], 0
    while (at := _BETWEEN_DOCUMENTS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        start = at
        try:
            at = json.JSONDecoder().raw_decode(text, at)[1]
            # Reading again keeps to what orjson can write back: no NaN, no lone surrogate.
            documents.append(orjson.loads(text[start:at]))
        except json.JSONDecodeError as error:
            position = error.pos + (start if isinstance(error, orjson.JSONDecodeError) else 0)
            raise _not_json(text, position, error.msg) from None
        except (RecursionError, ValueError):
            raise _not_json(text, start, "nested too deeply, or a number is too long") from None
    return documents


def _not_json(text: str, position: int, cause: str) -> InvalidInput:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    if position >= len(text.rstrip()) or cause.startswith("Unterminated string"):
        cause = "it ends too early"
    return InvalidInput([Fault((), f"not valid JSON at column {column}: {cause}", line=line)])
