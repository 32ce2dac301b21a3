"""The kube-scheduler configuration that attaches Moorage safely."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from moorage.config.versions import KIND, V1
from moorage.documents.faults import Json, invalid

VERBS = ("filter", "prioritize", "preempt", "bind")


def attachment(
    url: str, scheduler_names: Sequence[str], weight: int, tls: Json, kubeconfig: str | None = None
) -> Json:
    _check_url(url, tls)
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
        document["leaderElection"] = {"resourceName": scheduler_names[0]}
    return document | {
        "percentageOfNodesToScore": 100,
        "profiles": [{"schedulerName": name} for name in scheduler_names],
        "extenders": [extender],
    }


def is_http_url(url: str) -> bool:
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
