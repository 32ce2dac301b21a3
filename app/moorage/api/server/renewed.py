"""A value made from files, and made again when they change: a token, a certificate."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from moorage.documents.faults import Fault, InvalidInput

T = TypeVar("T")

log = logging.getLogger("moorage.api")


class Renewed(Generic[T]):
    def __init__(self, files: Sequence[Path], make: Callable[[], T]) -> None:
        self._files, self._make = files, make
        self._stamps = self._stamped()
        self._value = self._made()

    def current(self) -> T:
        if (stamps := self._stamped()) != self._stamps:
            self._stamps = stamps
            try:
                self._value = self._made()
            except InvalidInput as error:  # Such as a new certificate beside its old key.
                log.warning("keeping the earlier one: %s", error)
        return self._value

    def _made(self) -> T:
        try:
            return self._make()
        except OSError as error:
            files = ", ".join(map(str, self._files))
            raise InvalidInput([Fault((), f"cannot be used: {error.strerror}", files)]) from None

    def _stamped(self) -> list[tuple[int, ...]]:
        try:
            stats = [file.stat() for file in self._files]
        except OSError:
            return []
        return [(each.st_ino, each.st_ctime_ns, each.st_size) for each in stats]
