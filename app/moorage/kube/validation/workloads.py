"""The rules for Kubernetes' own workloads, with their pod templates."""

from moorage.documents.faults import Fault, FieldPath, Json
from moorage.kube.selectors import Selector
from moorage.kube.validation.field_errors import (
    Faults,
    entries,
    first_few,
    forbidden,
    integer,
    invalid_value,
    not_negative,
    one_of,
    part,
    required,
    text,
    unsupported,
)
from moorage.kube.validation.formats import (
    DNS_LABEL,
    identity_faults,
    label_faults,
    metadata_faults,
    selector_faults,
)
from moorage.kube.validation.pods import spec_faults
from moorage.kube.validation.schedules import schedule_problem
from moorage.kube.validation.strategies import (
    daemon_set_strategy_faults,
    deployment_strategy_faults,
    stateful_set_strategy_faults,
)

_SPEC = ("spec",)
_LONGEST_CRON_JOB = 52  # Its Jobs' names have the time added.
_MOST_INDEXED = 100_000


def workload_refusals(manifest: Json) -> list[Fault]:
    """Return why the API server would not accept a workload, with paths from its top.

    It is a Deployment, ReplicaSet, StatefulSet, DaemonSet, ReplicationController, Job or CronJob.
    """
    return first_few(_workload(manifest["kind"], manifest.get("metadata") or {}, manifest["spec"]))


def _workload(kind: str, metadata: Json, spec: Json) -> Faults:
    yield from identity_faults(metadata)
    yield from metadata_faults(metadata, ("metadata",))
    match kind:
        case "CronJob":
            yield from _cron_job(metadata, spec)
        case "Job":
            yield from _job(spec, _SPEC)
        case "Deployment":
            yield from deployment_strategy_faults(spec)
        case "DaemonSet":
            yield from daemon_set_strategy_faults(spec)
        case "StatefulSet":
            if "." in (name := metadata.get("name") or ""):  # It becomes its pods' hostnames.
                yield invalid_value(("metadata", "name"), name, "must not contain dots")
            yield from DNS_LABEL.check(spec, "serviceName", _SPEC)
            yield from stateful_set_strategy_faults(spec)
    if kind not in ("Job", "CronJob"):
        yield from _long_running(kind, spec)


def _long_running(kind: str, spec: Json) -> Faults:
    yield from not_negative(spec, _SPEC, "minReadySeconds")
    if kind in ("Deployment", "DaemonSet"):
        yield from not_negative(spec, _SPEC, "revisionHistoryLimit")
    if (selector := spec.get("selector")) is not None:
        if kind == "ReplicationController":
            yield from label_faults(selector, ("spec", "selector"))
            yield from _selects(Selector.of(selector), spec, _SPEC)
        elif selector.get("matchLabels") or selector.get("matchExpressions"):
            yield from selector_faults(selector, ("spec", "selector"))
            yield from _selects(Selector.parse(selector), spec, _SPEC)
        else:
            named = "deployment" if kind == "ReplicaSet" else kind.lower()
            yield invalid_value(
                ("spec", "selector"), None, f"empty selector is invalid for {named}"
            )
    claims = entries(spec, "volumeClaimTemplates", _SPEC) if kind == "StatefulSet" else []
    yield from _template(spec, _SPEC, [text(part(each, "metadata"), "name") for _, each in claims])
    pod, at = spec["template"]["spec"], ("spec", "template", "spec")
    if pod.get("restartPolicy") in ("Never", "OnFailure"):
        yield unsupported((*at, "restartPolicy"), pod["restartPolicy"], "Always")
    if pod.get("activeDeadlineSeconds") is not None:
        named = "ReplicaSet" if kind == "Deployment" else kind
        why = f"activeDeadlineSeconds in {named} is not Supported"
        yield forbidden((*at, "activeDeadlineSeconds"), why)


def _selects(selector: Selector, spec: Json, path: FieldPath) -> Faults:
    if not selector.matches(part(part(spec["template"], "metadata"), "labels")):
        at = (*path, "template", "metadata", "labels")
        yield invalid_value(at, None, "`selector` does not match template `labels`")


def _template(spec: Json, path: FieldPath, claim_templates: list[str]) -> Faults:
    template, at = spec["template"], (*path, "template")
    yield from metadata_faults(template.get("metadata") or {}, (*at, "metadata"))
    yield from spec_faults(
        template["spec"], (*at, "spec"), is_pod=False, claim_templates=claim_templates
    )


def _job(spec: Json, path: FieldPath) -> Faults:
    yield from not_negative(
        spec, path, "backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished"
    )
    yield from one_of(spec, "completionMode", path, "NonIndexed", "Indexed")
    if spec.get("completionMode") == "Indexed":
        parallelism = integer(spec, "parallelism")
        # With neither count given, both become 1.
        if parallelism is not None and spec.get("completions") is None:
            yield required((*path, "completions"), "when completion mode is Indexed")
        if (parallelism or 0) > _MOST_INDEXED:
            why = f"must be less than or equal to {_MOST_INDEXED} when completion mode is Indexed"
            yield invalid_value((*path, "parallelism"), parallelism, why)
    elif spec.get("backoffLimitPerIndex") is not None:
        at = (*path, "backoffLimitPerIndex")
        yield invalid_value(at, spec["backoffLimitPerIndex"], "requires indexed completion mode")
    # Any other Job's selector is passed over, as one left in a sketch or a dump.
    if spec.get("manualSelector") and (selector := spec.get("selector")):
        yield from selector_faults(selector, (*path, "selector"))
        yield from _selects(Selector.parse(selector), spec, path)
    yield from _template(spec, path, [])
    policy = spec["template"]["spec"].get("restartPolicy")
    at = (*path, "template", "spec", "restartPolicy")
    if policy == "Always":
        yield required(at, 'valid values: "OnFailure", "Never"')
    elif policy == "OnFailure" and spec.get("podFailurePolicy") is not None:
        yield invalid_value(
            at, policy, 'only "Never" is supported when podFailurePolicy is specified'
        )


def _cron_job(metadata: Json, spec: Json) -> Faults:
    if len(name := metadata.get("name") or "") > _LONGEST_CRON_JOB:
        why = f"must be no more than {_LONGEST_CRON_JOB} characters"
        yield invalid_value(("metadata", "name"), name, why)
    if (schedule := text(spec, "schedule")) and (problem := schedule_problem(schedule)):
        yield invalid_value(("spec", "schedule"), schedule, problem)
    yield from one_of(spec, "concurrencyPolicy", _SPEC, "Allow", "Forbid", "Replace")
    yield from not_negative(
        spec, _SPEC, "startingDeadlineSeconds", "successfulJobsHistoryLimit",
        "failedJobsHistoryLimit",
    )  # fmt: skip
    yield from _job(spec["jobTemplate"]["spec"], ("spec", "jobTemplate", "spec"))
