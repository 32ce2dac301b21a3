"""Large documents kept as JSON text, so that their objects can be built one at a time.

Parsed whole, a cluster's dump takes ten times its size. Python never returns that memory,
because the small objects that outlive the dump lie scattered through it.
"""

from typing import Any

import msgspec
import orjson
from msgspec import Raw as Packed

from moorage.documents.faults import FieldPath, invalid

__all__ = ["WORTH_PACKING", "Packed", "pack", "unpack"]

WORTH_PACKING = 2**20

_one_level = msgspec.json.Decoder(dict[str, Packed] | list[Packed]).decode


def pack(value: object) -> Packed:
    """Return a value as JSON text. Parts of it may be packed already."""
    return Packed(msgspec.json.encode(value))


def unpack(text: Packed, path: FieldPath = ()) -> Any:
    """Parse a packed value. In a large one, `items` or the entries of a list stay packed."""
    try:
        if len(text) < WORTH_PACKING:
            return orjson.loads(memoryview(text))
        parts = _one_level(text)
        if isinstance(parts, list):
            return parts
        if "items" not in parts or "spec" in parts:  # It is one large object, not a List.
            return orjson.loads(memoryview(text))
        return {
            key: unpack(part) if key == "items" else orjson.loads(memoryview(part))
            for key, part in parts.items()
        }
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        # Splitting a text checks less than parsing it does.
        raise invalid(f"not valid JSON: {error}", *path) from None
