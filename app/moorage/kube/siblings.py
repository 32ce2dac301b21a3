"""Replicas' manifests are nearly the same, so each is kept as its difference from the first."""

import zlib
from weakref import WeakValueDictionary

_WINDOW = -15  # Raw deflate. It looks back 32 kB, so a larger base would be of no use.
_LEVEL, _MEMORY = 3, 4
_SMALLEST, _LARGEST = 512, 2**15 - 512


class Base:
    """The first text of a family. It lasts as long as some member does."""

    __slots__ = ("__weakref__", "_text")

    def __init__(self, text: bytes) -> None:
        self._text = text

    def difference(self, text: bytes) -> bytes:
        if text == self._text:
            return b""
        deflater = zlib.compressobj(_LEVEL, zlib.DEFLATED, _WINDOW, _MEMORY, zdict=self._text)
        return deflater.compress(text) + deflater.flush()

    def restore(self, difference: bytes) -> bytes:
        if not difference:
            return self._text
        return zlib.decompressobj(_WINDOW, self._text).decompress(difference)


_bases: WeakValueDictionary[tuple[str, str], Base] = WeakValueDictionary()


def base_for(text: bytes, family: tuple[str, str]) -> Base | None:
    """Return None for a text that is better kept as it is."""
    return _bases.setdefault(family, Base(text)) if _SMALLEST <= len(text) <= _LARGEST else None
