"""`moorage serve`."""

import gc
import logging
from pathlib import Path
from typing import Annotated, Any

from moorage.cli import logs
from moorage.cli.common import Config, option, run, with_state_flags
from moorage.documents.faults import invalid
from moorage.service.assembly import Options, assemble
from moorage.service.flow_control import QUESTION_SECONDS, FlowControl, QuestionLimits
from moorage.service.reload import Reloader, fingerprint
from moorage.stores.kubernetes.store import MAX_AGE

log = logging.getLogger("moorage")

_REST, _VERBS = "the page and the API (try /docs)", "the extender verbs"
_File = Path | None


def _guard(flag: str, text: str, **settings: Any) -> Any:
    return option(flag, text, rich_help_panel="Security", **settings)


@with_state_flags
def serve(
    options: Options,
    config: Config = None,
    host: Annotated[str, option("--host", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option("--port", "The port to listen on.", min=0, max=65535)] = 8888,
    max_state_age: Annotated[
        float, option("--max-state-age", "Seconds without the API server until not ready.", min=3)
    ] = MAX_AGE,
    question_timeout: Annotated[
        float, option("--question-timeout", "Seconds until a what-if is given up.", min=1)
    ] = QUESTION_SECONDS,
    log_level: Annotated[
        logs.Level, option("--log-level", "debug logs each call.")
    ] = logs.Level.INFO,
    token_file: Annotated[_File, _guard("--token-file", "The bearer token for /v1.")] = None,
    tls_cert: Annotated[_File, _guard("--tls-cert", "Serve --port over TLS.")] = None,
    tls_key: Annotated[_File, _guard("--tls-key", "That certificate's key.")] = None,
    verbs_port: Annotated[
        int | None, _guard("--verbs-port", "Serve the extender verbs here only.", min=0, max=65535)
    ] = None,
    verbs_host: Annotated[str, _guard("--verbs-host", "The address for that.")] = "127.0.0.1",
    verbs_tls_cert: Annotated[_File, _guard("--verbs-tls-cert", "Serve them over TLS.")] = None,
    verbs_tls_key: Annotated[_File, _guard("--verbs-tls-key", "That certificate's key.")] = None,
    verbs_client_ca: Annotated[
        _File, _guard("--verbs-client-ca", "Require a client certificate from this CA.")
    ] = None,
    allow_unprotected: Annotated[
        bool, _guard("--allow-unprotected", "Listen beyond loopback without a token or client CA.")
    ] = False,
) -> None:
    """Answer kube-scheduler's extender calls and placement questions."""
    # FastAPI is slow to import, and only this command needs it.
    from moorage.api.server import server
    from moorage.api.server.listeners import Address, open_listeners

    async def main() -> None:
        verbs = Address(verbs_host, verbs_port or 0, verbs_tls_cert, verbs_tls_key, verbs_client_ca)
        if verbs_port is None and verbs != Address("127.0.0.1", 0):
            raise invalid("is required with the other --verbs flags", "--verbs-port")
        listeners = open_listeners(
            Address(host, port, tls_cert, tls_key),
            None if verbs_port is None else verbs,
            token_file,
            allow_unprotected=allow_unprotected,
        )
        loaded = fingerprint(options)
        async with await assemble(options) as service:
            service.flow_control = FlowControl(QuestionLimits(question_timeout))
            for each in listeners:
                log.info("serving %s on %s", _REST if each.access.rest else _VERBS, each.url)
            if not any(each.access.verbs for each in listeners):
                log.warning("with --token-file, kube-scheduler can call only on a --verbs-port")
            await server.serve(service, Reloader(service, options, loaded), listeners)

    logs.configure(log_level)
    gc.set_threshold(*server.GC_THRESHOLDS)
    options.config, options.max_state_age = config, max_state_age
    run(main())
