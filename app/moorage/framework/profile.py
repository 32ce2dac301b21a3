"""Resolved profiles with their plugins built and ready to run."""

import copy
import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

from moorage.config.load import Configuration
from moorage.config.points import METHODS
from moorage.config.resolve import DEFAULT_NAME, ResolvedProfile
from moorage.config.versions import Catalogue
from moorage.documents.faults import InvalidInput, invalid, shown
from moorage.framework.adapters import (
    AS_IF_ABSENT,
    READERS,
    Rejection,
    assumed_objects_of,
    filter_of,
    score_of,
)
from moorage.framework.external_data import Fetched, Lookup, Refresher, off_the_loop
from moorage.framework.grouping import Grouping
from moorage.framework.hook import FAILS, BadResult, Hook, HookStats
from moorage.framework.registry import fault_from
from moorage.kube.kinds import kept_whole, with_built_in
from moorage.kube.manifests import Resource
from moorage.kube.operators import Operators
from moorage.sdk import (
    Binding,
    CycleState,
    GroupPlugin,
    Ints,
    Json,
    Kind,
    Mask,
    Node,
    Nodes,
    Nomination,
    Only,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
    Trial,
)

BindingHook: TypeAlias = Hook[[CycleState, Pod, Node], Refusal | None]
"""The shape of reserve, permit and preBind, and of unreserve and postBind, which cannot refuse."""

_DECIDING = (
    *("pre_enqueue", "pre_filter", "filter", "pre_score", "score"),
    *("annotate", "assumed_objects"),
)
_ADAPTERS: dict[str, Callable[[Plugin], Any]] = {
    "filter": filter_of,
    "score": score_of,
    "assumed_objects": assumed_objects_of,
}


class InUse:
    """Counts the `with` blocks that are using some plugins, which must stay open meanwhile."""

    def __init__(self) -> None:
        self.count = 0

    def __enter__(self) -> None:
        self.count += 1

    def __exit__(self, *_: object) -> None:
        self.count -= 1


