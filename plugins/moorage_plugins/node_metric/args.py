"""NodeMetric's `pluginConfig`: its rules, and where each gets its numbers."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from moorage.sdk import PluginArgs
from moorage.sdk.kube import Duration, seconds


def _positive(duration: str) -> str:
    if seconds(duration) <= 0:
        raise ValueError(f'must be positive, not "{duration}"')
    return duration


Period = Annotated[Duration, AfterValidator(_positive)]
Policy = Literal["worst", "neutral", "refuse"]


class Prometheus(PluginArgs):
    """A Prometheus query that gives a series for each node."""

    url: str = Field(pattern=r"^https?://")
    query: str = Field(min_length=1)
    node_label: str = "node"
    bearer_token_file: str | None = None
    ca_file: str | None = None


class Rule(PluginArgs):
    """A number for each node: where it comes from, its limits, and how it counts in the score."""

    name: str = Field(min_length=1)
    prometheus: Prometheus | None = None
    label: str | None = None
    annotation: str | None = None
    min: float | None = None
    max: float | None = None
    prefer: Literal["low", "high"] = "low"
    weight: int = Field(default=1, ge=0, le=100)
    if_missing: Policy = "worst"
    if_stale: Policy | Literal["keep"] | None = None
    stale_after: Period = "2m"
    per_pod: float | None = None
    per_cpu_share: float | None = None
    settle: Duration = "1m"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if [self.prometheus, self.label, self.annotation].count(None) != 2:
            raise ValueError("needs exactly one of prometheus, label and annotation")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min is above max, which is {self.max:g}")
        # No default suits both load, which pods raise, and price, which they do not.
        if self.prometheus and self.per_pod is None and self.per_cpu_share is None:
            raise ValueError(
                "needs perPod or perCpuShare, for what a new pod adds; write `perPod: 0` if nothing"
            )
        return self


class NodeMetricArgs(PluginArgs):
    """The `pluginConfig` of NodeMetric."""

    rules: list[Rule] = Field(min_length=1)
    interval: Period = "15s"
