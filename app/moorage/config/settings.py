"""Moorage's own settings for a profile: the `pluginConfig` entry named `Moorage`."""

from typing import Literal

from pydantic import Field

from moorage.kube.operator_schema import WorkloadKinds
from moorage.sdk import PluginArgs

SETTINGS = "Moorage"


class Settings(PluginArgs):
    """A profile's mode, score range and optional plugins, and the users' own workload kinds."""

    max_score: int = Field(default=10, ge=1, le=1_000_000)
    """What prioritize gives the best nodes."""
    optional_plugins: tuple[str, ...] = ()
    """Those whose failure is skipped and counted. Any other plugin's fails the request."""
    mode: Literal["advise", "decide", "shadow"] = "advise"
    workload_kinds: WorkloadKinds | None = None
    """Operators' kinds that what-ifs expand, beside or instead of the built-in ones."""
