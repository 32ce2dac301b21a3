"""Reading a configuration file: the way in to this package."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import orjson

from moorage.config.beta import with_v1_fields
from moorage.config.configmap import unwrapped
from moorage.config.decode import Findings
from moorage.config.policy.names import API_VERSIONS
from moorage.config.policy.selection import Leniency
from moorage.config.policy.translate import Translation
from moorage.config.resolve import ResolvedProfile, resolve_profiles
from moorage.config.rules import check_extenders, check_process_settings, check_tls_files
from moorage.config.schema import Document
from moorage.config.versions import GROUP, KIND, POLICY, V1, VERSIONS, Catalogue, Version
from moorage.documents.faults import Fault, InvalidInput, Json, shown
from moorage.documents.source import Source
from moorage.kube.compact import as_json
from moorage.kube.features import OLDEST, Features

_STRICT = Leniency()


@dataclass(frozen=True)
class Configuration:
    """A valid configuration file, with its profiles resolved."""

    version: Version
    document: Document
    profiles: list[ResolvedProfile]
    warnings: list[Fault]
    named_plugins: frozenset[str]
    """Those that the file itself asks for, and not its version's defaults."""
    features: Features

    @cached_property
    def hash(self) -> str:
        """A digest of the resolved profiles, which changes only when one of them does."""
        profiles = [(p.name, p.plugin_lists(), p.plugin_config()) for p in self.profiles]
        return hashlib.sha256(orjson.dumps(profiles)).hexdigest()[:12]


def default_source() -> Source:
    """Return the configuration that applies without --config: all defaults."""
    return Source(orjson.dumps({"apiVersion": V1.api_version, "kind": KIND}))


class Reading:
    """A file decoded as its own version, with what is wrong with it so far."""

    def __init__(self, source: Source, leniency: Leniency = _STRICT) -> None:
        self.source, self.findings = unwrapped(source), Findings()
        self.number, written = _only_document(self.source)
        self.written = written
        self._translation: Translation | None = None
        try:
            as_json(written)  # Refuses nesting that the code below could not recurse through.
        except InvalidInput as error:
            raise InvalidInput(self.placed(error.faults)) from None
        if not (version := _version(written, self.findings)):
            raise InvalidInput(self.faults())
        if version is POLICY:
            self._translation = Translation(written, leniency, self.findings)
            written = self._translation.document
        elif version is not V1:
            written = with_v1_fields(written, version, self.findings)
        self.version, self.document = version, self.findings.decode(Document, written)

    def named_plugins(self) -> frozenset[str]:
        """Return the plugins that the file itself enables."""
        sections = (
            s for each in self.document.profiles for s in each.plugins.by_section().values()
        )
        enabled = frozenset(entry.name for section in sections for entry in section.enabled)
        return enabled - self._translation.default_scorers if self._translation else enabled

    def placed(self, faults: Iterable[Fault]) -> list[Fault]:
        """Return the faults with their file and line, and in a Policy its own field."""
        traced = map(self._translation.traced, faults) if self._translation else faults
        return [self.source.locate(fault, self.number) for fault in traced]

    def faults(self) -> list[Fault]:
        """Return every fault found so far, repeated keys included, in the order of the file."""
        faults = self.source.repeated_keys(in_json_too=True) + self.placed(self.findings.faults)
        return sorted(faults, key=lambda fault: fault.line or 0)


def load(
    source: Source, catalogue: Catalogue, leniency: Leniency = _STRICT, features: Features = OLDEST
) -> Configuration:
    """Read and resolve a configuration, or raise InvalidInput with every fault and its line."""
    reading = Reading(source, leniency)
    document, findings = reading.document, reading.findings
    version = reading.version.under(features)
    check_process_settings(document, findings)
    check_extenders(document.extenders, findings)
    check_tls_files(document.extenders, findings)
    profiles = resolve_profiles(document, version, catalogue, findings)
    if faults := reading.faults():
        raise InvalidInput(faults)
    warnings = reading.placed(findings.warnings)
    return Configuration(
        reading.version, document, profiles, warnings, reading.named_plugins(), features
    )


def _only_document(source: Source) -> tuple[int, Json]:
    found = [(number, each) for number, each in enumerate(source.documents) if each is not None]
    if len(found) == 1 and isinstance(found[0][1], dict):
        return found[0]
    if len(found) > 1:
        number, message = found[1][0], "a second document begins here; a configuration is one"
    else:
        number = found[0][0] if found else 0
        message = (
            f"is not a configuration; begin with apiVersion: {V1.api_version} and kind: {KIND}"
        )
    raise InvalidInput([source.locate(Fault((), message), number)])


def _version(written: Json, findings: Findings) -> Version | None:
    """Return the version to read the file as, or None if reading on would only mislead."""
    kind, api_version = written.get("kind"), written.get("apiVersion")
    if kind == "Policy":
        if api_version not in API_VERSIONS:
            findings.fault(("apiVersion",), _wanted(list(API_VERSIONS), api_version))
        return POLICY
    if kind != KIND:
        findings.fault(("kind",), _wanted([KIND, "Policy"], kind))
    version = VERSIONS.get(api_version) if isinstance(api_version, str) else None
    if api_version in (f"{GROUP}/v1alpha1", f"{GROUP}/v1alpha2", "componentconfig/v1alpha1"):
        remedy = "give `moorage convert` the Policy that it names, or rewrite it as v1"
        findings.fault(("apiVersion",), f"Moorage does not read {shown(api_version)}; {remedy}")
        return None
    if not version:
        findings.fault(("apiVersion",), _wanted(list(VERSIONS), api_version))
    return (version or V1) if kind == KIND or version else None


def _wanted(allowed: list[str], given: object) -> str:
    choices = " or ".join(allowed)
    return (
        f"is required; write {choices}"
        if given is None
        else f"must be {choices}, not {shown(given)}"
    )
