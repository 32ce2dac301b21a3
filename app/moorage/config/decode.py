"""Strict decoding that carries on past a fault, so that one run reports them all."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.documents.validation import model_faults

M = TypeVar("M", bound=BaseModel)


class Findings:
    """The faults and warnings found so far in one configuration."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.warnings: list[Fault] = []
        self._undecoded: list[FieldPath] = []

    def fault(self, path: FieldPath, message: str) -> None:
        """Record a broken rule, unless it merely follows from a field that was left out."""
        follows = any(path[: len(left_out)] == left_out for left_out in self._undecoded)
        if not follows and Fault(path, message) not in self.faults:
            self.faults.append(Fault(path, message))

    def warn(self, path: FieldPath, message: str) -> None:
        """Record something that is allowed, but probably not what was meant."""
        self.warnings.append(Fault(path, message))

    def decode(self, model: type[M], document: Json) -> M:
        """Decode what is sound, recording and leaving out each field that is not."""
        document = without_nulls(document)
        while True:
            try:
                return model.model_validate(document)
            except ValidationError as error:
                for fault in model_faults(model, error):
                    self.fault(fault.path, fault.message)
                    self._undecoded.append(_leave_out(document, fault.path))
                    if fault.message.startswith("unknown field") and len(fault.path) > 1:
                        self._undecoded.append((*fault.path[:-1], "name"))


def without_nulls(value: Any) -> Any:
    """Return a copy of a document without its null fields, which Go reads as absent."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def _leave_out(document: Any, path: FieldPath) -> FieldPath:
    """Remove the value at `path`, and return the path of what went."""
    parent = document
    try:
        for step in path[:-1]:
            parent = parent[step]
        if isinstance(parent, dict):
            del parent[path[-1]]
        elif parent[path[-1]] != {}:
            parent[path[-1]] = {}  # The entries after it keep their numbers.
        else:
            return _leave_out(document, path[:-1])
    except (KeyError, IndexError):
        pass  # It went with an earlier fault.
    return path
