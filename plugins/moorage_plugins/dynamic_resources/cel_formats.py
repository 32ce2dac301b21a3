"""The named formats of Kubernetes' CEL library."""

import re
from collections.abc import Callable
from datetime import date

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = r"[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?"
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?([zZ]|[-+]\d\d:\d\d)"
_SIXTY_FOUR = r"[A-Za-z0-9+/]"


def _like(pattern: str, longest: int | None = None) -> Callable[[str], bool]:
    compiled = re.compile(pattern, re.ASCII)
    return lambda text: len(text) <= (longest or len(text)) and bool(compiled.fullmatch(text))


def _as_prefix(test: Callable[[str], bool]) -> Callable[[str], bool]:
    """A prefix may end in a dash, since more will follow."""
    return lambda text: test(f"{text[:-1]}a" if len(text) > 1 and text[-1] == "-" else text)


def _is_qualified(text: str) -> bool:
    domain, slash, name = text.rpartition("/")
    return _like(_NAME, 63)(name) and (not slash or _DNS["dns1123Subdomain"](domain))


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


_DNS = {
    "dns1123Label": _like(_LABEL, 63),
    "dns1123Subdomain": _like(rf"{_LABEL}(\.{_LABEL})*", 253),
    "dns1035Label": _like(rf"(?=[a-z]){_LABEL}", 63),
}
FORMATS: dict[str, Callable[[str], bool]] = {
    **_DNS,
    **{f"{name}Prefix": _as_prefix(test) for name, test in _DNS.items()},
    "qualifiedName": _is_qualified,
    "labelValue": _like(f"({_NAME})?", 63),
    "uri": _like(r"(/|[A-Za-z][-+.A-Za-z0-9]*:).*"),
    "uuid": _like(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"),
    "byte": _like(rf"({_SIXTY_FOUR}{{4}})*({_SIXTY_FOUR}{{2}}==|{_SIXTY_FOUR}{{3}}=)?"),
    "date": _is_date,
    "datetime": lambda text: _is_date(text[:10]) and _like(f"[tT]{_TIME}")(text[10:]),
}
"""By name, whether a text has the format."""
