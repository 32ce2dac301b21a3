"""What the metrics and the log record of one request that decides."""

import time
from dataclasses import dataclass, field

from moorage.documents.faults import InvalidInput
from moorage.errors import Abandoned, BindRefused, Conflict, NotStored, TimedOut, TooBusy
from moorage.framework.profile import Profile, Profiles
from moorage.sdk import Pod


@dataclass(slots=True)
class RequestInfo:
    """One call of a verb, `explain` or `placements`: its profile, and how it ended."""

    verb: str
    profiles: Profiles
    """Those that were current when it arrived."""
    asked: str | None
    """The profile that its path or query names."""
    profile: Profile | None = None
    outcome: str = "ok"
    began: float = field(default_factory=time.perf_counter)

    def select(self, pod: Pod | None = None) -> Profile:
        """Return the profile that was asked for, else the pod's own, and note it."""
        self.profile = self.profiles.select(self.asked, pod)
        return self.profile

    def failed(self, error: BaseException) -> None:
        """Note the outcome that an exception stands for."""
        if isinstance(error, InvalidInput | Conflict):
            self.outcome = "invalid"
        elif isinstance(error, BindRefused) and not isinstance(error, NotStored):
            self.outcome = "refused"
        elif isinstance(error, TooBusy | TimedOut | Abandoned):
            self.outcome = "stopped"
        else:
            self.outcome = "error"
