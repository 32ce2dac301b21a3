"""One request, as the metrics count it."""

import time

from moorage.framework.profile import Profile, Profiles
from moorage.sdk import Pod


class Call:
    __slots__ = ("began", "outcome", "profile", "profile_asked")

    def __init__(self, profile_asked: str | None) -> None:
        self.began = time.perf_counter()
        self.profile_asked, self.outcome = profile_asked, "ok"
        self.profile: Profile | None = None

    @property
    def profile_used(self) -> str:
        return self.profile.name if self.profile else ""

    def select(self, profiles: Profiles, pod: Pod | None = None) -> Profile:
        self.profile = profiles.select(self.profile_asked, pod)
        return self.profile
