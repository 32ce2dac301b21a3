"""The API server's no."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refused(Exception):
    """The API server would not store an object. The text is its reason."""

    @staticmethod
    @contextmanager
    def forbidding(resource: str, name: str) -> Iterator[None]:
        """Name the object in a refusal that is raised in the block, as the API server does."""
        try:
            yield
        except Refused as refused:
            raise Refused(f'{resource} "{name}" is forbidden: {refused}') from None
