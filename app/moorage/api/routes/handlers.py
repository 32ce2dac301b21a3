"""The routes that decide, each timed and with its failures in the form that its caller reads."""

import logging
import time
from collections.abc import Awaitable, Callable

from fastapi import Response

from moorage.api.metrics import Metrics
from moorage.api.request_info import Call
from moorage.api.routes.questions import Questions
from moorage.api.routes.verbs import Verbs
from moorage.api.server.front import Handler
from moorage.api.wire.extender_types import Fields
from moorage.api.wire.neutral import is_shadowed, neutral_reply
from moorage.api.wire.replies import problem_for, reply
from moorage.config.attachment import VERBS
from moorage.documents.faults import InvalidInput
from moorage.errors import BindRefused, Conflict, SchedulingError
from moorage.extender.verbs import Extender
from moorage.service.service import Scheduler

log = logging.getLogger("moorage.api")

# kube-scheduler discards the body of any reply but a 200, and shows this field on the pod.
_WITH_ERROR_FIELD = ("filter", "bind")
_NEUTRAL_IN_SHADOW = ("filter", "prioritize", "preempt")
_Answer = Callable[[Call, bytes], Awaitable[Response]]
_OUTCOMES: dict[type, str] = {InvalidInput: "invalid", Conflict: "invalid", BindRefused: "refused"}


def handlers(scheduler: Scheduler, metrics: Metrics) -> dict[str, Handler]:
    """Return them by path."""

    def handler(verb: str, answer: _Answer) -> Handler:
        async def handle(profile: str | None, body: bytes) -> Response:
            call = Call(profile)
            scheduler.last_called[verb] = time.time()
            try:
                if (
                    scheduler.profiles.has_shadow
                    and verb in _NEUTRAL_IN_SHADOW
                    and is_shadowed(scheduler.profiles, profile, body)
                ):
                    await _in_shadow(verb, answer, call, body)
                    return neutral_reply(verb, Fields.of(body))
                return await answer(call, body)
            except (InvalidInput, SchedulingError) as error:
                call.outcome = _OUTCOMES.get(type(error), "error")
                in_band = verb in _WITH_ERROR_FIELD
                return reply({"Error": str(error)}) if in_band else problem_for(error)
            except Exception:
                call.outcome = "error"
                raise
            finally:
                metrics.observe(verb, call)
                log.debug("%s in profile %r: %s", verb, call.profile_used, call.outcome)

        return handle

    verbs, questions = Verbs(Extender(scheduler), scheduler.cluster), Questions(scheduler)
    return {
        **{f"/{verb}": handler(verb, getattr(verbs, verb)) for verb in VERBS},
        "/v1/explain": handler("explain", questions.explain),
        "/v1/placements": handler("placements", questions.placements),
    }


async def _in_shadow(verb: str, answer: _Answer, call: Call, body: bytes) -> None:
    """Work out the real answer for the record. Nothing that goes wrong may reach the caller."""
    try:
        if verb != "prioritize":  # Filter has scored already.
            await answer(call, body)
    except Exception as error:
        call.outcome = _OUTCOMES.get(type(error), "error")
        if not isinstance(error, InvalidInput | SchedulingError):
            log.exception("%s failed in shadow mode", verb)
