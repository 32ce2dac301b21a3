"""The functions that Kubernetes adds to CEL."""

import ipaddress
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import SplitResult, parse_qs, quote, urlsplit

import re2
import semver

from moorage.sdk import Json
from moorage.sdk.kube import milli
from moorage_plugins.dynamic_resources.cel_formats import FORMATS

_INT64 = range(-(2**63), 2**63)
_SCALAR = "string|int|uint|double|bool|bytes|duration|timestamp"


# Each of Kubernetes' own types is a map of one entry, in which equal values are written alike.
# So `==` holds between 1Gi and 1024Mi, and `<` is an error, as it is in Kubernetes.
def _inside(value: Json, kind: str) -> str:
    if kind not in value:
        raise ValueError(f"no such overload: it needs a {kind}")
    return str(value[kind])


def _quantity(text: str) -> Json:
    return {"quantity": str(-milli(text[1:]) if text.startswith("-") else milli(text))}


def _thousandths(value: Json | int) -> int:
    return value * 1000 if isinstance(value, int) else int(_inside(value, "quantity"))


def _is_integer(value: Json) -> bool:
    whole, rest = divmod(_thousandths(value), 1000)
    return not rest and whole in _INT64


def _as_integer(value: Json) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return _thousandths(value) // 1000


def semver_of(text: str, normalizes: bool = False) -> Json:
    """Return a version as a CEL value. `normalizes` also accepts the likes of `v1.02`."""
    if normalizes:
        text = re.sub(r"(^|\.)0+(?=\d)", r"\1", text.removeprefix("v"))
    version = semver.Version.parse(text, optional_minor_and_patch=normalizes)
    return {"version": str(version.replace(build=None))}


def _version(value: Json) -> semver.Version:
    return semver.Version.parse(_inside(value, "version"))


def _compare(one: Json, other: Json) -> int:
    if "version" in one:
        return _version(one).compare(_version(other))
    difference = _thousandths(one) - _thousandths(other)
    return (difference > 0) - (difference < 0)


def _ip(text: str) -> Json:
    return {"ip": str(ipaddress.ip_address(text))}


def _cidr(text: str) -> Json:
    if "/" not in text:
        raise ValueError(f"{text} has no prefix length")
    return {"cidr": str(ipaddress.ip_interface(text))}


