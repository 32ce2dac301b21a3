"""The engine's view of where its state comes from and where bindings go."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from moorage.kube.manifests import Resource
from moorage.sdk import Kind, Pod


class Store(Protocol):
    @property
    def attached(self) -> bool:
        """Whether Kubernetes owns the state, and a watch reports each binding."""

    def unready(self) -> str | None:
        """Say, in fixed words, why the state is not fit to decide on."""

    def is_failing(self) -> bool:
        """Whether it is unready through a fault, and not just still loading."""

    def close(self) -> None: ...

    async def run(self) -> None:
        """Keep the state current until cancelled."""

    async def follow(self, watches: Sequence[Kind]) -> None:
        """Keep these kinds too, and return once new ones are loaded. Raise NotReady if not."""

    async def fetch_pod(self, key: str) -> Pod | None:
        """Look a pod up at the source. Raise NotReady if that cannot be reached."""

    async def create_binding(self, pod: Pod, node: str, annotations: Mapping[str, str]) -> None:
        """Raise BindRefused or BindUncertain if it does not succeed."""

    async def confirm(self, placed: Sequence[Pod], objects: Sequence[Resource] = ()) -> None:
        """Make held pods final, with objects that came with them. Raise NotStored for none."""

    async def wake(self, pod: Pod) -> None:
        """Make kube-scheduler try a parked pod again."""
