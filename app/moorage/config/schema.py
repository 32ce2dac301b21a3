"""The fields of a KubeSchedulerConfiguration. Each has a default, so a bad one can be left out."""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from moorage.kube.duration import Duration
from moorage.kube.schema import Count, Int32, Positive

Percentage: TypeAlias = Annotated[int, Field(ge=0, le=100)]
Int64: TypeAlias = Annotated[int, Field(ge=-(2**63), lt=2**63)]


class Section(BaseModel):
    """The base of every part of a file: camelCase, strict types and no unknown fields."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)


class PluginEntry(Section):
    """A plugin in an `enabled` or `disabled` list."""

    name: str = ""
    weight: Int32 = 0


class PluginSet(Section):
    """The plugins to enable and the defaults to disable, at one point or in multiPoint."""

    enabled: list[PluginEntry] = []
    disabled: list[PluginEntry] = []


class Plugins(Section):
    """A profile's `plugins`: a set for multiPoint and for each extension point."""

    multi_point: PluginSet = PluginSet()
    pre_enqueue: PluginSet = PluginSet()
    queue_sort: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()
    pre_score: PluginSet = PluginSet()
    score: PluginSet = PluginSet()
    reserve: PluginSet = PluginSet()
    permit: PluginSet = PluginSet()
    pre_bind: PluginSet = PluginSet()
    bind: PluginSet = PluginSet()
    post_bind: PluginSet = PluginSet()
    placement_generate: PluginSet = PluginSet()
    placement_score: PluginSet = PluginSet()
    pod_group_post_filter: PluginSet = PluginSet()

    def by_section(self) -> dict[str, PluginSet]:
        """Return the sets by their names in the file."""
        return {to_camel(name): section for name, section in self}

    def is_written(self, section: str) -> bool:
        """Return whether the file has a set of this name, even an empty one."""
        return section in map(to_camel, self.model_fields_set)


class PluginConfig(Section):
    """An entry of `pluginConfig`: a plugin's name and its args, not yet decoded."""

    name: str = ""
    args: Any = None


class Profile(Section):
    """An entry of `profiles`, as written."""

    scheduler_name: str | None = None
    percentage_of_nodes_to_score: Percentage | None = None
    plugins: Plugins = Plugins()
    plugin_config: list[PluginConfig] = []


class ManagedResource(Section):
    """An extended resource whose pods are sent to an extender."""

    name: str = ""
    ignored_by_scheduler: bool = False


class TLSConfig(Section):
    """How kube-scheduler verifies an extender, and identifies itself to it."""

    insecure: bool = False
    server_name: str = ""
    cert_file: str = ""
    key_file: str = ""
    ca_file: str = ""
    cert_data: str = ""
    key_data: str = ""
    ca_data: str = ""


class Extender(Section):
    """An entry of `extenders`: a service that kube-scheduler calls over HTTP."""

    url_prefix: str = ""
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    weight: Int64 = 0
    enable_https: bool = Field(False, alias="enableHTTPS")
    tls_config: TLSConfig = TLSConfig()
    http_timeout: Duration = "5s"
    node_cache_capable: bool = False
    ignorable: bool = False
    managed_resources: list[ManagedResource] = []


class ClientConnection(Section):
    """How kube-scheduler reaches the API server."""

    kubeconfig: str = ""
    content_type: str = ""
    accept_content_types: str = ""
    qps: float = 50
    burst: Count = 100


class LeaderElection(Section):
    """How kube-scheduler's replicas choose the one that schedules."""

    leader_elect: bool = True
    lease_duration: Duration = "15s"
    renew_deadline: Duration = "10s"
    retry_period: Duration = "2s"
    resource_lock: str = ""
    resource_name: str = ""
    resource_namespace: str = ""


class Document(Section):
    """A whole KubeSchedulerConfiguration, with the fields of v1."""

    api_version: str = ""
    kind: str = ""
    parallelism: Positive = 16
    percentage_of_nodes_to_score: Percentage = 0
    pod_initial_backoff_seconds: Annotated[Int64, Field(gt=0)] = 1
    pod_max_backoff_seconds: Int64 = 10
    client_connection: ClientConnection = ClientConnection()
    leader_election: LeaderElection = LeaderElection()
    enable_profiling: bool = True
    enable_contention_profiling: bool = True
    delay_cache_until_active: bool = False
    profiles: list[Profile] = []
    extenders: list[Extender] = []
