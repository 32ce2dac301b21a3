"""Moorage's entry in a kube-scheduler configuration: writing it, and telling it from others."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from moorage.config.schema import Extender
from moorage.config.versions import KIND, V1
from moorage.documents.faults import FieldPath, Json, invalid, shown

VERBS = ("filter", "prioritize", "preempt", "bind")
DEFAULT_URL = "http://127.0.0.1:8888"
PROFILE_PREFIX = re.compile(r"(/profiles/[^/]+)?")

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def attachment(
    url: str, scheduler_names: Sequence[str], weight: int, tls: Json, kubeconfig: str | None = None
) -> Json:
    """Return the kube-scheduler configuration that attaches Moorage at `url` safely."""
    _check_url(url, tls)
    if weight >= 2**31:
        raise invalid(f"must be below {2**31}", "--weight")
    for index, name in enumerate(scheduler_names):
        if not name or name in scheduler_names[:index]:
            problem = "is given twice" if name else "is empty"
            raise invalid(f"{shown(name)} {problem}; name each profile once", "--scheduler-name")
    extender = {
        "urlPrefix": url.rstrip("/"),
        **{f"{verb}Verb": verb for verb in VERBS},
        "weight": weight,
        "nodeCacheCapable": True,
        "ignorable": False,
        "httpTimeout": "5s",
        **({"enableHTTPS": True, "tlsConfig": tls} if tls else {}),
    }
    document: Json = {"apiVersion": V1.api_version, "kind": KIND}
    if kubeconfig:
        document["clientConnection"] = {"kubeconfig": kubeconfig}
    if "default-scheduler" not in scheduler_names:  # Or it would compete for the first one's lease.
        if not is_lease_name(scheduler_names[0]):
            remedy = 'use lower-case letters, digits and "-"'
            raise invalid(f"the first also names a Lease; {remedy}", "--scheduler-name")
        document["leaderElection"] = {"resourceName": scheduler_names[0]}
    return document | {
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": name} for name in scheduler_names],
        "extenders": [extender],
    }


def moorage_entry(extenders: Sequence[Extender], url: str | None) -> int:
    """Return the index of the extender that is at `url`, or else is most like Moorage."""

    def rank(index: int) -> tuple[bool, tuple[int, ...]]:
        prefix = f"{extenders[index].url_prefix}/"
        return bool(url and prefix.startswith(f"{url.rstrip('/')}/")), _likeness(extenders[index])

    return max(range(len(extenders)), key=rank)


def left_to_others(extenders: Sequence[Extender]) -> Iterator[tuple[FieldPath, str]]:
    """Yield the path and name of each resource that an extender other than Moorage counts.

    An entry that may be Moorage's is taken to be, because counting too much never overfills.
    """
    best = max(map(_likeness, extenders), default=None)
    for index, extender in enumerate(extenders):
        likeness = _likeness(extender)
        if likeness.named or (likeness.served and (likeness == best or likeness.usual_port)):
            continue
        for number, resource in enumerate(extender.managed_resources):
            if resource.ignored_by_scheduler:
                yield ("extenders", index, "managedResources", number), resource.name


class _Likeness(NamedTuple):
    named: bool
    served: bool
    """Whether Moorage would answer every call that the entry makes."""
    verbs: int
    usual_port: bool


def _likeness(extender: Extender) -> _Likeness:
    prefix = extender.url_prefix.rstrip("/")
    parts = urlsplit(prefix if is_http_url(prefix) else "")
    given = {verb: name for verb in VERBS if (name := getattr(extender, f"{verb}_verb"))}
    verbs = sum(serves(verb, name) for verb, name in given.items())
    # With all four of Moorage's verbs, another path is likelier a proxy's than another extender's.
    served = verbs == len(VERBS) or (verbs == len(given) and PROFILE_PREFIX.fullmatch(parts.path))
    usual_port = parts.port == urlsplit(DEFAULT_URL).port
    return _Likeness("moorage" in prefix.lower(), bool(served), verbs, usual_port)


def serves(verb: str, name: str) -> bool:
    """Return whether Moorage answers `verb` under the name that an extender entry gives it."""
    return bool(re.fullmatch(f"{PROFILE_PREFIX.pattern}/{verb}", f"/{name}"))


def is_lease_name(name: str) -> bool:
    """Return whether the API server would create a Lease of this name."""
    return len(name) <= 253 and bool(re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name))


def is_http_url(url: str) -> bool:
    """Return whether this is an http or https URL that a verb can be appended to."""
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(reachable and not parts.query and not parts.fragment)


def _check_url(url: str, tls: Json) -> None:
    if not is_http_url(url):
        raise invalid("must be like http://127.0.0.1:8888", "--url")
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise invalid("must hold no password: kube-scheduler copies it into pods' status", "--url")
    if parts.scheme == "https" and not tls.get("caFile"):
        raise invalid("is required with https, or kube-scheduler verifies nothing", "--ca-file")
    if parts.scheme == "http" and tls:
        raise invalid("must begin with https:// for the TLS files to be used", "--url")
    if bool(tls.get("certFile")) != bool(tls.get("keyFile")):
        raise invalid("--cert-file and --key-file go together")
