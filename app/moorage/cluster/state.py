"""The cluster as Moorage knows it: nodes, pods, holds and other objects."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from typing import Self, TypeVar

from moorage.cluster.columns import Array
from moorage.cluster.forkable import ForkMap
from moorage.cluster.groups import GroupIndex
from moorage.cluster.holds import AssumedObjects, Ending, Hold, Visible
from moorage.cluster.images import Image, ImageIndex
from moorage.cluster.nodeless import NodelessPods
from moorage.cluster.objects import Indexer, Objects
from moorage.cluster.pod_counts import NO_ROW
from moorage.cluster.pod_index import PodIndex, Use
from moorage.cluster.pod_query import PodQuery
from moorage.cluster.table import NodeTable
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.affinity import PodAffinityTerm
from moorage.kube.features import OLDEST, Features
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.selectors import Labels, PodSelector

T = TypeVar("T")


class ClusterView:
    """The state as a plugin may read it. What it returns is shared, so change none of it."""

    is_attached = False
    """Whether it mirrors a live cluster, whose kube-scheduler makes the decisions that count."""

    def __init__(self) -> None:
        self._table = NodeTable()
        self._images = ImageIndex()
        self._pods: ForkMap[str, Pod] = ForkMap()
        self._index = PodIndex()
        self._objects = Objects()

    def node(self, name: str) -> Node | None:
        """Return the node of that name, with its bound and held pods."""
        row = self._table.row_of.get(name)
        return None if row is None else self._table.nodes[row]

    def pod(self, key: str) -> Pod | None:
        """Return the pod `namespace/name`, be it bound, held or pending."""
        return self._pods.get(key)

    def pods_matching(self, selector: PodSelector) -> Iterator[Pod]:
        """Yield the bound and held pods that a selector matches, in no order."""
        return chain.from_iterable(self._index.select(PodQuery((selector,))))

    def pods_using(self, use: Use) -> Iterable[Pod]:
        """Return the bound and held pods that have this port, claim, disk or term."""
        return self._index.using(use)

    def terms_selecting(self, pod: Pod) -> list[PodAffinityTerm]:
        """Return the affinity terms of bound and held pods that this pod matches."""
        return self._index.terms_selecting(pod)

    def namespace_labels(self, name: str) -> Labels:
        """Return a namespace's labels. One that the state lacks has only its name as a label."""
        namespace = self._objects.get(kinds.NAMESPACE, name)
        labels = namespace["metadata"].get("labels") if namespace else None
        return {**(labels or {}), "kubernetes.io/metadata.name": name}

    def get(self, kind: Kind, key: str) -> Json | None:
        """Return an object of a watched kind by `namespace/name`, or by name if it has none."""
        self._table.note_read((kind.resource, key))
        return self._objects.get(kind, key)

    def all(self, kind: Kind) -> Iterable[Json]:
        """Return every object of a watched kind, in no order."""
        self._table.note_read(kind.resource)
        return self._objects.all(kind)

    def find(self, kind: Kind, by: Indexer, value: Hashable) -> Iterable[Json]:
        """Return the objects for which `by(object) == value`, from an index that events update.

        If `by` gives a list, the object is found under each of its items.
        """
        self._table.note_read((kind.resource, by, value))
        return self._objects.find(kind, by, value)

    def derived(self, kind: Kind, build: Callable[..., T], *arguments: Hashable) -> T:
        """Return `build(objects, *arguments)`, kept until an object of that kind changes."""
        self._table.note_read(kind.resource)
        return self._objects.derived(kind, build, arguments)

    def image(self, name: str) -> Image | None:
        """Return where the nodes that hold a container image are among all nodes, and its size."""
        return self._images.find(self._table, name)

    def _count(self, what: PodQuery | Use) -> Array:
        return self._index.count(what, len(self._table.nodes))


class NodesOnly(ClusterView):
    """Some nodes, real or imagined, with no cluster round them: to read more is an error."""

    def __init__(self, nodes: list[Node]) -> None:
        self._table = NodeTable()
        self._table.nodes = nodes
        # A node may be here several times, so nothing can be found by its name.
        del self._table.names, self._table.row_of


