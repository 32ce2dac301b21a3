"""The three parts that a store plays: filling the state, taking bindings, and keeping objects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from moorage.cluster.holds import Hold
from moorage.errors import NotReady
from moorage.kube.manifests import Parsed, Resource
from moorage.sdk import Kind, Pod


class Health(NamedTuple):
    """Whether the state is fit to decide on."""

    unready: str | None = None
    """Why it is not, in fixed words."""
    is_failing: bool = False
    """Whether that is through a fault, and not just because it is still loading."""

    def require_ready(self) -> None:
        """Raise NotReady unless the state is fit."""
        if self.unready:
            raise NotReady(f"Moorage is not ready: {self.unready}")


HEALTHY = Health()


class Informer(Protocol):
    """Fills the `Cluster`, and keeps it current."""

    lag: float
    """Seconds by which the state may trail what kube-scheduler knows."""

    async def run(self) -> None:
        """Keep the state current until cancelled."""

    async def follow(self, kinds: Sequence[Kind]) -> None:
        """Keep these kinds too, and return once new ones are loaded. Raise NotReady if not."""

    def health(self) -> Health:
        """Return whether the state is fit to decide on."""

    def lacking(self) -> Mapping[Kind, str]:
        """Return the kinds that what-ifs read and that are not current, each with the reason."""

    async def wait_for_first_lists(self) -> None:
        """Wait a while for those of them that have been neither listed nor refused yet."""

    async def succeeded_pods(self, namespace: str) -> list[Pod]:
        """Return the pods that have succeeded, which the state lacks. Raise NotReady if unknown."""

    async def close(self) -> None:
        """Give up connections and files, once `run` and every request have ended."""


class BindTarget(Protocol):
    """Where the binding cycle's pods are bound."""

    binds_on_send: bool
    """Whether `send` binds a pod for good. If not, nothing is bound before `commit`."""

    async def send(self, hold: Hold) -> None:
        """Make one pod's Binding. Raise BindRefused, or BindUncertain if it may yet be made."""

    async def commit(self, holds: Sequence[Hold], objects: Sequence[Resource]) -> None:
        """Make all of these final, with the objects that came along, or raise BindRefused."""

    async def fetch_pod(self, key: str) -> Pod | None:
        """Look a pod up at the source. Raise NotReady if that cannot be reached."""


class Change(NamedTuple):
    """What one write does. It is stored whole, or not at all."""

    put: Sequence[Parsed] = ()
    delete: Sequence[tuple[Kind, str]] = ()


class Database(Protocol):
    """Keeps the objects of a standalone service, untrimmed."""

    def objects(self, kinds: list[Kind]) -> Iterable[Parsed]:
        """Yield the objects of these kinds, each trimmed as its kind says."""

    async def write(self, change: Change) -> None:
        """Make all of a change, or raise NotStored and make none of it."""

    async def close(self) -> None:
        """Let a write that is under way finish, and then close."""
