"""Queries for pods by selector, and the forms of them that the indexes work with."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from moorage.cluster.selector_index import Clause, Tag, clauses_of, tags_of
from moorage.kube.pod import Pod
from moorage.kube.selectors import Labels, PodSelector, Selector

NAMESPACE_NAME = "kubernetes.io/metadata.name"
"""The label that every namespace has, whose value is its name."""

_NAMESPACE = "namespace"
_MOST_EXCLUSIONS = 3  # Each doubles the number of parts.


def pod_tags(labels: Labels, namespace_labels: Labels) -> list[Tag]:
    """Return the tags of a pod: those of its own labels and those of its namespace's."""
    return tags_of(labels) + tags_of(namespace_labels, _NAMESPACE)


def namespace_tag(name: str) -> Tag:
    """Return the tag of all the pods in a namespace."""
    return _NAMESPACE, NAMESPACE_NAME, name


class PodQuery(NamedTuple):
    """Pods that match every selector."""

    selectors: tuple[PodSelector, ...]
    terminating: bool = True
    """Whether pods that are being deleted count too."""

    def selects(self, pod: Pod, namespace_labels: Labels) -> bool:
        """Return whether a pod, whose namespace has these labels, is one of them."""
        for selector in self.selectors:
            if not selector.matches(pod.labels, pod.namespace, namespace_labels):
                return False
        return self.terminating or not pod.terminating

    def clauses(self) -> list[Clause]:
        """Return the clauses that the `pod_tags` of all these pods meet."""
        clauses: list[Clause] = []
        for labels, namespaces, namespace_selector in self.selectors:
            selected = clauses_of(namespace_selector, _NAMESPACE)
            if namespaces and selected:  # A namespace may be either named or selected.
                selected = [[*map(namespace_tag, namespaces), *selected[0]]]
            clauses += selected + clauses_of(labels)
        return clauses


def signed_parts(query: PodQuery) -> list[tuple[int, PodQuery]]:
    """Return queries without `NotIn`, with a sign each, whose counts add up to this query's.

    Every job that keeps to itself has its own `job Exists, job NotIn [own]`, which matches nearly
    all pods. As `job Exists` less `job Exists, job In [own]`, one part is common to all the jobs
    and the other matches few pods. A query with many `NotIn` is its own only part.
    """
    exclusions = sum(
        requirement.operator == "NotIn"
        for each in query.selectors
        for requirement in (*each.labels.requirements, *each.namespace_selector.requirements)
    )
    if not 0 < exclusions <= _MOST_EXCLUSIONS:
        return [(1, query)]
    parts = [(1, query._replace(selectors=()))]
    for selector in query.selectors:
        parts = [
            (sign * factor, so_far._replace(selectors=(*so_far.selectors, part)))
            for (sign, so_far), (factor, part) in product(parts, _pod_selector_parts(selector))
        ]
    return parts


def _pod_selector_parts(selector: PodSelector) -> Iterator[tuple[int, PodSelector]]:
    labels, named, selected = selector
    # A named namespace would be in every part, and so cancel out.
    by_namespace = [(1, selected)] if named else _selector_parts(selected)
    for (sign, part), (factor, namespaces) in product(_selector_parts(labels), by_namespace):
        yield sign * factor, PodSelector(part, named, namespaces)


def _selector_parts(selector: Selector) -> list[tuple[int, Selector]]:
    kept = tuple(each for each in selector.requirements if each.operator != "NotIn")
    parts = [(1, kept)]
    for each in dict.fromkeys(selector.requirements):
        if each.operator == "NotIn":
            parts += [(-sign, (*part, each._replace(operator="In"))) for sign, part in parts]
    return [(sign, Selector(part)) for sign, part in parts]
