"""The three parts that a store plays: filling the state, taking bindings, and keeping objects."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from types import MappingProxyType
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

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

    async def catch_up(self) -> None:
        """Take in all that other replicas have written so far. A failure shows in `health`."""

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

    def turn(self) -> AbstractAsyncContextManager[object]:
        """Return a context in which the state is current, and no other replica writes.

        It must not be entered again from within.
        """

    async def send(self, hold: Hold) -> None:
        """Make one pod's Binding. Raise BindRefused, or BindUncertain if it may yet be made."""

    async def commit(self, holds: Sequence[Hold], objects: Sequence[Resource]) -> None:
        """Make all of these final, with the objects that came along, or raise BindRefused."""

    async def fetch_pod(self, key: str) -> Pod | None:
        """Look a pod up at the source. Raise NotReady if that cannot be reached."""


ObjectKey: TypeAlias = tuple[str, str]
"""A resource, such as `pods`, and an object's key."""


class Lease(NamedTuple):
    """How long an object lasts unless it is renewed."""

    seconds: float
    is_running: bool = True
    """False for a node that has fallen silent, whose next renewal starts it again."""


class Change(NamedTuple):
    """What one write does. It is stored whole, or not at all."""

    put: Sequence[Parsed] = ()
    delete: Sequence[tuple[Kind, str]] = ()
    leases: Mapping[ObjectKey, Lease] = MappingProxyType({})
    """For objects in `put`. Any other that is put or deleted has none from now on."""
    reason: str = ""
    """Why the pods in `delete` go."""


class Position(NamedTuple):
    """A point in a store's history."""

    revision: int
    token: int = 0
    """Tells it from the same revision in another history, as after a restore."""


class Snapshot(NamedTuple):
    """Some kinds' objects at one point."""

    position: Position
    objects: Iterable[Parsed]
    leases: Mapping[ObjectKey, float] = MappingProxyType({})


class Leases(Protocol):
    """When each lease ends, by the store's clock."""

    async def renew(self, keys: Collection[ObjectKey]) -> dict[ObjectKey, float]:
        """Start these anew unless they have lapsed, and return the seconds of those that did."""

    async def lapsed(self) -> list[ObjectKey]:
        """Return those that have ended, which stay so until their object is written.

        If nobody has asked for `DOWN_AFTER` seconds, the service was down, and each starts anew.
        """


class Database(Protocol):
    """Keeps the objects of a standalone service, untrimmed. Any call may raise NotReady."""

    leases: Leases

    async def load(self, kinds: list[Kind]) -> Snapshot:
        """Return the objects of these kinds, each trimmed as its kind says."""

    async def write(self, change: Change, before: Position, after: Position) -> None:
        """Make all of a change, or raise NotStored or NotReady and make none of it."""

    async def close(self) -> None:
        """Let a write that is under way finish, and then close."""


@runtime_checkable
class SharedDatabase(Database, Protocol):
    """A database that other replicas write too. Its `write` may raise BindUncertain."""

    def exclusive(self) -> AbstractAsyncContextManager[Callable[[], Awaitable[bool]]]:
        """Keep other replicas from writing. It gives a function that says whether one waits."""

    async def changes(
        self, since: Position, kinds: list[Kind]
    ) -> list[tuple[Change, Position]] | None:
        """Return the later writes, or None if the history no longer has that point."""
