"""The API server's no."""

from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_REASON = 2_000  # An answer repeats it for every replica.


class Refused(Exception):
    """The API server would not store an object. The text is its reason."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason[:LONGEST_REASON] + "..." * (len(reason) > LONGEST_REASON))

    @staticmethod
    @contextmanager
    def forbidding(resource: str, name: str) -> Iterator[None]:
        """Name the object in a refusal that is raised in the block, as the API server does."""
        try:
            yield
        except Refused as refused:
            raise Refused(f'{resource} "{name}" is forbidden: {refused}') from None
