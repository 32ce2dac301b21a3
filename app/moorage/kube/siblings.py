"""Replicas' manifests are nearly the same, so each is kept as its difference from the first."""

import zlib
from functools import lru_cache

_WINDOW = -15  # Raw deflate. It looks back 32 kB, so a larger base would be of no use.
_LEVEL, _MEMORY = 3, 4
_SMALLEST, _LARGEST = 512, 2**15 - 512


def squeezed(text: bytes, family: tuple[str, str]) -> tuple[bytes, bytes]:
    """Return a smaller text and its base, or the same text and an empty base."""
    if not _SMALLEST <= len(text) <= _LARGEST:
        return text, b""
    if not (first := _first_of(family)):
        first.append(text)
    if text == first[0]:
        return first[0], b""
    deflater = zlib.compressobj(_LEVEL, zlib.DEFLATED, _WINDOW, _MEMORY, zdict=first[0])
    return deflater.compress(text) + deflater.flush(), first[0]


def restored(text: bytes, base: bytes) -> bytes:
    return zlib.decompressobj(_WINDOW, base).decompress(text) if base else text


@lru_cache(maxsize=16384)
def _first_of(family: tuple[str, str]) -> list[bytes]:
    return []
