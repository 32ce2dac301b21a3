"""The arguments of DynamicResources."""

from pydantic import ValidationInfo, field_validator

from moorage.sdk import PluginArgs
from moorage.sdk.kube import Duration, Features, seconds


class DynamicResourcesArgs(PluginArgs):
    """How long kube-scheduler searches one node for devices, and waits for them to be ready."""

    filter_timeout: Duration = "10s"
    binding_timeout: Duration | None = None

    @field_validator("filter_timeout")
    @classmethod
    def _not_negative(cls, duration: str) -> str:
        if seconds(duration) < 0:
            raise ValueError(f'must not be negative, as "{duration}" is')
        return duration

    @field_validator("binding_timeout")
    @classmethod
    def _allowed(cls, duration: str | None, info: ValidationInfo) -> str | None:
        features: Features = info.context or Features()
        if duration is not None and not features.dra_binding_conditions:
            raise ValueError(f"Kubernetes {features.version} does not take this; remove it")
        if duration is not None and seconds(duration) < 1:
            raise ValueError(f'must be at least 1s, not "{duration}"')
        return duration
