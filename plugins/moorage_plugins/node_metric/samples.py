"""A rule's number for each node, and when it was taken."""

import asyncio
import math
import ssl
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx

from moorage.sdk import Node
from moorage_plugins.node_metric.args import Prometheus, Rule

_QUERY_SECONDS = 5


class Sample(NamedTuple):
    """One reading for one node. Its value is NaN if there is none."""

    value: float = math.nan
    time: float = math.inf
    """Seconds since 1970. A value that does not say never goes stale."""


def written_on(node: Node, rule: Rule) -> Sample:
    """Read `0.4`, or `0.4,2026-01-01T12:00:00Z` with the time of the sample."""
    text = (
        node.labels.get(rule.label) if rule.label else node.annotations.get(rule.annotation or "")
    )
    number, _, stamp = (text or "").partition(",")
    try:
        if not stamp:
            return Sample(float(number))
        taken = datetime.fromisoformat(stamp.strip())
        return Sample(float(number), taken.replace(tzinfo=taken.tzinfo or UTC).timestamp())
    except ValueError:
        return Sample()


async def query(source: Prometheus, *, prefer_low: bool) -> dict[str, Sample]:
    """Return the samples by node name; of several series for one node, the worst."""
    began = time.time()
    # Loading certificates and reading thousands of series would hold up the event loop.
    series = await asyncio.to_thread(_fetch, source)
    samples: dict[str, Sample] = {}
    for name, value in sorted(series, key=lambda each: each[1], reverse=not prefer_low):
        samples[name] = Sample(value, began)
    return samples


def _fetch(source: Prometheus) -> list[tuple[str, float]]:
    token = Path(source.bearer_token_file).read_text().strip() if source.bearer_token_file else ""
    secure = source.url.startswith("https")
    reply = httpx.post(
        f"{source.url.rstrip('/')}/api/v1/query",
        data={"query": source.query},
        headers={"Authorization": f"Bearer {token}"} if token else {},
        verify=ssl.create_default_context(cafile=source.ca_file) if secure else False,
        timeout=_QUERY_SECONDS,
        trust_env=secure,  # A plain address is inside the cluster, where no proxy applies.
    )
    if not reply.is_success:
        raise ValueError(f"Prometheus answered {reply.status_code}: {reply.text[:300]}")
    data = reply.json()["data"]
    if data["resultType"] != "vector":
        raise ValueError(f"the query gives a {data['resultType']}, not one series for each node")
    named = [each for each in data["result"] if source.node_label in each["metric"]]
    if data["result"] and not named:
        raise ValueError(f'no series has the label "{source.node_label}"; set nodeLabel')
    # An `instance` label carries a port.
    pairs = (
        (s["metric"][source.node_label].partition(":")[0], float(s["value"][1])) for s in named
    )
    return [(name, value) for name, value in pairs if math.isfinite(value)]
