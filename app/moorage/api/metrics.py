"""Prometheus metrics. Every label's values come from the configuration, so they are bounded."""

import logging
import math
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from moorage.api.request_info import RequestInfo
from moorage.config.attachment import VERBS
from moorage.extender.gangs.status import PHASES, phase_of
from moorage.extender.shadow import OUTCOMES
from moorage.framework.profile import Profiles
from moorage.kube.kinds import FOR_WHAT_IFS
from moorage.service.flow_control import STOP_REASONS, FlowControl
from moorage.service.service import Service
from moorage.stores.kubernetes.reflector import NEVER
from moorage.stores.kubernetes.store import Kubernetes

log = logging.getLogger("moorage.api")

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 5, math.inf)


class _Latencies:
    """A histogram's numbers. The library's own takes locks that one event loop has no use for."""

    def __init__(self) -> None:
        self.counts, self.seconds = [0] * len(_BUCKETS), 0.0


class Metrics(Collector):
    """Counts requests, and reads everything else from the service when it is scraped."""

    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._latencies: defaultdict[tuple[str, str, str], _Latencies] = defaultdict(_Latencies)

    @contextmanager
    def counted(self, verb: str, profiles: Profiles, asked: str | None) -> Iterator[RequestInfo]:
        """Time the block as one request, by its verb, profile and outcome."""
        info = RequestInfo(verb, profiles, asked)
        self._service.last_called[verb] = time.time()
        try:
            yield info
        except Exception as error:
            info.failed(error)
            raise
        finally:
            took, profile = time.perf_counter() - info.began, info.profile
            latencies = self._latencies[verb, name := profile.name if profile else "", info.outcome]
            latencies.counts[bisect_left(_BUCKETS, took)] += 1
            latencies.seconds += took
            log.debug("%s in profile %r: %s", verb, name, info.outcome)

    def text(self) -> bytes:
        """Return the body of `/metrics`."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yield every metric family, for the Prometheus registry."""
        yield self._requests()
        yield from _questions(self._service.flow_control)
        yield from self._state()
        yield from self._plugins()
        if isinstance(store := self._service.informer, Kubernetes):
            yield from _watches(store)

    def _requests(self) -> Metric:
        family = HistogramMetricFamily(
            "moorage_request_duration_seconds",
            "Time to answer, by outcome: ok, refused, invalid, stopped or error.",
            labels=("verb", "profile", "outcome"),
        )
        for labels, each in self._latencies.items():
            buckets = zip(map(floatToGoString, _BUCKETS), accumulate(each.counts), strict=True)
            family.add_metric(labels, list(buckets), each.seconds)
        return family

    def _state(self) -> Iterator[Metric]:
        service, cluster = self._service, self._service.cluster
        waker, health = service.waker, service.health()
        parked, wakes = (0, 0) if waker is None else (len(waker), waker.wakes)
        reserved = len(service.gangs.reservation.holds)
        for name, text, value in (
            ("ready", "1 if the state is fit to decide on.", not health.unready),
            ("nodes", "Nodes in the state.", len(cluster.table.nodes)),
            ("pods", "Pods in the state: bound, held or pending.", len(cluster.pods)),
            ("holds", "Pods held until their binding is seen.", len(cluster.holds) - reserved),
            ("parked_pods", "Refused pods that wait to be woken.", parked),
            ("config_valid", "0 if the last reload failed.", not service.reload_error),
        ):
            yield GaugeMetricFamily(f"moorage_{name}", text, float(value))
        yield CounterMetricFamily("moorage_wakes", "Refused pods woken.", wakes)
        if (store := service.store) and (writer := service.writer):
            for name, text, count in (
                (
                    "waiting_commits",
                    "Commits that wait for room, on any replica.",
                    len(writer.line),
                ),
                ("watches", "Open watches.", store.events.watch_count),
            ):
                yield GaugeMetricFamily(f"moorage_{name}", text, count)
            expired = CounterMetricFamily(
                "moorage_leases_expired", "Leases ended.", labels=["resource"]
            )
            for resource, count in writer.expiry.expired.items():
                expired.add_metric([resource], count)
            yield expired
        reloads = CounterMetricFamily("moorage_reloads", "Reloads tried.", labels=["outcome"])
        for outcome in ("ok", "error"):
            reloads.add_metric([outcome], service.reloads[outcome])
        called = GaugeMetricFamily(
            "moorage_last_called_timestamp_seconds",
            "When it was last called, or 0.",
            labels=["verb"],
        )
        for verb in VERBS:
            called.add_metric([verb], service.last_called.get(verb, 0))
        shadow = CounterMetricFamily(
            "moorage_shadow_outcomes", "Against the real outcome.", labels=["profile", "outcome"]
        )
        for profile in service.profiles.shadowed:
            for outcome in OUTCOMES:
                labels = profile.name, outcome
                shadow.add_metric(labels, service.extender.shadow.outcomes[labels])
        gangs = GaugeMetricFamily("moorage_gangs", "Gangs in each phase.", labels=["phase"])
        phases = Counter(map(phase_of, service.gangs.gangs.values()))
        for phase in PHASES:
            gangs.add_metric([phase], phases[phase])
        yield from (reloads, called, shadow, gangs)

    def _plugins(self) -> Iterator[Metric]:
        families = {
            field: CounterMetricFamily(
                f"moorage_plugin_{field}", text, labels=["profile", "plugin", "point"]
            )
            for field, text in {
                "calls": "Calls of a plugin's methods.",
                "seconds": "Time in them.",
                "slow_calls": "Calls that held the event loop for over 100 ms.",
                "failures": "Calls that failed, those of optional plugins too.",
            }.items()
        }
        refusals = CounterMetricFamily(
            "moorage_plugin_refusals", "Nodes refused.", labels=["profile", "plugin"]
        )
        for profile in self._service.profiles:
            for (plugin, point), stats in profile.stats.items():
                for field, family in families.items():
                    family.add_metric([profile.name, plugin, point], getattr(stats, field))
            for plugin in profile.plugins:
                refusals.add_metric([profile.name, plugin], profile.refusals[plugin])
        yield from (*families.values(), refusals)