class Profile:
    """One scheduler profile: its plugins, and their hooks in order at each extension point."""

    pre_enqueue: list[Hook[[Pod], Refusal | None]]
    queue_sort: list[Hook[[Pod], Any]]
    pre_filter: list[Hook[[CycleState, Pod, Nodes], Skip | Only | Refusal | None]]
    filter: list[Hook[[CycleState, Pod, Nodes, Mask], Sequence[Rejection]]]
    post_filter: list[Hook[[CycleState, Pod, Trial], Nomination | None]]
    pre_score: list[Hook[[CycleState, Pod, Nodes], Skip | None]]
    score: list[Hook[[CycleState, Pod, Nodes], Ints | None]]
    annotate: list[Hook[[CycleState, Pod, Node], Mapping[str, str] | None]]
    assumed_objects: list[Hook[[CycleState, Pod, Node], list[Resource] | None]]
    reserve: list[BindingHook]
    unreserve: list[BindingHook]
    permit: list[BindingHook]
    pre_bind: list[BindingHook]
    bind: list[Hook[[CycleState, Pod, Binding], Skip | Refusal | None]]
    post_bind: list[BindingHook]
    warning: list[Hook[[CycleState, Pod], str | None]]
    replica_scope: list[Hook[[Pod], ReplicaScope | None]]
    refusal_detail: dict[str, Hook[..., Any]]
    """By plugin. `framework.detail` says what each takes."""

    def __init__(
        self, resolved: ResolvedProfile, catalogue: Catalogue, config_hash: str, in_use: InUse
    ) -> None:
        self.config_hash, self.in_use = config_hash, in_use
        self.name, self.resolved, self.settings = resolved.name, resolved, resolved.settings
        running = dict.fromkeys(name for names in resolved.points.values() for name in names)
        self.plugins = {name: _build(catalogue[name], resolved) for name in running}
        self.stats: defaultdict[tuple[str, str], HookStats] = defaultdict(HookStats)
        self.refusals: Counter[str] = Counter()
        self.refreshers = {
            name: Refresher(self.plugins[name], hook) for name, hook in self._fetching("refresh")
        }
        self.lookups: list[Lookup] = [
            (self.plugins[name], hook) for name, hook in self._fetching("lookup")
        ]
        self.pre_enqueue = self._hooks("pre_enqueue")
        self.queue_sort = self._hooks("queue_sort")
        self.pre_filter = self._hooks("pre_filter")
        self.filter = self._hooks("filter")
        self.post_filter = self._hooks("post_filter")
        self.pre_score = self._hooks("pre_score")
        self.score = self._hooks("score")
        self.annotate = self._hooks("annotate")
        self.assumed_objects = self._hooks("assumed_objects")
        self.reserve = self._hooks("reserve")
        self.unreserve = self._hooks("unreserve")[::-1]
        self.permit = self._hooks("permit")
        self.pre_bind = self._hooks("pre_bind")
        self.bind = self._hooks("bind")
        self.post_bind = self._hooks("post_bind")
        self.warning = [
            self._hook(name, "warning", "warning", plugin.warning)
            for name, plugin in self.plugins.items()
            if type(plugin).warning is not Plugin.warning
        ]
        self.replica_scope = list(self._scoping())
        self.refusal_detail = dict(self._detailing())
        self.grouping = self._grouping()
        """What its group plugin says of gangs, if it has one."""

    def with_hooks(self, **hooks: list[Hook[..., Any]]) -> "Profile":
        """Return a profile that has other hooks at some extension points."""
        twin = copy.copy(self)
        vars(twin).update(hooks)
        return twin

    def count_refusals(self, rejections: Iterable[Rejection]) -> None:
        """Add one decision's refused nodes to the metrics."""
        for rejection in rejections:
            self.refusals[rejection.plugin] += len(rejection.at)

    def _hooks(self, method: str) -> list[Hook[..., Any]]:
        """A plugin that is listed at a point and has no method for it does nothing there."""
        point, adapt, hooks = METHODS[method].point, _ADAPTERS.get(method), []
        for name in self.resolved.points[point]:
            plugin = self.plugins[name]
            if call := adapt(plugin) if adapt else getattr(plugin, method, None):
                hooks.append(self._hook(name, point, method, call))
        return hooks

    def _hook(self, name: str, point: str, method: str, call: Callable[..., Any]) -> Hook[..., Any]:
        fallback = AS_IF_ABSENT.get(method) if name in self.settings.optional_plugins else FAILS
        if (refresher := self.refreshers.get(name)) and method in _DECIDING:
            call = _unless_stale(refresher, call, AS_IF_ABSENT.get(method))
        return Hook(name, point, call, READERS.get(method), self.stats[name, point], fallback)

    def _grouping(self) -> Grouping | None:
        for name in self.resolved.points["permit"]:
            if isinstance(plugin := self.plugins[name], GroupPlugin):
                return Grouping(plugin, partial(self._hook, name, "permit"))
        return None

    def _scoping(self) -> Iterator[Hook[..., Any]]:
        """A scope is not inherited, since a subclass may read more than its base does.

        Nor does it count for a plugin that may drop out at any time, or that has outside data.
        """
        point = "replica_scope"
        unsteady = {*self.settings.optional_plugins, *self.refreshers}
        unsteady.update(hook.plugin for _, hook in self.lookups)
        for name, plugin in self.plugins.items():
            if point in vars(type(plugin)) and name not in unsteady:
                yield self._hook(name, point, point, getattr(plugin, point))

    def _detailing(self) -> Iterator[tuple[str, Hook[..., Any]]]:
        """Every plugin is optional here, since a detail must never cost an answer."""
        point = "refusal_detail"
        for name, plugin in self.plugins.items():
            if callable(method := getattr(plugin, point, None)):
                yield name, Hook(name, point, _worded(method), None, self.stats[name, point], None)

    def _fetching(self, method: str) -> Iterator[tuple[str, Hook[..., Fetched]]]:
        for name, plugin in self.plugins.items():
            if call := getattr(plugin, method, None):
                fallback = None if name in self.settings.optional_plugins else FAILS
                stats = self.stats[name, method]
                yield name, Hook(name, method, off_the_loop(call), lambda r: (r,), stats, fallback)


