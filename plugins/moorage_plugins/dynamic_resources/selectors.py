"""Device selectors: what each reads of a device, and its verdict on each distinct one."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Fact: TypeAlias = tuple[str, str, str, object]
"""An attribute or a capacity: its domain, its name, its type and its value."""

Names: TypeAlias = frozenset[str] | None
"""The names of some attributes and capacities, in any domain. None stands for all of them."""

_TEXT = r"""\s*(?:"[^"\\]*"|'[^'\\]*')\s*"""
_DOMAIN = rf"\bdevice\.(?:attributes|capacity)\[{_TEXT}\]"
_PLAIN_READ = re.compile(
    rf"""{_DOMAIN}(?:\.\??(\w+)\b(?!\s*\()|\[\??\s*["'](\w+)["']\s*\])"""
    rf"""|["'](\w+)["']\s+in\s+{_DOMAIN}(?!\s*[.\[])"""
    r"|\bdevice\.(?:driver|allowMultipleAllocations)\b"
)
_DEVICE = re.compile(r"\bdevice\b")


class Traits(NamedTuple):
    """As much of a device as some selectors and constraints read. Alike devices have equal ones."""

    driver: str
    attributes: tuple[Fact, ...]
    capacity: tuple[Fact, ...]
    is_shareable: bool

    def attribute(self, qualified: str) -> tuple[str, object] | None:
        """Return the type and value of the attribute `domain/name`."""
        wanted = qualified.rpartition("/")[::2]
        return next((each[2:] for each in self.attributes if each[:2] == wanted), None)


class Selector(NamedTuple):
    """A CEL expression, and where it is written."""

    expression: str
    number: int
    device_class: str = ""
    """Empty for one in a claim."""


def names_read_by(selectors: Iterable[Selector]) -> Names:
    """Return the attributes and capacities that can make a difference to some selectors."""
    each = [_names_in(selector.expression) for selector in selectors]
    return None if None in each else frozenset[str]().union(*filter(None, each))


@lru_cache(maxsize=1024)
def _names_in(expression: str) -> Names:
    """Any use of `device` but the plain reading of one name may depend on everything."""
    if _DEVICE.search(_PLAIN_READ.sub(" ", expression)):
        return None
    return frozenset(name for found in _PLAIN_READ.findall(expression) for name in found if name)


@lru_cache(maxsize=2**15)
def verdict(expression: str, traits: Traits) -> bool | str:
    """Return whether a device passes an expression, or why that cannot be told."""
    from moorage_plugins.dynamic_resources import cel

    return cel.evaluate(expression, traits)
