"""A plugin's methods as the framework calls them: timed, checked, and failing by name."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Final, Generic, ParamSpec, TypeVar, cast

from moorage.errors import PluginError, SchedulingError

P = ParamSpec("P")
R = TypeVar("R")

log = logging.getLogger("moorage.plugins")

SLOW_SECONDS = 0.1
_LOG_EVERY = 10.0

FAILS: Final = object()
"""In place of a fallback: the plugin is not optional."""


class BadResult(Exception):
    """A plugin returned what its extension point does not allow. The text is safe to show."""

    def __init__(self, text: str, detail: str = "") -> None:
        super().__init__(text)
        self.detail = detail
        """For the log only, since it varies."""


class TooSlow(BadResult):
    """A plugin was still waiting at its deadline."""


@dataclass(slots=True)
class HookStats:
    """What one plugin has done at one extension point, for the metrics."""

    calls: int = 0
    seconds: float = 0
    slow_calls: int = 0
    failures: int = 0


class Hook(Generic[P, R]):
    """One method of one plugin, guarded: whatever it does wrong fails one request, by name.

    `read` checks what `call` returned, and `fallback` stands in if an optional plugin fails.
    """

    __slots__ = ("_fallback", "_logged_at", "call", "is_async", "plugin", "point", "read", "stats")

    def __init__(
        self,
        plugin: str,
        point: str,
        call: Callable[P, Any],
        read: Callable[[Any], R] | None,
        stats: HookStats,
        fallback: object = FAILS,
    ) -> None:
        self.plugin, self.point, self.call, self.read = plugin, point, call, read
        self.stats, self._fallback = stats, fallback
        self.is_async = inspect.iscoroutinefunction(call)
        self._logged_at: dict[str, float] = {}

    @property
    def is_optional(self) -> bool:
        """Whether a failure is only counted, and the request goes on without the plugin."""
        return self._fallback is not FAILS

    def run(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Call a method that does not wait. Raise PluginError if it fails."""
        began = perf_counter()
        try:
            result: R = self.call(*args, **kwargs)
            return self.read(result) if self.read and result is not None else result
        except (Exception, SystemExit) as error:
            return self._failed(error)
        finally:
            stats, took = self.stats, perf_counter() - began
            stats.calls += 1
            stats.seconds += took
            if took > SLOW_SECONDS:
                self._slow(took)

    async def wait(self, deadline: float, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a method that may be async, until `deadline` on the event loop's clock."""
        if not self.is_async:
            return self.run(*args, **kwargs)
        began, timeout = perf_counter(), asyncio.timeout_at(deadline)
        try:
            async with timeout:
                result: R = await self.call(*args, **kwargs)
            return self.read(result) if self.read else result
        except (Exception, SystemExit) as error:
            return self._failed(TooSlow("did not answer in time") if timeout.expired() else error)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._failed(error)  # Only something that the plugin awaited was cancelled.
        finally:
            self.stats.calls += 1
            self.stats.seconds += perf_counter() - began

    def _failed(self, error: BaseException) -> R:
        if isinstance(error, SchedulingError):
            raise error
        explained = isinstance(error, BadResult)
        failure = PluginError(self.plugin, self.point, str(error) if explained else "failed")
        self.stats.failures += 1
        detail = f" ({error.detail})" if isinstance(error, BadResult) and error.detail else ""
        self._log(
            logging.ERROR, type(error).__name__, f"{failure}{detail}", None if explained else error
        )
        # A bind plugin that timed out may yet bind, so the next must not try as well.
        if not self.is_optional or (self.point == "bind" and isinstance(error, TooSlow)):
            raise failure from error
        return cast(R, self._fallback)

    def _slow(self, took: float) -> None:
        self.stats.slow_calls += 1
        message = f'plugin "{self.plugin}" held up every request for {took:.2f} s at {self.point}'
        self._log(logging.WARNING, "slow", message)

    def _log(
        self, level: int, cause: str, message: str, error: BaseException | None = None
    ) -> None:
        """A fault repeats with every pod, so say each kind once in a while."""
        now = perf_counter()
        if cause not in self._logged_at or now - self._logged_at[cause] > _LOG_EVERY:
            self._logged_at[cause] = now
            log.log(level, message, exc_info=error, extra={"plugin": self.plugin})
