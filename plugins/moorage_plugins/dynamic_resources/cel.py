"""CEL as Kubernetes has it for devices: the `device` variable and the functions on its values."""

import ipaddress
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import SplitResult, urlsplit

import re2
import semver
from cel_expr_python import cel

from moorage.sdk import Json
from moorage.sdk.kube import milli
from moorage_plugins.dynamic_resources.selectors import Fact, Traits

LONGEST = 10 * 1024

_EXTENSIONS = ("bindings", "optional", "strings", "sets", "two-var-comprehensions")
_WORDS = re.compile(r"""["']([\w.-]+)["']|\.(?:attributes|capacity)\.\??(\w+)""")
_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$")
_MIXED_NUMBERS = re.compile(r"'_[<>]=?_' applied to '\((u?int|double), (u?int|double)\)'")
_INT64 = range(-(2**63), 2**63)


def evaluate(expression: str, traits: Traits) -> bool | str:
    """Return whether a device passes an expression, or the error's text."""
    if isinstance(program := _compiled(expression), str):
        return f"CEL compile error: {program}"
    # An unknown domain is an empty map, so each word that could be one gets one.
    domains = [word for found in _WORDS.findall(expression) for word in found if word]
    try:
        device = {
            "driver": traits.driver,
            "allowMultipleAllocations": traits.is_shareable,
            "attributes": _by_domain(traits.attributes, domains),
            "capacity": _by_domain(traits.capacity, domains),
        }
        result = program.eval(data={"device": device})
    except (RuntimeError, ValueError) as error:
        return f"CEL runtime error: {_plain(error)}"
    if result.type() == cel.Type.ERROR:
        return f"CEL runtime error: {_plain(result.value())}"
    if result.type() != cel.Type.BOOL:
        return f"CEL runtime error: the result is of type {result.type().name().lower()}, not bool"
    return bool(result.value())


@lru_cache(maxsize=256)
def _compiled(expression: str) -> cel.Expression | str:
    if not expression or len(expression.encode()) > LONGEST:
        return f"an expression must have from 1 to {LONGEST} bytes"
    try:
        return _environment().compile(expression)
    except RuntimeError as error:
        if _MIXED_NUMBERS.search(str(error)):  # Kubernetes allows `1 < 2.0`.
            return _environment().compile(expression, disable_check=True)
        return _plain(error)


def _plain(error: object) -> str:
    text = _STATUS.sub("", str(error).partition("\n")[0])
    return re.sub(r'Key not found in map : "(.*)"', r"no such key: \1", text)[:200]


def _by_domain(facts: Iterable[Fact], known: list[str]) -> Json:
    domains: Json = {domain: {} for domain in known}
    for domain, name, kind, value in facts:
        if kind == "version":
            value = _semver(str(value))
        domains.setdefault(domain, {})[name] = {kind: str(value)} if kind == "quantity" else value
    return domains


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


def _semver(text: str, normalizes: bool = False) -> Json:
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


def _contains_ip(cidr: Json, ip: Json | str) -> bool:
    address = ipaddress.ip_address(ip if isinstance(ip, str) else _inside(ip, "ip"))
    return address in ipaddress.ip_interface(_inside(cidr, "cidr")).network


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


def _succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    def attempt(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return attempt


# By signature. A leading dot marks a method of the first parameter.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity string -> map": _quantity,
    "isQuantity string -> bool": _succeeds(_quantity),
    ".sign map -> int": lambda q: _compare(q, _quantity("0")),
    ".isInteger map -> bool": _is_integer,
    ".asInteger map -> int": _as_integer,
    ".asApproximateFloat map -> double": lambda q: _thousandths(q) / 1000,
    ".add map map|int -> map": lambda a, b: {"quantity": str(_thousandths(a) + _thousandths(b))},
    ".sub map map|int -> map": lambda a, b: {"quantity": str(_thousandths(a) - _thousandths(b))},
    ".compareTo map map -> int": _compare,
    ".isLessThan map map -> bool": lambda a, b: _compare(a, b) < 0,
    ".isGreaterThan map map -> bool": lambda a, b: _compare(a, b) > 0,
    "semver string -> map": _semver,
    "semver string bool -> map": _semver,
    "isSemver string -> bool": _succeeds(_semver),
    "isSemver string bool -> bool": _succeeds(_semver),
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
    ".family map -> int": lambda ip: ipaddress.ip_address(_inside(ip, "ip")).version,
    ".isLoopback map -> bool": lambda ip: ipaddress.ip_address(_inside(ip, "ip")).is_loopback,
    "cidr string -> map": _cidr,
    "isCIDR string -> bool": _succeeds(_cidr),
    ".containsIP map map|string -> bool": _contains_ip,
    "url string -> map": _url,
    "isURL string -> bool": _succeeds(_url),
    ".getScheme map -> string": lambda url: _parts(url).scheme,
    ".getHost map -> string": lambda url: _parts(url).netloc.rpartition("@")[2],
    ".getHostname map -> string": lambda url: _parts(url).hostname or "",
    ".getPort map -> string": lambda url: str(_parts(url).port or ""),
}


@cache
def _environment() -> cel.Env:
    def type_of(name: str) -> cel.Type:
        found: cel.Type = getattr(cel.Type, name.upper())
        return found

    overloads: dict[str, list[cel.Overload]] = {}
    for signature, function in _FUNCTIONS.items():
        name, *fixed, last, _, result = signature.split()
        for each in last.split("|"):
            overloads.setdefault(name.lstrip("."), []).append(
                cel.Overload(
                    f"{signature} with {each}",
                    type_of(result),
                    [type_of(parameter) for parameter in (*fixed, each)],
                    is_member=name.startswith("."),
                    impl=function,
                )
            )
    extensions = "".join(f"- name: {name}\n" for name in _EXTENSIONS)
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml(f"extensions:\n{extensions}"),
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
    )
