"""JSON or YAML text as documents, with a way back from a field to its line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import orjson

from moorage.documents.faults import Fault, FieldPath, InvalidInput, invalid
from moorage.documents.lookalikes import lookalike_in
from moorage.documents.packed import WORTH_PACKING, Packed, pack
from moorage.documents.yaml_text import YamlReader

MAX_YAML_BODY = 32 * 2**20
FREE_VALUES = 1_000_000
BYTES_PER_VALUE = 8  # Pods average 14 and nodes 24, even as JSON without any space.

_JSON_MARKS = (b"{", b"[", b",")
_YAML_MARKS = (*_JSON_MARKS, b"\n", b"- ")
_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)*\{\s*["}]')
_LARGEST_LINED = 8 * 2**20  # Beyond it, finding a line costs more than it is worth.
_LARGEST_LOOSE_JSON = 2**20
_BETWEEN_DOCUMENTS = re.compile(r"(\s|\ufeff|---)*+")


def load_json(data: bytes) -> Any:
    """Parse a caller's JSON, unless it has far more values than real objects of its size.

    Each value takes some 100 bytes once parsed, however short its text. Up to 1 MB the check
    costs nothing; beyond that it reads the bytes three times.
    """
    _check_marks(data, _JSON_MARKS)
    return orjson.loads(data)


def _check_marks(data: bytes, marks: tuple[bytes, ...]) -> None:
    most = FREE_VALUES + len(data) // BYTES_PER_VALUE
    if len(data) > most and sum(map(data.count, marks)) > most:
        raise invalid(
            f"has too many values; the limit is {FREE_VALUES:,}, "
            f"plus one for every {BYTES_PER_VALUE} bytes"
        )


class Source:
    """The documents of one file or request body.

    With `packed`, the documents of a large text stay `Packed`, for the caller to `unpack`.
    """

    def __init__(self, data: bytes, file: str | None = None, *, packed: bool = False) -> None:
        self.file = file
        self.repeats: list[Fault] = []
        """Each key that YAML gives twice. Its path starts with the document's number."""
        self._data = data
        try:
            _check_marks(data, _JSON_MARKS)
            is_packed = packed and len(data) >= WORTH_PACKING
            self.documents: list[Any] = self._read_packed() if is_packed else self._read()
        except InvalidInput as error:
            raise InvalidInput(replace(f, file=file) for f in error.faults) from None

    @classmethod
    def read(cls, path: Path, *, packed: bool = False) -> "Source":
        """Read a file. Raise InvalidInput if it is unreadable, or neither JSON nor YAML."""
        try:
            return cls(path.read_bytes(), str(path), packed=packed)
        except OSError as error:
            raise InvalidInput(
                [Fault((), f"cannot be read: {error.strerror}", str(path))]
            ) from None

    def repeated_keys(self, *, in_json_too: bool = False) -> list[Fault]:
        """Return a fault for each key given twice. Finding them in JSON takes a second pass."""
        repeats = self._lined.repeats if in_json_too else self.repeats
        return [replace(fault, path=fault.path[1:], file=self.file) for fault in repeats]

    def locate(self, fault: Fault, document: int = 0) -> Fault:
        """Add the file, and the line of the field or of the nearest one around it."""
        path: FieldPath = (document, *fault.path)
        if self._is_one_line:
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
        """Return an error's faults, each with its file and line."""
        return [self.locate(fault, document) for fault in error.faults]

    @cached_property
    def _is_one_line(self) -> bool:
        return b"\n" not in self._data.rstrip()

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

    def _read(self) -> list[Any]:
        try:
            return [orjson.loads(self._data)]
        except orjson.JSONDecodeError as error:
            position, cause = error.pos, error.msg
        if not _LOOKS_LIKE_JSON.match(self._text[:4096]):
            return list(self._yaml_documents())
        try:
            if json.detect_encoding(self._data) == "utf-8" and "after document" not in cause:
                raise _not_json(self._text, position, cause)
            return list(_json_documents(self._text))
        except InvalidInput:
            # kubectl also takes JSON with comments or trailing commas, and YAML after JSON.
            if len(self._data) <= _LARGEST_LOOSE_JSON and (self.file or "\n---" in self._text):
                with suppress(InvalidInput):
                    return list(self._yaml_documents())
            raise

    def _read_packed(self) -> list[Packed]:
        with suppress(msgspec.DecodeError, RecursionError):
            return [msgspec.json.decode(self._data, type=Packed)]
        if _LOOKS_LIKE_JSON.match(self._text[:4096]):
            texts = [Packed(text.encode()) for _, text in _json_texts(self._text)]
        else:
            texts = list(map(pack, self._yaml_documents(packed=True)))
        # One large buffer goes back to the system whole, where many small ones would not.
        try:
            return msgspec.json.decode(pack(texts), type=list[Packed])
        except msgspec.DecodeError as error:  # Such as NaN, which json lets pass.
            raise invalid(f"not valid JSON: {error}") from None

    def _yaml_documents(self, *, packed: bool = False) -> Iterator[Any]:
        if self.file is None and len(self._data) > MAX_YAML_BODY:
            raise invalid(f"a YAML body may have {MAX_YAML_BODY // 2**20} MiB at most; send JSON")
        _check_marks(self._data, _YAML_MARKS)
        reader = YamlReader(self._text, packed=packed)
        self.repeats = reader.repeats
        return reader.documents()


def _json_documents(text: str) -> Iterator[Any]:
    for start, part in _json_texts(text):
        try:
            # Unlike json, orjson keeps to what it can write back: no NaN, no lone surrogate.
            yield orjson.loads(part)
        except orjson.JSONDecodeError as error:
            raise _not_json(text, start + error.pos, error.msg) from None


def _json_texts(text: str) -> Iterator[tuple[int, str]]:
    """Yield where each JSON value starts, and its text: `kubectl get -o json` may be run twice."""
    skip, end = json.JSONDecoder(object_pairs_hook=len).raw_decode, 0  # It keeps no object.
    while (start := _BETWEEN_DOCUMENTS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            end = skip(text, start)[1]
        except json.JSONDecodeError as error:
            raise _not_json(text, error.pos, error.msg) from None
        except (RecursionError, ValueError):
            raise _not_json(text, start, "nested too deeply, or a number is too long") from None
        yield start, text[start:end]


def _not_json(text: str, position: int, cause: str) -> InvalidInput:
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    if position >= len(text.rstrip()) or cause.startswith("Unterminated string"):
        cause = "it ends too early"
    elif odd := lookalike_in(text[position]):
        cause = f"that is {odd}; retype it in plain characters"
    return InvalidInput([Fault((), f"not valid JSON at column {column}: {cause}", line=line)])
