"""A thread that names the plugin which is blocking the event loop, while it still is."""

import asyncio
import logging
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from moorage.framework.hook import Hook

log = logging.getLogger("moorage.plugins")

LOOK_EVERY = 0.5

_HOOK_CODE = (Hook.run.__code__, Hook.wait.__code__)


@contextmanager
def watchdog() -> Iterator[None]:
    """Watch the running event loop for the length of the block. It costs a request nothing."""
    stopped = threading.Event()
    arguments = asyncio.get_running_loop(), threading.get_ident(), stopped
    threading.Thread(target=_watch, args=arguments, name="watchdog", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _watch(loop: asyncio.AbstractEventLoop, thread: int, stopped: threading.Event) -> None:
    while not (stopped.is_set() or loop.is_closed()):
        answered, asked_at = threading.Event(), time.monotonic()
        loop.call_soon_threadsafe(answered.set)
        suspect = named = None
        while not (stopped.wait(LOOK_EVERY) or answered.is_set() or loop.is_closed()):
            innermost = sys._current_frames().get(thread)
            call = _hook_call(innermost)
            # Seen twice, it is one long call, and not just what a busy loop happened to be in.
            if call and call is suspect and call is not named:
                _report(named := call, innermost, time.monotonic() - asked_at)
            suspect = call


def _hook_call(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code not in _HOOK_CODE:
        frame = frame.f_back
    return frame


def _report(call: FrameType, innermost: FrameType | None, seconds: float) -> None:
    hook = call.f_locals["self"]
    depth = len(traceback.extract_stack(call))
    log.warning(
        'plugin "%s" is still running at %s, and has held up every request for over %d s:\n%s',
        *(hook.plugin, hook.point, seconds),
        "".join(traceback.format_stack(innermost)[depth:]).rstrip(),
        extra={"plugin": hook.plugin},
    )
