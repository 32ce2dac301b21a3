"""Finding the configuration that a manifest holds in a ConfigMap."""

import re
from collections.abc import Iterator

from moorage.config.versions import KIND
from moorage.documents.faults import Fault, FieldPath, InvalidInput, Json
from moorage.documents.source import Source

# By its text, so that a configuration with a syntax error is still found, and the error reported.
_CONFIGURATION = re.compile(rf"""\bkind["']?\s*:\s*["']?({KIND}|Policy)\b""")
_LITERAL_BLOCK = re.compile(r":\s+\|[-+0-9]*\s*(#.*)?$")


def unwrapped(source: Source) -> Source:
    """Return the configuration in the file's ConfigMaps, or the file itself if it has none."""
    maps = list(_config_maps(source))
    if not maps:
        return source
    if repeats := source.repeated_keys(in_json_too=True):
        raise InvalidInput(repeats)
    found = [
        (source.locate(Fault((*path, "data", key), ""), number), text)
        for number, path, config_map in maps
        if isinstance(data := config_map.get("data"), dict)
        for key, text in data.items()
        if isinstance(text, str) and _CONFIGURATION.search(text)
    ]
    if not found:
        number, path, _ = maps[0]
        message = f"no entry of this ConfigMap holds a {KIND} or a Policy"
        raise InvalidInput([source.locate(Fault((*path, "data"), message), number)])
    if len(found) > 1:
        message = f"is one of {len(found)} configurations here; save the one you mean on its own"
        raise InvalidInput(Fault(at.path, message, at.file, at.line) for at, _ in found)
    ((at, text),) = found
    if at.line and _LITERAL_BLOCK.search(source.text.splitlines()[at.line - 1]):
        # The blank lines give each fault its line in the file around it.
        return Source(("\n" * at.line + text).encode(), source.file)
    return Source(text.encode(), f"{source.file or ''}[{at.path[-1]}]")


def _config_maps(source: Source) -> Iterator[tuple[int, FieldPath, Json]]:
    for number, document in enumerate(source.documents):
        if not isinstance(document, dict):
            continue
        if document.get("kind") == "ConfigMap":
            yield number, (), document
        elif document.get("kind") == "List" and isinstance(items := document.get("items"), list):
            for index, item in enumerate(items):
                if isinstance(item, dict) and item.get("kind") == "ConfigMap":
                    yield number, ("items", index), item
