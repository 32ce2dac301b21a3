"""The rules for node selectors, affinity, tolerations, spread constraints and gates."""

from collections.abc import Iterator

from moorage.documents.faults import FieldPath, Json
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.selectors import Labels
from moorage.kube.validation.field_errors import (
    Faults,
    duplicate,
    entries,
    forbidden,
    invalid_value,
    part,
    required,
)
from moorage.kube.validation.formats import (
    DNS_LABEL,
    DNS_SUBDOMAIN,
    key_faults,
    label_faults,
    requirement_faults,
    selector_faults,
    value_faults,
)

_ABOUT_PODS = ("podAffinity", "podAntiAffinity")


def scheduling_faults(spec: Json, path: FieldPath) -> Faults:
    """Check the fields of a pod's spec that say where it may go."""
    if labels := spec.get("nodeSelector"):
        yield from label_faults(labels, (*path, "nodeSelector"))
    if affinity := spec.get("affinity"):
        yield from _affinity(affinity, (*path, "affinity"))
    if spec.get("tolerations"):
        for at, toleration in entries(spec, "tolerations", path):
            yield from _toleration(toleration, at)
    if spec.get("topologySpreadConstraints"):
        yield from _spread(spec, path)
    if spec.get("schedulingGates"):
        names = set[str]()
        for at, gate in entries(spec, "schedulingGates", path):
            yield from key_faults(gate["name"], at)
            if gate["name"] in names:
                yield duplicate(at, gate["name"])
            names.add(gate["name"])


def merged_selector_faults(spec: Json, labels: Labels) -> Faults:
    """Check a pod's selectors as they are once `matchLabelKeys` have added its own labels."""
    rules = entries(spec, "topologySpreadConstraints", ("spec",))
    rules += _pod_terms(spec.get("affinity") or {}, ("spec", "affinity"))
    for path, rule in rules:
        for index, key in enumerate(rule.get("matchLabelKeys") or ()):
            if key in labels and key in part(part(rule, "labelSelector"), "matchLabels"):
                why = "exists in both matchLabelKeys and labelSelector"
                yield invalid_value((*path, "matchLabelKeys", index), key, why)


def _affinity(affinity: Json, path: FieldPath) -> Faults:
    if nodes := affinity.get("nodeAffinity"):
        at = (*path, "nodeAffinity")
        if (selector := nodes.get(REQUIRED)) is not None:
            if not selector.get("nodeSelectorTerms"):
                why = "must have at least one node selector term"
                yield required((*at, REQUIRED, "nodeSelectorTerms"), why)
            for place, term in entries(selector, "nodeSelectorTerms", (*at, REQUIRED)):
                yield from _node_term(term, place, any_value=False)
        for place, each in entries(nodes, PREFERRED, at):
            yield from _weight(each, place)
            term = each.get("preference") or {}
            yield from _node_term(term, (*place, "preference"), any_value=True)
    for field in _ABOUT_PODS:
        for place, each in entries(part(affinity, field), PREFERRED, (*path, field)):
            yield from _weight(each, place)
    for place, term in _pod_terms(affinity, path):
        yield from _pod_term(term, place)


def _pod_terms(affinity: Json, path: FieldPath) -> Iterator[tuple[FieldPath, Json]]:
    for field in _ABOUT_PODS:
        if pods := affinity.get(field):
            yield from entries(pods, REQUIRED, (*path, field))
            for place, each in entries(pods, PREFERRED, (*path, field)):
                yield (*place, "podAffinityTerm"), each["podAffinityTerm"]


def _weight(preferred: Json, path: FieldPath) -> Faults:
    if not preferred["weight"]:
        yield invalid_value((*path, "weight"), 0, "must be in the range 1-100")


def _node_term(term: Json, path: FieldPath, *, any_value: bool) -> Faults:
    for at, expression in entries(term, "matchExpressions", path):
        yield from requirement_faults(expression, at, any_value=any_value)
    for at, expression in entries(term, "matchFields", path):
        key, operator = expression["key"], expression["operator"]
        if operator not in ("In", "NotIn"):
            yield invalid_value((*at, "operator"), operator, "not a valid selector operator")
        elif len(values := expression.get("values") or []) != 1:
            why = (
                "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
            )
            yield required((*at, "values"), why)
        elif key == "metadata.name" and (problem := DNS_SUBDOMAIN.problem(values[0])):
            yield invalid_value((*at, "values", 0), values[0], problem)
        if key != "metadata.name":
            yield invalid_value((*at, "key"), key, "not a valid field selector key")


def _pod_term(term: Json, path: FieldPath) -> Faults:
    for field in ("labelSelector", "namespaceSelector"):
        yield from selector_faults(term.get(field), (*path, field))
    for index, name in enumerate(term.get("namespaces") or ()):
        if problem := DNS_LABEL.problem(name):
            yield invalid_value((*path, "namespaces", index), name, problem)
    yield from _label_keys(term, "matchLabelKeys", path)
    yield from _label_keys(term, "mismatchLabelKeys", path)
    if mismatched := set(term.get("mismatchLabelKeys") or ()):
        for index, key in enumerate(term.get("matchLabelKeys") or ()):
            if key in mismatched:
                why = "exists in both matchLabelKeys and mismatchLabelKeys"
                yield invalid_value((*path, "matchLabelKeys", index), key, why)
    if key := term["topologyKey"]:
        yield from key_faults(key, (*path, "topologyKey"))
    else:
        yield required((*path, "topologyKey"), "can not be empty")


def _label_keys(holder: Json, field: str, path: FieldPath) -> Faults:
    if not (keys := holder.get(field)):
        return
    if holder.get("labelSelector") is None:
        yield forbidden((*path, field), "must not be specified when labelSelector is not set")
    for index, key in enumerate(keys):
        yield from key_faults(key, (*path, field, index))


def _toleration(toleration: Json, path: FieldPath) -> Faults:
    operator, value = toleration.get("operator") or "", toleration.get("value") or ""
    if key := toleration.get("key"):
        yield from key_faults(key, (*path, "key"))
    elif operator != "Exists":
        why = "operator must be Exists when `key` is empty"
        yield invalid_value((*path, "operator"), operator, why)
    effect = toleration.get("effect") or ""
    if toleration.get("tolerationSeconds") is not None and effect != "NoExecute":
        why = "effect must be 'NoExecute' when `tolerationSeconds` is set"
        yield invalid_value((*path, "effect"), effect, why)
    if operator == "Exists" and value:
        why = "value must be empty when `operator` is 'Exists'"
        yield invalid_value((*path, "value"), value, why)
    elif operator in ("", "Equal"):
        yield from value_faults(value, (*path, "value"))


def _spread(spec: Json, path: FieldPath) -> Faults:
    seen = set[tuple[str, str]]()
    for at, constraint in entries(spec, "topologySpreadConstraints", path):
        key, action = constraint["topologyKey"], constraint["whenUnsatisfiable"]
        if not key:
            yield required((*at, "topologyKey"), "can not be empty")
        if (key, action) in seen:
            yield duplicate(at, f"{{{key}, {action}}}")
        seen.add((key, action))
        if (least := constraint.get("minDomains")) and action != "DoNotSchedule":
            why = f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}"
            yield invalid_value((*at, "minDomains"), least, why)
        yield from _label_keys(constraint, "matchLabelKeys", at)
        yield from selector_faults(constraint.get("labelSelector"), (*at, "labelSelector"))