def _address(ip: Json | str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(ip if isinstance(ip, str) else _inside(ip, "ip"))


def _network(cidr: Json | str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    text = _inside(_cidr(cidr) if isinstance(cidr, str) else cidr, "cidr")
    return ipaddress.ip_interface(text).network


def _contains_cidr(outer: Json, inner: Json | str) -> bool:
    wide, narrow = _network(outer), _network(inner)
    return narrow.network_address in wide and narrow.prefixlen >= wide.prefixlen


def _is_global_unicast(ip: Json) -> bool:
    """Private addresses count, as they do in Go."""
    it = _address(ip)
    is_special = it.is_unspecified or it.is_loopback or it.is_multicast or it.is_link_local
    return not is_special and str(it) != "255.255.255.255"


def _is_link_local_multicast(ip: Json) -> bool:
    packed = _address(ip).packed
    return (
        packed[:3] == b"\xe0\0\0" if len(packed) == 4 else (packed[0], packed[1] % 16) == (255, 2)
    )


def _unwrapped(value: object) -> object:
    return (value.get("ip") or value.get("cidr") or value) if isinstance(value, dict) else value


def _url(text: str) -> Json:
    if not (text.startswith("/") or urlsplit(text).scheme):
        raise ValueError(f"{text} is neither an absolute URL nor an absolute path")
    return {"url": text}


def _parts(url: Json) -> SplitResult:
    return urlsplit(_inside(url, "url"))


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    options = re2.Options()
    options.log_errors = False
    found = [each.group() for each in re2.finditer(pattern, text, options)]
    return found if most < 0 else found[:most]


def _substring(text: str, start: int, end: int) -> str:
    if not 0 <= start <= end <= len(text):
        raise ValueError(f"invalid substring range from {start} to {end}")
    return text[start:end]


def _index(within: str | list[Any], wanted: Any, start: int = 0) -> int:
    if isinstance(within, str):
        return within.find(wanted, _offset(start))
    return within.index(wanted) if wanted in within else -1


def _last_index(within: str | list[Any], wanted: Any, start: int | None = None) -> int:
    if isinstance(within, str):
        return within.rfind(wanted, 0, None if start is None else _offset(start) + len(wanted))
    return max((at for at, each in enumerate(within) if each == wanted), default=-1)


def _offset(start: int) -> int:
    if start < 0:
        raise ValueError(f"index out of range: {start}")
    return start


def _faults(named: Json, text: str) -> list[list[str]]:
    name = _inside(named, "format")
    return [] if FORMATS[name](text) else [[f"must have the format {name}"]]


def _succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    def attempt(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return attempt


# By signature. A leading dot marks a method of the first parameter.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity string -> map": _quantity,
    "isQuantity string -> bool": _succeeds(_quantity),
    "sign map -> int": lambda q: _compare(q, _quantity("0")),
    ".sign map -> int": lambda q: _compare(q, _quantity("0")),
    ".isInteger map -> bool": _is_integer,
    ".asInteger map -> int": _as_integer,
    ".asApproximateFloat map -> double": lambda q: _thousandths(q) / 1000,
    ".add map map|int -> map": lambda a, b: {"quantity": str(_thousandths(a) + _thousandths(b))},
    ".sub map map|int -> map": lambda a, b: {"quantity": str(_thousandths(a) - _thousandths(b))},
    ".compareTo map map -> int": _compare,
    ".isLessThan map map -> bool": lambda a, b: _compare(a, b) < 0,
    ".isGreaterThan map map -> bool": lambda a, b: _compare(a, b) > 0,
    "semver string -> map": semver_of,
    "semver string bool -> map": semver_of,
    "isSemver string -> bool": _succeeds(semver_of),
    "isSemver string bool -> bool": _succeeds(semver_of),
    ".major map -> int": lambda v: _version(v).major,
    ".minor map -> int": lambda v: _version(v).minor,
    ".patch map -> int": lambda v: _version(v).patch,
    ".find string string -> string": lambda s, pattern: next(iter(_find_all(s, pattern)), ""),
    ".findAll string string -> list": _find_all,
    ".findAll string string int -> list": _find_all,
    ".isSorted list -> bool": lambda items: all(a <= b for a, b in pairwise(items)),
    ".sum list -> dyn": sum,
    ".min list -> dyn": min,
    ".max list -> dyn": max,
    "ip string -> map": _ip,
    "isIP string -> bool": _succeeds(_ip),
    "ip.isCanonical string -> bool": lambda text: str(_address(text)) == text,
    ".family map -> int": lambda ip: _address(ip).version,
    ".isLoopback map -> bool": lambda ip: _address(ip).is_loopback,
    ".isUnspecified map -> bool": lambda ip: _address(ip).is_unspecified,
    ".isLinkLocalUnicast map -> bool": lambda ip: _address(ip).is_link_local,
    ".isLinkLocalMulticast map -> bool": _is_link_local_multicast,
    ".isGlobalUnicast map -> bool": _is_global_unicast,
    "cidr string -> map": _cidr,
    "isCIDR string -> bool": _succeeds(_cidr),
    ".containsIP map map|string -> bool": lambda cidr, ip: _address(ip) in _network(cidr),
    ".containsCIDR map map|string -> bool": _contains_cidr,
    ".ip map -> map": lambda cidr: _ip(_inside(cidr, "cidr").partition("/")[0]),
    ".masked map -> map": lambda cidr: _cidr(str(_network(cidr))),
    ".prefixLength map -> int": lambda cidr: _network(cidr).prefixlen,
    "url string -> map": _url,
    "isURL string -> bool": _succeeds(_url),
    ".getScheme map -> string": lambda url: _parts(url).scheme,
    ".getHost map -> string": lambda url: _parts(url).netloc.rpartition("@")[2],
    ".getHostname map -> string": lambda url: _parts(url).hostname or "",
    ".getPort map -> string": lambda url: str(_parts(url).port or ""),
    ".getEscapedPath map -> string": lambda url: quote(_parts(url).path, "/%$&+,:;=@"),
    ".getQuery map -> map": lambda url: parse_qs(_parts(url).query, keep_blank_values=True),
    **{f"format.{name} -> map": partial(dict, format=name) for name in FORMATS},
    # The rest are reached through `cel_rewriting`. A list of one or none stands for an optional.
    "format.named_ string -> list": lambda name: [{"format": name}] if name in FORMATS else [],
    ".validate_ map string -> list": _faults,
    f"unwrapped_ map|{_SCALAR} -> dyn": _unwrapped,
    ".substring_ string int -> string": lambda text, start: _substring(text, start, len(text)),
    ".substring_ string int int -> string": _substring,
    f".indexOf_ list {_SCALAR} -> int": _index,
    ".indexOf_ string string -> int": _index,
    ".indexOf_ string string int -> int": _index,
    f".lastIndexOf_ list {_SCALAR} -> int": _last_index,
    ".lastIndexOf_ string string -> int": _last_index,
    ".lastIndexOf_ string string int -> int": _last_index,
}
