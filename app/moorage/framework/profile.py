"""Resolved profiles with their plugins built and ready to run."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from moorage.config.load import Configuration
from moorage.config.points import METHODS
from moorage.config.resolve import DEFAULT_NAME, ResolvedProfile
from moorage.config.versions import IN_TREE, Catalogue
from moorage.documents.faults import InvalidInput, invalid, shown
from moorage.framework.adapters import AS_IF_ABSENT, READERS, Rejection, filter_of, score_of
from moorage.framework.external_data import Feed, off_the_loop
from moorage.framework.hook import FAILS, BadResult, Step, Tally
from moorage.framework.registry import fault_from
from moorage.sdk import Json, Kind, Plugin, Pod

_DECIDING = ("pre_enqueue", "pre_filter", "filter", "pre_score", "score", "annotate")


class Profile:
    def __init__(self, resolved: ResolvedProfile, catalogue: Catalogue, config_hash: str) -> None:
        self.config_hash = config_hash
        self.name, self.resolved, self.settings = resolved.name, resolved, resolved.settings
        running = dict.fromkeys(name for names in resolved.points.values() for name in names)
        self.plugins = {name: _build(catalogue[name], resolved) for name in running}
        self.tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        self.refusals: Counter[str] = Counter()
        self.feeds = {
            name: Feed(self.plugins[name], step) for name, step in self._outside("refresh")
        }
        self.lookups = [(self.plugins[name], step) for name, step in self._outside("lookup")]
        self.pre_enqueue = self._steps("pre_enqueue")
        self.queue_sort = self._steps("queue_sort")
        self.pre_filter = self._steps("pre_filter")
        self.filter = self._steps("filter")
        self.post_filter = self._steps("post_filter")
        self.pre_score = self._steps("pre_score")
        self.score = self._steps("score")
        # The in-tree plugins score without their preFilter, and so are spared it.
        users = {step.plugin for step in self.pre_score + self.score} - IN_TREE
        self.scores_by_state_alone = not users
        self.pre_filter_of_scorers = [
            s for s in self.pre_filter if users and s.plugin not in IN_TREE
        ]
        self.annotate = self._steps("annotate")
        self.reserve = self._steps("reserve")
        self.unreserve = self._steps("unreserve")[::-1]
        self.permit = self._steps("permit")
        self.pre_bind = self._steps("pre_bind")
        self.bind = self._steps("bind")
        self.binds_in_tree = all(step.plugin in IN_TREE for step in self.bind)
        self.post_bind = self._steps("post_bind")
        self.warning = [
            self._step(name, "warning", "warning", plugin.warning)
            for name, plugin in self.plugins.items()
            if type(plugin).warning is not Plugin.warning
        ]

    def _steps(self, method: str) -> list[Step]:
        """A plugin that is listed at a point and has no method for it does nothing there."""
        point, steps = METHODS[method].point, []
        adapt = {"filter": filter_of, "score": score_of}.get(method)
        for name in self.resolved.points[point]:
            plugin = self.plugins[name]
            if call := adapt(plugin) if adapt else getattr(plugin, method, None):
                steps.append(self._step(name, point, method, call))
        return steps

    def _step(self, name: str, point: str, method: str, call: Callable[..., object]) -> Step:
        fallback = AS_IF_ABSENT.get(method) if name in self.settings.optional_plugins else FAILS
        read = READERS.get(method)
        if (feed := self.feeds.get(name)) and method in _DECIDING:
            call = _unless_stale(feed, call, AS_IF_ABSENT.get(method))
        return Step(name, point, call, read, self.tallies[name, point], fallback)

    def _outside(self, method: str) -> Iterator[tuple[str, Step]]:
        """Each step's result comes in a tuple, and is None if an optional plugin failed."""
        for name, plugin in self.plugins.items():
            if call := getattr(plugin, method, None):
                fallback = None if name in self.settings.optional_plugins else FAILS
                tally = self.tallies[name, method]
                yield name, Step(name, method, off_the_loop(call), lambda r: (r,), tally, fallback)

    def count_refusals(self, rejections: list[Rejection]) -> None:
        for rejection in rejections:
            self.refusals[rejection.plugin] += len(rejection.at)


class Profiles:
    """The profiles of one configuration."""

    def __init__(self, configuration: Configuration, catalogue: Catalogue) -> None:
        self.configuration, self.catalogue = configuration, catalogue
        self._by_name = {
            each.name: Profile(each, catalogue, configuration.hash)
            for each in configuration.profiles
        }
        self._first = next(iter(self))
        self.feeds = [feed for profile in self for feed in profile.feeds.values()]
        self.has_lookups = any(profile.lookups for profile in self)
        self.has_shadow = any(profile.settings.mode == "shadow" for profile in self)

    def __iter__(self) -> Iterator[Profile]:
        return iter(self._by_name.values())

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def select(self, name: str | None, pod: Pod | None = None) -> Profile:
        return self.named(name, pod.spec if pod else {})

    def named(self, name: str | None, pod_spec: Json) -> Profile:
        """Return the profile named, else the one that the pod names, else the first."""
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


def _unless_stale(feed: Feed, call: Callable[..., object], absent: object) -> Callable[..., object]:
    def guarded(*arguments: object) -> object:
        if feed.plugin.when_stale == "keep" or not feed.is_stale:
            return call(*arguments)
        if feed.plugin.when_stale == "fail":
            raise BadResult("has no fresh data")
        return absent

    return guarded


def _build(plugin: type[Plugin], resolved: ResolvedProfile) -> Plugin:
    args = resolved.args[plugin.__name__]
    try:
        built = plugin(args)
    except Exception as error:
        what = f"{plugin.__name__} failed to start in profile {resolved.name}"
        raise InvalidInput([fault_from(error, inspect.getfile(plugin), what)]) from None
    built.args = getattr(built, "args", args)
    return built