class Profiles:
    """The profiles of one configuration."""

    def __init__(self, configuration: Configuration, catalogue: Catalogue) -> None:
        self.configuration, self.catalogue = configuration, catalogue
        self.features, self.in_use = configuration.features, InUse()
        self._by_name = {
            each.name: Profile(each, catalogue, configuration.hash, self.in_use)
            for each in configuration.profiles
        }
        self._first = next(iter(self))
        self.refreshers = [each for profile in self for each in profile.refreshers.values()]
        self.has_lookups = any(profile.lookups for profile in self)
        self.shadowed = [profile for profile in self if profile.settings.mode == "shadow"]
        self.with_gangs = [each for each in self if each.grouping and each not in self.shadowed]
        """The profiles whose verbs keep gangs together."""

    def __iter__(self) -> Iterator[Profile]:
        return iter(self._by_name.values())

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def select(self, name: str | None, pod: Pod | None = None) -> Profile:
        """Return the profile named, else the one that the pod names, else the first."""
        return self.named(name, pod.spec if pod else {})

    def named(self, name: str | None, pod_spec: Json) -> Profile:
        """Like `select`, for a pod's spec that has not been validated."""
        if name is None:
            return self._by_name.get(pod_spec.get("schedulerName") or DEFAULT_NAME, self._first)
        if name not in self._by_name:
            known = ", ".join(self._by_name)
            raise invalid(f"there is no profile {shown(name)}; choose from {known}", "profile")
        return self._by_name[name]

    @cached_property
    def watches(self) -> list[Kind]:
        """The kinds that the enabled plugins read, beyond pods and nodes."""
        plugins = [plugin for profile in self for plugin in profile.plugins.values()]
        return list(dict.fromkeys(kind for plugin in plugins for kind in plugin.watches))

    @cached_property
    def stored_kinds(self) -> list[Kind]:
        """Every kind that a request or a seed may bring, read whole so that it can be stored."""
        return kept_whole(with_built_in(self.watches))

    @cached_property
    def operators(self) -> Operators:
        """The operators' kinds that can be expanded: the built-in ones, and every profile's."""
        return Operators(kind for each in self for kind in each.settings.workload_kinds or ())


def _unless_stale(
    refresher: Refresher, call: Callable[..., object], absent: object
) -> Callable[..., object]:
    def guarded(*arguments: object) -> object:
        if refresher.plugin.when_stale == "keep" or not refresher.is_stale:
            return call(*arguments)
        if refresher.plugin.when_stale == "fail":
            raise BadResult("has no fresh data")
        return absent

    return guarded


def _worded(method: Callable[..., object]) -> Callable[..., object]:
    """A `Detail` calls back into its plugin, so it is put into words under the same guard."""

    def guarded(
        word: Callable[[object, Nodes], object],
        state: CycleState,
        pod: Pod,
        nodes: Nodes,
        reason: str,
    ) -> object:
        result = method(state, pod, nodes, reason)
        return None if result is None else word(result, nodes)

    return guarded


def _build(plugin: type[Plugin], resolved: ResolvedProfile) -> Plugin:
    args = resolved.args[plugin.__name__]
    try:
        built = plugin.__new__(plugin, args)  # type: ignore[call-arg]
        if plugin.features is Plugin.features:  # A plugin may have its own use for the name.
            built.features = resolved.features
        plugin.__init__(built, args)
    except Exception as error:
        what = f"{plugin.__name__} failed to start in profile {resolved.name}"
        raise InvalidInput([fault_from(error, inspect.getfile(plugin), what)]) from None
    built.args = getattr(built, "args", args)
    return built
