"""What is wrong with the way a kube-scheduler configuration attaches Moorage."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from moorage.config.attachment import PROFILE_PREFIX, VERBS, is_http_url, moorage_entry, serves
from moorage.config.load import Reading
from moorage.config.schema import Document, Extender
from moorage.config.versions import POLICY
from moorage.documents.faults import Fault
from moorage.kube.duration import seconds

_WITHOUT = {
    "filter": "no plugin can refuse a node",
    "prioritize": "no score counts",
    "preempt": "pods are evicted in vain, for a pod or a gang that Moorage then refuses",
    "bind": "a burst can overfill what only Moorage counts",
}
_WITHOUT_BIND = f"{_WITHOUT['bind']}, and its plugins do not run from reserve to postBind"


def audit(reading: Reading, url: str | None) -> None:
    """Add to the reading's findings what is unsafe about its entry for Moorage.

    `url` picks Moorage among several extenders, and is what its urlPrefix should be.
    """
    extenders, findings = reading.document.extenders, reading.findings
    if not extenders:
        fix = "add the `extenders` that `moorage scheduler-config --url URL` prints"
        findings.fault(("extenders",), f"there is none, so Moorage is never called; {fix}")
        return
    index = moorage_entry(extenders, url)
    own, path = extenders[index], ("extenders", index)
    others = {at: extender for at, extender in enumerate(extenders) if at != index}
    binder = next((at for at, other in others.items() if other.bind_verb), None)
    for field, message in (*_address(own, url), *_settings(own, another_binds=binder is not None)):
        findings.fault((*path, field), message)
    if reading.version is not POLICY:
        for fault in _sampling(reading.document):
            findings.fault(fault.path, fault.message)
    if binder is not None:
        outcome = (
            "remove this one if the other needs its own" if own.bind_verb else "Moorage cannot"
        )
        message = f"extenders[{binder}] already binds, and only one extender may, so {outcome}"
        findings.warn((*path, "bindVerb"), f"{message}; without Moorage's bind, {_WITHOUT_BIND}")
    if own.managed_resources:
        message = (
            "Moorage sees only the pods that ask for one of these, and a gang's other members are "
            "bound without it"
        )
        findings.warn((*path, "managedResources"), message)
    for at, other in others.items():
        for number, resource in enumerate(other.managed_resources):
            if resource.ignored_by_scheduler:
                message = (
                    f'Moorage refuses nodes that lack "{resource.name}", unless its own --config '
                    "has these extenders, or lists it in NodeResourcesFit's ignoredResources"
                )
                findings.warn(("extenders", at, "managedResources", number), message)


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
    elif not PROFILE_PREFIX.fullmatch(parts.path):
        yield "urlPrefix", f'Moorage serves nothing under "{parts.path}"; remove that part'
    if parts.scheme == "https" and (tls.insecure or not (tls.ca_file or tls.ca_data)):
        yield "tlsConfig", "HTTPS without a CA cannot verify Moorage; set caFile, not insecure"
    elif parts.scheme == "http" and (extender.enable_https or tls.ca_file or tls.cert_file):
        yield "urlPrefix", "only its scheme turns TLS on; begin it with https://"


def _settings(extender: Extender, *, another_binds: bool) -> Iterator[tuple[str, str]]:
    for verb in VERBS:
        field, given = f"{verb}Verb", getattr(extender, f"{verb}_verb")
        if not given and not (verb == "bind" and another_binds):
            yield field, f"is missing, so {_WITHOUT[verb]}; add `{field}: {verb}`"
        elif given and not serves(verb, given):
            yield field, f'Moorage does not serve "{given}" here; write `{field}: {verb}`'
    if not extender.node_cache_capable:
        yield "nodeCacheCapable", "is false, so nodes are scored as if empty; set it to true"
    if extender.ignorable and extender.bind_verb:
        yield "ignorable", "lets kube-scheduler bind a pod that Moorage refused; set it to false"
    elif extender.ignorable and another_binds:
        yield "ignorable", "lets kube-scheduler place pods while Moorage fails; set it to false"
    if 0 < seconds(extender.http_timeout) < 5:
        yield "httpTimeout", "ends calls that Moorage allows 4 s for; set it to 5s or more"


def _sampling(document: Document) -> Iterator[Fault]:
    field = "percentageOfNodesToScore"
    message = (
        "is not 100, so Moorage sees only a sample of a large cluster, which hides room from pods "
        "and gangs; set it to 100"
    )
    own = [profile.percentage_of_nodes_to_score for profile in document.profiles] or [None]
    if None in own and document.percentage_of_nodes_to_score != 100:
        yield Fault((field,), message)
    yield from (
        Fault(("profiles", i, field), message) for i, p in enumerate(own) if p not in (None, 100)
    )
