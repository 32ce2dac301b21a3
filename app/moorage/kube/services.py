"""What a ResourceQuota counts of a Service."""

from moorage.documents.faults import Json


def exposing_fields(service: Json) -> Json:
    """Return the fields of a Service's spec that say what it opens to the outside, if anything.

    They are not validated, since a stored Service with a slip in them must still load.
    """
    spec = service.get("spec") or {}
    if spec.get("type") not in ("NodePort", "LoadBalancer"):
        return {}
    ports = spec["ports"] if isinstance(spec.get("ports"), list) else []
    asked = (each.get("nodePort") if isinstance(each, dict) else None for each in ports)
    return {
        "type": spec["type"],
        "ports": [{"nodePort": each} if isinstance(each, int) and each else {} for each in asked],
        "allocateLoadBalancerNodePorts": spec.get("allocateLoadBalancerNodePorts") is not False,
    }


def keep_exposing_fields(manifest: Json, kept: Json) -> None:
    """Add those fields to what the state keeps of a Service."""
    if exposing := exposing_fields(manifest):
        kept["spec"] |= exposing