def _questions(flow: FlowControl) -> Iterator[Metric]:
    running = GaugeMetricFamily(
        "moorage_questions", "All that are open, and the long and queued ones.", labels=["state"]
    )
    stopped = CounterMetricFamily(
        "moorage_questions_stopped", "Questions that got no answer.", labels=["reason"]
    )
    running.add_metric(["open"], flow.open)
    running.add_metric(["long"], flow.seats.borrowed_tokens)
    running.add_metric(["queued"], flow.queued)
    for reason in STOP_REASONS.values():
        stopped.add_metric([reason], flow.stopped[reason])
    yield from (running, stopped)


def _watches(store: Kubernetes) -> Iterator[Metric]:
    by_kind = ["resource"]
    age = GaugeMetricFamily(
        "moorage_state_age_seconds", "Since last known current.", labels=by_kind
    )
    lists = CounterMetricFamily("moorage_lists", "Full lists taken.", labels=by_kind)
    skipped = CounterMetricFamily("moorage_skipped_objects", "Malformed objects.", labels=by_kind)
    for each in store.reflectors:
        labels = [each.kind.resource]
        if each.heard_at != NEVER:
            age.add_metric(labels, time.monotonic() - each.heard_at)
        lists.add_metric(labels, each.lists)
        skipped.add_metric(labels, each.skipped)
    lacking = GaugeMetricFamily(
        "moorage_state_lacking", "1 if what-ifs go without current objects.", labels=by_kind
    )
    reasons = store.lacking()
    for kind in FOR_WHAT_IFS:
        lacking.add_metric([kind.resource], kind in reasons)
    yield from (age, lists, skipped, lacking)
