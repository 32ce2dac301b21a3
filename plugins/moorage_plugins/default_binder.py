"""The DefaultBinder plugin, which makes the binding."""

from moorage.sdk import Binding, CycleState, Plugin, Pod


class DefaultBinder(Plugin):
    """Binds the pod in Kubernetes, or in Moorage's own state when it stands alone."""

    async def bind(self, state: CycleState, pod: Pod, binding: Binding) -> None:
        await binding.create()