class Cluster(ClusterView):
    """The whole state, with the methods that change it. It does no I/O."""

    def __init__(self, objects: Iterable[Parsed] = (), features: Features = OLDEST) -> None:
        super().__init__()
        self._features = features
        self.version = 0
        """Rises with each change that could alter a decision."""
        self.unread_by_plugins: frozenset[str] = frozenset()
        """The resources that are kept only for what-ifs, whose changes leave `version` alone."""
        self.pending: ForkMap[str, Pod] = ForkMap()
        """The pods that have no node."""
        self.nominated: dict[str, Pod] = {}
        self.holds: dict[str, Pod | None] = {}
        """By the key of each held pod, the last one seen of that name: a release puts it back."""
        self.assumed = AssumedObjects()
        self.nodeless = NodelessPods()
        self._groups: dict[object, GroupIndex] = {}
        for each in objects:
            self.put(each)

    def fork(self) -> Self:
        """Return an independent copy. Its cost does not grow with the number of pods."""
        twin = copy.copy(self)
        twin._images, twin._table = self._images.fork(self._table), self._table.fork()
        twin._pods, twin._index = self._pods.fork(), self._index.fork()
        twin._objects, twin.nodeless = self._objects.fork(), self.nodeless.fork()
        twin.nominated, twin.holds = self.nominated.copy(), self.holds.copy()
        twin.assumed, twin.pending = self.assumed.fork(), self.pending.fork()
        twin._groups = {by: index.fork() for by, index in self._groups.items()}
        return twin

    @property
    def table(self) -> NodeTable:
        """The nodes, a row each, and the columns derived from them."""
        return self._table

    @property
    def pods(self) -> ForkMap[str, Pod]:
        """Every pod by `namespace/name`: bound, held or pending."""
        return self._pods

    def groups(self, group_of: Callable[[Pod], str | None]) -> GroupIndex:
        """Return the index of pods by this function, which hears of every change from now on."""
        if group_of not in self._groups:
            self._groups[group_of] = GroupIndex(group_of, self._pods)
        return self._groups[group_of]

    def count_by(self, features: Features) -> None:
        """Count the requests of resizing pods as this version of Kubernetes does, from now on."""
        if features != self._features:
            self._features = features
            for pod in list(self._pods.values()):
                if pod.key not in self.holds and (recounted := pod.counted_by(features)) is not pod:
                    self._set_pod(pod.key, recounted)

    def forget_derived(self) -> None:
        """Drop the columns and indexes that plugins made, as when those plugins are replaced."""
        self._table.forget_columns()
        self.nodeless.forget_sums()
        self._objects.forget_derived()
        self._groups = {}
        self.version += 1

    def forget_columns_of(self, plugin: object) -> None:
        """Drop the columns that one plugin made, as when its outside data changes."""
        self._table.forget_columns_of(plugin)
        self.nodeless.forget_sums()
        self.version += 1

    def put(self, parsed: Parsed) -> None:
        """Add or replace a pod, a node or any other object."""
        if isinstance(parsed, Pod):
            self.put_pod(parsed)
        elif isinstance(parsed, Node):
            self.put_node(parsed)
        else:
            self._store_object(parsed.kind, parsed.key, parsed.manifest)

    def remove(self, kind: Kind, key: str, uid: str = "") -> None:
        """Remove an object of any kind. For a pod, a `uid` spares a newer one of that name."""
        if kind is kinds.POD:
            self.remove_pod(key, uid)
        elif kind is kinds.NODE:
            self.remove_node(key)
        else:
            self._store_object(kind, key, None)

    def keys(self, kind: Kind) -> list[str]:
        """Return the key of each object of a kind."""
        if kind is kinds.POD:
            return list(self._pods)
        if kind is kinds.NODE:
            return list(self._table.row_of)
        return [kind.key(manifest) for manifest in self._objects.all(kind)]

    def put_node(self, node: Node) -> None:
        """Add or replace a node, as parsed. It carries the pods known under its name."""
        old = self.node(node.name)
        if old and old.json == node.json:
            return
        pods = old.pods if old else self.nodeless.pop(node.name)
        if not old:
            self._index.renumber(pods, len(self._table.nodes))
        self._table.put(node.with_pods(pods) if pods else node)
        self.version += 1

    def remove_node(self, name: str) -> None:
        """Remove a node. Its pods stay known, and count again if it returns."""
        if node := self.node(name):
            self.nodeless.add(name, node.pods)
            self._index.renumber(self._table.nodes[-1].pods, self._table.row_of[name])
            self._index.renumber(node.pods, NO_ROW)
            self._table.remove(name)
            self.version += 1

    def put_pod(self, pod: Pod) -> None:
        """Add or replace a pod. A hold lasts until its own pod shows up bound."""
        pod = pod.counted_by(self._features)
        if pod.key in self.holds and (held := self._pods.get(pod.key)):
            if not (pod.node_name and held.is_same(pod)):
                self.holds[pod.key] = pod
                return
            self._end_hold(pod.key, Ending.WATCHED)
        self._set_pod(pod.key, pod)

    def remove_pod(self, key: str, uid: str = "") -> None:
        """Remove a pod and end its hold, unless `uid` is that of another pod of its name."""
        pod = self._pods.get(key)
        if pod and (not uid or pod.uid in (uid, "")):
            if key in self.holds:
                self._end_hold(key)
            self._set_pod(key, None)
        elif (namesake := self.holds.get(key)) and namesake.uid == uid:
            self.holds[key] = None

    def hold(self, hold: Hold) -> None:
        """Count a pod on its node, and show its objects, before its binding is certain."""
        key = hold.pod.key
        self.holds[key] = self._end_hold(key) if key in self.holds else self._pods.get(key)
        if hold.objects:
            self.assume(key, hold.objects)
        self._set_pod(key, hold.pod)

    def is_held(self, hold: Hold) -> bool:
        """Return whether a hold still stands: its pod has been seen neither bound nor gone."""
        return hold.pod.key in self.holds and self._pods.get(hold.pod.key) is hold.pod

    def release(self, hold: Hold) -> None:
        """Undo a hold, if it still stands."""
        if self.is_held(hold):
            self._set_pod(hold.pod.key, self._end_hold(hold.pod.key))

    def settle(self, hold: Hold) -> None:
        """Turn a hold into a bound pod and stored objects, where no watch will report them."""
        if self.is_held(hold):
            self._end_hold(hold.pod.key, Ending.STORED)

    def assume(self, holder: Hashable, objects: Iterable[Resource]) -> None:
        """Show objects in place of the stored ones until their holder calls `forget`."""
        self._show(self.assumed.add(holder, objects, self._objects))

    def forget(self, holder: Hashable) -> None:
        """Undo `assume`. An object stays for as long as it has another holder."""
        if holder in self.assumed:
            self._show(self.assumed.end(holder, Ending.RELEASED))

    def stored(self, kind: Kind, key: str) -> Json | None:
        """Return an object as `get` would if nothing were assumed."""
        return self.assumed.stored(kind, key, self._objects)

    def _end_hold(self, key: str, ending: Ending = Ending.RELEASED) -> Pod | None:
        if key in self.assumed:
            self._show(self.assumed.end(key, ending))
        return self.holds.pop(key)

    def _set_pod(self, key: str, pod: Pod | None) -> None:
        for index in self._groups.values():
            index.note(key, exists=pod is not None)
        old = self._pods.pop(key)
        if old and old.node_name:
            self._leave(old)
        elif old:
            self.pending.pop(key)
        if self.nominated.pop(key, None):
            self.version += 1
        if pod:
            self._pods.put(key, pod)
            if pod.node_name:
                self._arrive(pod)
            else:
                self.pending.put(key, pod)
                if pod.nominated_node_name:
                    self.nominated[key] = pod

    def _arrive(self, pod: Pod) -> None:
        name, row = pod.node_name, self._table.row_of.get(pod.node_name, NO_ROW)
        if row == NO_ROW:
            self.nodeless.add(name, (pod,))
        else:
            self._table.put_pods(row, self._table.nodes[row].with_pods((pod,)))
        self._index.add(pod, row)
        self.version += 1

    def _leave(self, pod: Pod) -> None:
        row = self._table.row_of.get(pod.node_name, NO_ROW)
        if row != NO_ROW:
            self._table.put_pods(row, self._table.nodes[row].without_pod(pod))
        else:
            self.nodeless.remove(pod)
        self._index.remove(pod, row)
        self.version += 1

    def _store_object(self, kind: Kind, key: str, manifest: Json | None) -> None:
        if not self.assumed.store_beneath(kind, key, manifest):
            self._set_object(kind, key, manifest)

    def _show(self, changes: Iterable[Visible]) -> None:
        for change in changes:
            self._set_object(*change)

    def _set_object(self, kind: Kind, key: str, manifest: Json | None) -> None:
        if reads := self._objects.set(kind, key, manifest):
            for read in reads:
                self._table.note_write(read)
            if kind.resource == kinds.NAMESPACE.resource:
                self._index.label_namespace(key, self.namespace_labels(key))
            if kind.resource not in self.unread_by_plugins:
                self.version += 1
