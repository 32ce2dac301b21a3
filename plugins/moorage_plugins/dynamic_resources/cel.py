"""CEL as Kubernetes has it for devices: an expression's verdict on the `device` variable."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import product

from cel_expr_python import cel

from moorage.sdk import Json
from moorage_plugins.dynamic_resources.cel_functions import FUNCTIONS, semver_of
from moorage_plugins.dynamic_resources.cel_rewriting import rewritten
from moorage_plugins.dynamic_resources.selectors import Fact, Traits

LONGEST = 10 * 1024

_EXTENSIONS = ("bindings", "optional", "strings", "sets", "two-var-comprehensions")
_NO_KEY = "CEL runtime error: no such key: "
_MOST_UNKNOWN_DOMAINS = 32
_DOMAIN = re.compile(r"""\.(?:attributes|capacity)\[\s*["']([\w.-]+)["']""")
_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$")
_MIXED_NUMBERS = re.compile(r"'_[<>]=?_' applied to '\((u?int|double), (u?int|double)\)'")


def evaluate(expression: str, traits: Traits) -> bool | str:
    """Return whether a device passes an expression, or the error's text."""
    if isinstance(program := _compiled(expression), str):
        return f"CEL compile error: {program}"
    # An unknown domain reads as an empty map, yet is not among the keys. So a key that was missed
    # is tried as a domain. If it is missed again, it was a name.
    domains: list[str] = []
    while (key := _missed(result := _run(program, traits, domains))) is not None:
        if key in domains or len(domains) > _MOST_UNKNOWN_DOMAINS:
            # That error may hide a missed domain, whose side of `||` or `&&` would decide.
            again = _run(program, traits, domains + _DOMAIN.findall(expression))
            return again if isinstance(again, bool) else result
        domains.append(key)
    return result


def _missed(result: bool | str) -> str | None:
    is_missed = isinstance(result, str) and result.startswith(_NO_KEY)
    return str(result).removeprefix(_NO_KEY) if is_missed else None


def _run(program: cel.Expression, traits: Traits, domains: list[str]) -> bool | str:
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
    expression = rewritten(expression)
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
            value = semver_of(str(value))
        domains.setdefault(domain, {})[name] = {kind: str(value)} if kind == "quantity" else value
    return domains


@cache
def _environment() -> cel.Env:
    def type_of(name: str) -> cel.Type:
        found: cel.Type = getattr(cel.Type, name.upper())
        return found

    overloads: dict[str, list[cel.Overload]] = {}
    for signature, function in FUNCTIONS.items():
        name, *parameters, _, result = signature.split()
        for types in product(*(each.split("|") for each in parameters)):
            overloads.setdefault(name.lstrip("."), []).append(
                cel.Overload(
                    f"{signature} with {types}",
                    type_of(result),
                    list(map(type_of, types)),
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
