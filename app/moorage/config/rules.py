"""The rules that span several fields of a configuration."""

import os

from moorage.config.decode import Findings
from moorage.config.schema import Document, Extender, LeaderElection
from moorage.kube.duration import seconds
from moorage.kube.names import is_extended_resource


def check_process_settings(document: Document, findings: Findings) -> None:
    """Check kube-scheduler's back-off and leader election settings."""
    initial = document.pod_initial_backoff_seconds
    if document.pod_max_backoff_seconds < initial:
        message = f"must be at least podInitialBackoffSeconds, which is {initial}"
        findings.fault(("podMaxBackoffSeconds",), message)
    if document.leader_election.leader_elect:
        _check_election(document.leader_election, findings)


def _check_election(election: LeaderElection, findings: Findings) -> None:
    # Zero means "not set" here, and takes the default.
    lease, renew = seconds(election.lease_duration) or 15, seconds(election.renew_deadline) or 10
    retry = seconds(election.retry_period)
    for name, value in (("leaseDuration", lease), ("renewDeadline", renew), ("retryPeriod", retry)):
        if value < 0:
            findings.fault(("leaderElection", name), "must be positive")
    if 0 < lease <= renew:
        message = f"must be longer than renewDeadline, which is {renew:g}s"
        findings.fault(("leaderElection", "leaseDuration"), message)
    if election.resource_lock not in ("", "leases"):
        message = f'must be "leases", not "{election.resource_lock}"'
        findings.fault(("leaderElection", "resourceLock"), message)


def check_extenders(extenders: list[Extender], findings: Findings) -> None:
    """Check the extenders' weights, managed resources and TLS, and that at most one binds."""
    managed: set[str] = set()
    binder: int | None = None
    for index, extender in enumerate(extenders):
        path = ("extenders", index)
        if extender.prioritize_verb and extender.weight <= 0:
            message = f"must be positive with a prioritizeVerb, not {extender.weight}"
            findings.fault((*path, "weight"), message)
        if extender.bind_verb and binder is not None:
            message = f"only one extender may bind, and extenders[{binder}] does; remove one"
            findings.fault((*path, "bindVerb"), message)
        elif extender.bind_verb:
            binder = index
        for number, resource in enumerate(extender.managed_resources):
            at = (*path, "managedResources", number, "name")
            if not is_extended_resource(resource.name):
                example = "one has a domain of its own, as example.com/gpu does"
                findings.fault(at, f'"{resource.name}" is not an extended resource; {example}')
            elif resource.name in managed:
                findings.fault(at, f'"{resource.name}" is managed twice; keep one')
            managed.add(resource.name)
        tls = extender.tls_config
        if tls.insecure and (tls.ca_file or tls.ca_data):
            message = "cannot go with a CA; remove one of them"
            findings.fault((*path, "tlsConfig", "insecure"), message)


def check_tls_files(extenders: list[Extender], findings: Findings) -> None:
    """Warn of each extender's TLS file that is not on this machine. Moorage opens none of them."""
    for index, extender in enumerate(extenders):
        tls = extender.tls_config
        for field, file, data in (
            ("caFile", tls.ca_file, tls.ca_data),
            ("certFile", tls.cert_file, tls.cert_data),
            ("keyFile", tls.key_file, tls.key_data),
        ):
            if file and not data and not os.path.exists(file):
                message = f'"{file}" is not on this machine; kube-scheduler needs it on its own'
                findings.warn(("extenders", index, "tlsConfig", field), message)
