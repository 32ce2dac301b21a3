"""Ways in which a request can fail, other than bad input or a pod that does not fit.

Their text reaches pod conditions, where a text that varies makes kube-scheduler retry at once.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("moorage")


@contextmanager
def survived(what: str) -> Iterator[None]:
    """Log an exception and carry on, so that one pod's surprise cannot end a background loop."""
    try:
        yield
    except Exception:
        log.exception("%s failed", what)


class SchedulingError(Exception):
    """The base of the failures whose text is fixed, and safe to show to the caller."""


class NotReady(SchedulingError):
    """The state is missing or too old to decide on."""


class PluginError(SchedulingError):
    """A plugin broke. What it raised is in the log only: that text may vary, or hold secrets."""

    def __init__(self, plugin: str, point: str, what: str) -> None:
        super().__init__(f'plugin "{plugin}" {what} at {point}')
        self.plugin = plugin


class BindRefused(SchedulingError):
    """The pod was certainly not bound."""


class BoundElsewhere(BindRefused):
    """The pod is bound, but not to the node that was asked for."""

    def __init__(self) -> None:
        super().__init__("the pod is already bound to another node")


class BindUncertain(SchedulingError):
    """The Binding may have been made, or may yet be."""


class NotStored(BindRefused):
    """The state could not be written, so nothing changed."""


class Conflict(SchedulingError):
    """The request is at odds with the state, or the state belongs to Kubernetes."""


class NotFound(SchedulingError):
    """There is no such object."""


class Expired(SchedulingError):
    """The changes since that resourceVersion are no longer known, so list again."""


class TooBusy(SchedulingError):
    """Too many questions are being answered. Nothing changed, so ask again later."""


class TimedOut(SchedulingError):
    """The question was not answered within the time limit. Nothing changed."""


class Abandoned(SchedulingError):
    """The client left before its question was answered."""
