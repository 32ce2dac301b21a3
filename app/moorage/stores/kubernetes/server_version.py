"""Which version of Kubernetes an API server says it is."""

import logging

import httpx

from moorage.documents.faults import Json
from moorage.kube.features import Features, features_for, minor_version
from moorage.stores.kubernetes.client import ApiError, ApiServer

log = logging.getLogger("moorage.kubernetes")

_SECONDS = 3
_WITHHELD = (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND)


class ServerVersion:
    """Asks an API server for its version, and keeps the last answer."""

    def __init__(self, api: ApiServer) -> None:
        self._api = api
        self._said: str | None = None
        self.features: Features | None = None
        """Those of the server's version; None until it has told one."""
        self.has_answered = False
        """Whether the server has told its version, or refused to."""

    async def ask(self) -> None:
        """Read `/version`. If the server is down, what was known stays."""
        try:
            said = _version_in(await self._api.call("GET", "/version", seconds=_SECONDS))
        except httpx.DecodingError:
            said = None
        except httpx.HTTPError:
            return  # The watches meet the same failure, and report it.
        except ApiError as error:
            if error.code not in _WITHHELD:
                return
            said = None
        if said and said != self._said:
            log.info("the API server is Kubernetes %s", said)
            self._said, self.features = said, features_for(said)
        self.has_answered = True


def _version_in(reply: Json) -> str | None:
    # A server that emulates an older version has that one's feature gates.
    for major, minor in (("emulationMajor", "emulationMinor"), ("major", "minor")):
        if minor_version(version := f"{reply.get(major)}.{reply.get(minor)}"):
            return version
    version = str(reply.get("gitVersion"))
    return version if minor_version(version) else None
