"""Ways in which a request can fail, other than bad input or a pod that does not fit.

Their text reaches pod conditions, where a text that varies makes kube-scheduler retry at once.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("moorage")


@contextmanager
def survived(what: str) -> Iterator[None]:
    """Keep a background loop going: one pod's surprise must not end the service."""
    try:
        yield
    except Exception:
        log.exception("%s failed", what)


class SchedulingError(Exception):
    pass


class NotReady(SchedulingError):
    """The state is missing or too old to decide on."""


class PluginError(SchedulingError):
    """A plugin broke. What it raised is in the log only: that text may vary, or hold secrets."""

    def __init__(self, plugin: str, point: str, what: str) -> None:
        super().__init__(f'plugin "{plugin}" {what} at {point}')
        self.plugin = plugin


class BindRefused(SchedulingError):
    """The pod was certainly not bound."""


class BindUncertain(SchedulingError):
    """The Binding may have been made, or may yet be."""


class NotStored(BindRefused):
    """The state file could not be written, so nothing changed."""


class Conflict(SchedulingError):
    """The request is at odds with the state, or the state belongs to Kubernetes."""
