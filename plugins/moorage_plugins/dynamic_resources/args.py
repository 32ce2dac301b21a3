"""The arguments of DynamicResources."""

from pydantic import Field, ValidationInfo, field_validator

from moorage.sdk import PluginArgs
from moorage.sdk.kube import Duration, Features, seconds


class DynamicResourcesArgs(PluginArgs):
    """How long kube-scheduler searches one node for devices, and waits for them to be ready."""

    filter_timeout: Duration = "10s"
    binding_timeout: Duration | None = Field(None, validate_default=True)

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
        if duration is None:
            return "10m" if features.dra_binding_conditions else None
        if not features.dra_binding_conditions:
            gate = "the DRADeviceBindingConditions feature gate"
            raise ValueError(
                f"needs {gate}, which is off in Kubernetes {features.version}; remove it"
            )
        if seconds(duration) < 1:
            raise ValueError(f'must be at least 1s, not "{duration}"')
        return duration
