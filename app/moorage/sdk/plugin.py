"""The base of every plugin, and the values that its methods take and return."""

import enum
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Final, Literal, NamedTuple, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from moorage.cluster.columns import Ints, Mask
from moorage.cluster.state import ClusterView
from moorage.kube.features import Features
from moorage.kube.kinds import Kind
from moorage.kube.node import Node
from moorage.kube.pod import Pod

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

MAX_SCORE: Final = 100


class Skip(enum.Enum):
    """The type of `SKIP`."""

    SKIP = enum.auto()


SKIP: Final = Skip.SKIP
"""From `pre_filter` or `pre_score`: this plugin has nothing to say. From `bind`: try the next."""


class Refusal(NamedTuple):
    """Why a pod cannot go to some nodes.

    Keep `reason` free of node names, amounts and times: kube-scheduler retries at once whenever
    the text changes.
    """

    reason: str
    where: Mask | None = None
    """One flag per node; None means all of them, or in `filter_node` that one."""
    resolvable: bool = True
    """Whether evicting pods could help."""


class Detail(NamedTuple):
    """From `refusal_detail`: what lies behind one reason, where that differs from node to node."""

    values: Ints
    """One integer per node, such as an amount or the `codes` of a label."""
    text: Callable[[int], str]
    """Puts a value into words. It is called at most once for each distinct value."""
    ranked: bool = False
    """Whether a higher value is a nearer miss. A summary then speaks only of the nearest."""


class Only(NamedTuple):
    """The nodes that `pre_filter` narrows a pod to: no others need be considered."""

    names: frozenset[str]


class ReplicaScope(enum.Enum):
    """From `replica_scope`: what a plugin's answers for the replicas of a pod depend on.

    In no scope may they depend on the pod's name, on the time, or on data from outside.
    """

    NODES = enum.auto()
    """The nodes without their pods, and the pod without its labels and claims."""
    REQUESTS = enum.auto()
    """Also how many pods the node in question has, and what they request in all."""
    CLUSTER = enum.auto()
    """Anything in the state, and the pod's labels and claims."""


class CycleState(dict[Hashable, Any]):
    """Scratch space that lasts for one attempt at one pod, shared by its plugins."""

    __slots__ = ("candidates", "cluster", "looked_up")

    def __init__(self, cluster: ClusterView, pod: Pod) -> None:
        self.cluster = cluster
        self.looked_up = pod.looked_up
        """By plugin, what its `lookup` returned for this pod."""
        self.candidates: Mask | None = None
        """In `filter`, the nodes that no earlier filter has refused."""

    def once(self, work: Callable[..., T], *arguments: Any) -> T:
        """Return `work(*arguments)`, calling `work` only the first time in this cycle.

        A plugin that gets its state this way works whether or not its pre step is enabled.
        """
        if work not in self:
            self[work] = work(*arguments)
        result: T = self[work]
        return result


@dataclass(frozen=True, slots=True)
class Binding:
    """The assignment of a pod to a node, which `bind` is asked to make."""

    node: str
    annotations: Mapping[str, str]
    create: Callable[[], Awaitable[None]]
    """Makes it where the state comes from: in Kubernetes, or in Moorage's own store."""


class Nomination(NamedTuple):
    """A node where the pod would fit once the victims are gone."""

    node: str
    victims: tuple[Pod, ...]
    budget_violations: int = 0


class Trial(Protocol):
    """The preemptions that `post_filter` may try. It works on a fork, so none of them is real."""

    @property
    def nodes(self) -> Sequence[Node]:
        """The nodes whose refusal was resolvable, by name."""

    async def make_room(self, node: Node) -> Nomination | None:
        """Find the lower-priority pods whose eviction would let the pod pass there."""


def node_only(method: Method) -> Method:
    """Mark a `filter_node` or `score_node` whose result depends on the node and its pods alone.

    It then runs once for each node, candidate or not, and again only when that node changes.
    Its `pod` is None, so that a mistake is an error and not a stale answer.
    """
    method.is_node_only = True  # type: ignore[attr-defined]
    return method


class PluginArgs(BaseModel):
    """A plugin's `pluginConfig`: snake_case in Python, camelCase in the file."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Plugin:
    """The base of every plugin.

    A plugin's name is its class name, and its extension points are the methods that it defines.
    One instance serves one profile. docs/plugins.md says when each method runs.
    """

    Args: ClassVar[type[PluginArgs]] = PluginArgs
    watches: Sequence[Kind] = ()
    """The kinds that it reads from `state.cluster`, beyond pods and nodes."""
    features: Features = Features()
    """The behaviour of the Kubernetes version in use. It is set before `__init__` runs."""

    # For a plugin with a `refresh` method. In seconds.
    refresh_every: float = 30
    stale_after: float = 120
    when_stale: Literal["fail", "skip", "keep"] = "fail"

    def __init__(self, args: Any) -> None:
        self.args = args

    async def __aenter__(self) -> Self:
        """Open what the plugin owns, such as a client. It runs before the first `refresh`."""
        return self

    async def __aexit__(self, *error: object) -> None:
        """Close it again, after the plugin's last request and hold."""

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        """Say what the person asking should know about this plugin's answer for a pod."""
        return None
