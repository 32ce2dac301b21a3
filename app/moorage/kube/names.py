"""Kubernetes' rules for label keys, label values and resource names."""

import re
from functools import lru_cache

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
OLD_REGION = "failure-domain.beta.kubernetes.io/region"

LONGEST_NAME = 253
LONGEST_LABEL = 63

_NAME = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def is_qualified_name(name: str) -> bool:
    """Whether a name can be a label's key, such as `example.com/pool`."""
    prefix, slash, rest = name.rpartition("/")
    if slash and not (len(prefix) <= LONGEST_NAME and _SUBDOMAIN.fullmatch(prefix)):
        return False
    return bool(_NAME.fullmatch(rest))


def is_dns_label(name: str) -> bool:
    """Whether a name can be a namespace's."""
    return len(name) <= LONGEST_LABEL and bool(re.fullmatch(_DNS_LABEL, name))


@lru_cache(maxsize=4096)
def is_label_value(value: str) -> bool:
    """Whether a text can be a label's value. An empty one can."""
    return not value or bool(_NAME.fullmatch(value))


def qualified_name(name: str) -> str:
    """Return `name`, or raise ValueError: the form that Pydantic validators take."""
    if not is_qualified_name(name):
        raise ValueError(
            f'"{name}" is not a qualified name: an optional DNS prefix and "/", then up to 63 '
            'letters, digits, "-", "_" or ".", starting and ending with a letter or digit'
        )
    return name


def label_integer(value: str) -> int | None:
    """Return a label value as the Gt and Lt operators read it, or None if it is no int64."""
    return int(value) if _INTEGER.fullmatch(value) and abs(int(value)) < 2**63 else None


@lru_cache(maxsize=1024)
def is_extended_resource(name: str) -> bool:
    """Whether a resource is a vendor's own, such as `nvidia.com/gpu`."""
    if "/" not in name or "kubernetes.io/" in name or name.startswith("requests."):
        return False
    return is_qualified_name(f"requests.{name}")


def is_scalar_resource(name: str) -> bool:
    """Whether the scheduler counts this resource, beyond cpu, memory and ephemeral-storage."""
    return (
        is_extended_resource(name)
        or "kubernetes.io/" in name
        or name.startswith(("hugepages-", "attachable-volumes-"))
    )


@lru_cache(maxsize=1024)
def is_counted_resource(name: str) -> bool:
    """Whether the scheduler counts a pod's requests for this resource."""
    return name in ("cpu", "memory", "ephemeral-storage") or is_scalar_resource(name)
