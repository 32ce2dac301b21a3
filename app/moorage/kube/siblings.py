"""Replicas' manifests are nearly the same, so each is kept as its difference from the first."""

import zlib
from weakref import WeakValueDictionary

_WINDOW = -15  # Raw deflate. It looks back 32 kB, so a larger base would be of no use.
_LEVEL, _MEMORY = 3, 4
_SMALLEST, _LARGEST = 512, 2**15 - 512


class Base:
    """The text that a family of replicas is compressed against. It lasts as long as they do."""

    __slots__ = ("__weakref__", "_text")

    def __init__(self, text: bytes) -> None:
        self._text = text

    def difference(self, text: bytes) -> bytes:
        """Compress a text against this one."""
        if text == self._text:
            return b""
        deflater = zlib.compressobj(_LEVEL, zlib.DEFLATED, _WINDOW, _MEMORY, zdict=self._text)
        return deflater.compress(text) + deflater.flush()

    def restore(self, difference: bytes) -> bytes:
        """Return the text that `difference` was given."""
        if not difference:
            return self._text
        return zlib.decompressobj(_WINDOW, self._text).decompress(difference)


_bases: WeakValueDictionary[tuple[str, str], Base] = WeakValueDictionary()


def base_for(text: bytes, family: tuple[str, str]) -> Base | None:
    """Return a family's base, making `text` it if need be; None if that is not worthwhile."""
    if not _SMALLEST <= len(text) <= _LARGEST:
        return None
    return _bases.get(family) or _bases.setdefault(family, Base(text))
