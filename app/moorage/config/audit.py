"""What is wrong with the way a kube-scheduler configuration attaches Moorage."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from moorage.config.attachment import VERBS, is_http_url
from moorage.config.schema import Document, Extender
from moorage.documents.faults import Fault
from moorage.kube.duration import seconds

_PREFIX = re.compile(r"(/profiles/[^/]+)?")
_WITHOUT = {
    "filter": "no plugin can refuse a node",
    "prioritize": "no score counts",
    "preempt": "pods are evicted from nodes that Moorage then refuses",
    "bind": "a burst can overfill what only Moorage counts",
}


def audit(document: Document, url: str | None, *, is_policy: bool) -> list[Fault]:
    """`url` picks Moorage among several extenders, and is what its urlPrefix should be."""
    extenders = document.extenders
    if not extenders:
        fix = "add the `extenders` that `moorage scheduler-config --url URL` prints"
        return [Fault(("extenders",), f"there is none, so Moorage is never called; {fix}")]
    index = max(range(len(extenders)), key=lambda at: _likeness(extenders[at], url))
    problems = (*_address(extenders[index], url), *_settings(extenders[index]))
    faults = [Fault(("extenders", index, field), message) for field, message in problems]
    return faults if is_policy else [*faults, *_sampling(document)]


def _likeness(extender: Extender, url: str | None) -> tuple[bool, bool, int]:
    prefix = extender.url_prefix
    verbs = sum(getattr(extender, f"{verb}_verb") == verb for verb in VERBS)
    return bool(url and prefix.startswith(url.rstrip("/"))), "moorage" in prefix, verbs


def _address(extender: Extender, url: str | None) -> Iterator[tuple[str, str]]:
    prefix, tls = extender.url_prefix.rstrip("/"), extender.tls_config
    if not is_http_url(prefix):
        yield "urlPrefix", f"is not a URL; write {url or 'one like http://127.0.0.1:8888'}"
        return
    parts = urlsplit(prefix)
    if parts.username or parts.password:
        yield "urlPrefix", "holds a password, which ends up in pods' status; use mutual TLS"
    elif url and not f"{prefix}/".startswith(f"{url.rstrip('/')}/"):
        yield "urlPrefix", f"does not lead to Moorage; write {url}"
    elif not _PREFIX.fullmatch(parts.path):
        yield "urlPrefix", f'Moorage serves nothing under "{parts.path}"; remove that part'
    if parts.scheme == "https" and (tls.insecure or not (tls.ca_file or tls.ca_data)):
        yield "tlsConfig", "HTTPS without a CA cannot verify Moorage; set caFile, not insecure"
    elif parts.scheme == "http" and (extender.enable_https or tls.ca_file or tls.cert_file):
        yield "urlPrefix", "only its scheme turns TLS on; begin it with https://"


def _settings(extender: Extender) -> Iterator[tuple[str, str]]:
    for verb in VERBS:
        field, given = f"{verb}Verb", getattr(extender, f"{verb}_verb")
        if not given:
            yield field, f"is missing, so {_WITHOUT[verb]}; add `{field}: {verb}`"
        elif not re.fullmatch(f"{_PREFIX.pattern}/{verb}", f"/{given}"):
            yield field, f'Moorage does not serve "{given}" here; write `{field}: {verb}`'
    if not extender.node_cache_capable:
        yield "nodeCacheCapable", "is false, so nodes are scored as if empty; set it to true"
    if extender.ignorable and extender.bind_verb:
        yield "ignorable", "lets kube-scheduler bind a pod that Moorage refused; set it to false"
    if 0 < seconds(extender.http_timeout) < 5:
        yield "httpTimeout", "ends calls that Moorage allows 4 s for; set it to 5s or more"


def _sampling(document: Document) -> Iterator[Fault]:
    field = "percentageOfNodesToScore"
    message = "is not 100, so Moorage sees only a sample of a large cluster; set it to 100"
    own = [profile.percentage_of_nodes_to_score for profile in document.profiles] or [None]
    if None in own and document.percentage_of_nodes_to_score != 100:
        yield Fault((field,), message)
    yield from (
        Fault(("profiles", i, field), message) for i, p in enumerate(own) if p not in (None, 100)
    )
