"""`moorage scheduler-config --check`, and files that kube-scheduler and Moorage share."""

import json
import textwrap

import pytest
import yaml

from moorage.config.attachment import DEFAULT_URL, attachment
from moorage.documents.faults import InvalidInput
from tests.harness.moorage import saved
from tests.support import CONFIG, configured, enabled, moorage, node, pod, with_plugins

ATTACHED = attachment(DEFAULT_URL, ["default-scheduler"], 5, {})
(OWN,) = ATTACHED["extenders"]
OTHER = {"urlPrefix": "http://127.0.0.1:9100", "filterVerb": "filter"}
CARD = {"managedResources": [{"name": "example.com/card", "ignoredByScheduler": True}]}


def at(point, *names, disabled=()):
    return {"profiles": [{"plugins": {point: enabled(*names, disabled=disabled)}}]}


def with_args(**args):
    return {"profiles": [with_plugins(**args)]}


def with_tls(**tls):
    return {"extenders": [OWN, OTHER | {"tlsConfig": tls}]}


# Moorage takes most of these as its own configuration. The e2e tests give each to the binary.
NOT_LOADED = {
    "a removed version": (
        {"apiVersion": "kubescheduler.config.k8s.io/v1beta3"},
        "apiVersion: a current kube-scheduler cannot load v1beta3; `moorage convert`",
    ),
    "a removed plugin": (
        at("score", "NodeResourcesMostAllocated"),
        'has no plugin "NodeResourcesMostAllocated"; `moorage convert` replaces it',
    ),
    "a removed plugin with no successor": (at("score", "NodePreferAvoidPods"), "taint the nodes"),
    "a plugin of Moorage's": (at("multiPoint", "DeviceShare"), "only in Moorage's own --config"),
    "a misspelt plugin": (at("filter", "NodeAfinity"), 'did you mean "NodeAffinity"?'),
    "an old lock": (
        {"leaderElection": {"resourceLock": "endpointsleases"}},
        'leaderElection.resourceLock: must be "leases"',
    ),
    "bad args": (
        with_args(InterPodAffinity={"hardPodAffinityWeight": 101}),
        "args.hardPodAffinityWeight: must be at most 100",
    ),
    "args of a removed version": (
        with_args(NodeAffinity={"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}),
        'args.apiVersion: must be "kubescheduler.config.k8s.io/v1"',
    ),
    "an unknown field with no value": ({"profile": None}, 'did you mean "profiles"?'),
    "an unknown argument with no value": (
        with_args(NodeResourcesFit={"scoringStrategi": None}),
        'args.scoringStrategi: unknown field; did you mean "scoringStrategy"?',
    ),
    "a duration with no value": (
        {"extenders": [OWN | {"httpTimeout": None}]},
        "extenders[0].httpTimeout: has no value",
    ),
    "a duration past 64 bits": ({"leaderElection": {"leaseDuration": "9999999h"}}, "is too long"),
    "a rate past 32 bits": ({"clientConnection": {"qps": 1e50}}, "qps: is too large"),
    "insecure with a CA": (with_tls(insecure=True, caFile="ca.crt"), "cannot go with a CA"),
    "a CA that is not base64": (with_tls(caData="ca.crt"), "caData: must be the base64 of a PEM"),
    "a CA that is not PEM": (with_tls(caData="YWJj"), "caData: must be the base64 of a PEM"),
}
WITHOUT_PROFILES = yaml.safe_dump({key: ATTACHED[key] for key in ATTACHED if key != "profiles"})
MERGING = WITHOUT_PROFILES + "profiles:\n- {schedulerName: a, <<: &all {plugins: {}}}\n- <<: *all\n"
# Each text, and its fault if kube-scheduler cannot read it.
SYNTAX = {
    "a comment above ---": ("# ours\n---\n" + WITHOUT_PROFILES, None),
    "an empty first document": ("---\n---\n" + WITHOUT_PROFILES, "only the first document"),
    "a merge": (MERGING + "  schedulerName: b\n", None),
    "a merge that is overridden": (
        MERGING + "  schedulerName: b\n  plugins: {score: {}}\n",
        "profiles[1].plugins: also comes from `<<`",
    ),
    "JSON with a byte-order mark": ("\ufeff" + json.dumps(ATTACHED), None),
    "JSON and then ---": (json.dumps(ATTACHED) + "\n---\n", "wants plain JSON"),
    "YAML in braces": (yaml.safe_dump(ATTACHED, default_flow_style=True), "wants plain JSON"),
}
NOT_SCHEDULING = {
    "filter without its preFilter": (
        at("preFilter", disabled=["NodePorts"]),
        'plugins.preFilter: "NodePorts" fails every pod at filter',
    ),
    "no time to retry a renewal": (
        {"leaderElection": {"renewDeadline": "2400ms"}},
        "renewDeadline: must be longer than 1.2 times retryPeriod",
    ),
    "a lease that cannot be made": (
        {"leaderElection": {"resourceName": "My_Scheduler"}},
        'resourceName: "My_Scheduler" is not a valid name',
    ),
    "an unknown encoding": ({"clientConnection": {"contentType": "json"}}, "contentType: must be"),
}


def checked(folder, document):
    text = document if isinstance(document, str) else yaml.safe_dump(document)
    return moorage("scheduler-config", "--check", saved(folder, text, ".yaml"))


@pytest.mark.parametrize("name", NOT_LOADED | NOT_SCHEDULING)
def test_what_kube_scheduler_cannot_run_does_not_pass(tmp_path, name):
    change, expected = (NOT_LOADED | NOT_SCHEDULING)[name]
    result = checked(tmp_path, ATTACHED | change)
    (fault,) = [line for line in result.stderr.splitlines() if not line.startswith("warning")]
    assert (result.exit_code, result.stdout) == (1, "")
    assert expected in fault


def test_a_policy_is_sent_to_convert(tmp_path):
    extender = OWN | {"httpTimeout": 5 * 10**9}
    result = checked(tmp_path, {"apiVersion": "v1", "kind": "Policy", "extenders": [extender]})
    assert result.exit_code == 1
    assert "kind: a current kube-scheduler cannot load Policy; `moorage convert`" in result.stderr


@pytest.mark.parametrize("name", SYNTAX)
def test_only_syntax_that_kube_scheduler_reads_passes(tmp_path, name):
    text, expected = SYNTAX[name]
    result = checked(tmp_path, text)
    assert result.exit_code == bool(expected)
    assert [expected in line for line in result.stderr.splitlines()] == [True] * bool(expected)


def test_where_another_extender_binds_moorage_is_not_told_to(tmp_path):
    binder = OTHER | {"bindVerb": "bind"}
    both = checked(tmp_path, ATTACHED | {"extenders": [OWN, binder]})
    assert (both.exit_code, "remove this one if the other needs" in both.stderr) == (1, True)
    one = checked(tmp_path, ATTACHED | {"extenders": [OWN | {"bindVerb": None}, binder]})
    assert (one.exit_code, one.stdout.endswith("attaches Moorage without its bind.\n")) == (0, True)
    assert "extenders[1] already binds" in one.stderr
    assert "a burst can overfill" in one.stderr
    assert "add `bindVerb" not in one.stderr
    optional = OWN | {"bindVerb": None, "ignorable": True}
    assert checked(tmp_path, ATTACHED | {"extenders": [optional, binder]}).exit_code == 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--scheduler-name", "a", "--scheduler-name", "a"], '"a" is given twice'),
        (["--scheduler-name", ""], '"" is empty'),
        (["--scheduler-name", "My_Scheduler"], "also names a Lease"),
        (["--weight", 2**63], "--weight: must be below"),
    ],
)
def test_no_file_is_written_that_kube_scheduler_cannot_run(flags, expected):
    result = moorage("scheduler-config", *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected in result.stderr


def placed(folder, extenders, manifest):
    return moorage(
        "place", "--config", saved(folder, CONFIG | {"extenders": extenders}),
        "--cluster", saved(folder, node("a")), "-f", saved(folder, manifest),
    )  # fmt: skip


@pytest.mark.parametrize(
    ("extenders", "fits"),
    [
        pytest.param([OWN, OTHER | CARD], True, id="another's is left to it"),
        pytest.param([OTHER | CARD, OWN], True, id="in either order"),
        pytest.param([OTHER | CARD | {"filterVerb": "fits"}], True, id="a verb that Moorage lacks"),
        pytest.param([OWN | CARD, OTHER], False, id="Moorage counts its own"),
        pytest.param([OTHER | CARD], False, id="a sole entry may be Moorage's"),
        pytest.param([OTHER, OTHER | CARD], False, id="either of two alike may be"),
        pytest.param(
            [OWN | CARD | {"urlPrefix": "https://gateway.example.com/placement"}, OTHER],
            False,
            id="Moorage behind a proxy",
        ),
        pytest.param(
            [OTHER | CARD | {"urlPrefix": DEFAULT_URL}, OTHER | {"bindVerb": "bind"}],
            False,
            id="Moorage with fewer verbs than the other",
        ),
        pytest.param(
            [OWN, OTHER | {"managedResources": [{"name": "example.com/card"}]}],
            False,
            id="what kube-scheduler counts, Moorage does",
        ),
    ],
)
def test_a_resource_that_no_node_lists(tmp_path, extenders, fits):
    result = placed(tmp_path, extenders, pod(limits={"example.com/card": "1"}))
    assert result.exit_code == (0 if fits else 1)
    assert ("Insufficient example.com/card" in result.stdout) != fits
    warnings = configured(CONFIG | {"extenders": extenders}).warnings
    assert ['does not count "example.com/card"' in w.message for w in warnings] == [True] * fits


def test_a_policy_leaves_anothers_resource_too_before_and_after_it_is_converted(tmp_path):
    policy = {"apiVersion": "v1", "kind": "Policy", "extenders": [OTHER | CARD | {"bindVerb": "b"}]}
    old, new = configured(policy), configured(moorage("convert", saved(tmp_path, policy)).stdout)
    ignored = [each.profiles[0].args["NodeResourcesFit"].ignored_resources for each in (old, new)]
    assert ignored == [["example.com/card"]] * 2
    assert 'does not count "example.com/card"' in old.warnings[0].message


def test_the_check_says_that_moorage_must_know_of_anothers_resource(tmp_path):
    result = checked(tmp_path, ATTACHED | {"extenders": [OWN, OTHER | CARD]})
    assert result.exit_code == 0
    assert 'Moorage refuses nodes that lack "example.com/card", unless' in result.stderr


def test_tls_files_may_be_on_kube_schedulers_machine(tmp_path):
    document = CONFIG | with_tls(caFile=str(tmp_path / "ca.crt"))
    assert placed(tmp_path, document["extenders"], pod()).exit_code == 0
    (warning,) = configured(document).warnings
    assert warning.field == "extenders[1].tlsConfig.caFile"


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "s"}, "data": data}


def in_a_manifest(text):
    around = "kind: ServiceAccount\n---\napiVersion: v1\nkind: ConfigMap\ndata:\n  note: hello\n"
    return (
        f"{around}  config.yaml: | # ours\n{textwrap.indent(text, '    ')}---\nkind: Deployment\n"
    )


PACKER = yaml.safe_dump(ATTACHED | {"profiles": [{"schedulerName": "packer"}]}, sort_keys=False)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(in_a_manifest(PACKER), id="among other objects"),
        pytest.param(json.dumps(config_map(config=PACKER)), id="as JSON"),
        pytest.param(yaml.safe_dump({"kind": "List", "items": [config_map(a=PACKER)]}), id="List"),
    ],
)
def test_a_configuration_in_a_config_map_is_read(tmp_path, text):
    assert "profile packer" in moorage("check", saved(tmp_path, text)).stdout
    assert checked(tmp_path, text).exit_code == 0
    assert yaml.safe_load(moorage("convert", saved(tmp_path, text)).stdout) == yaml.safe_load(
        PACKER
    )


def test_a_policy_in_a_config_map_is_read():
    policy = json.dumps({"kind": "Policy", "apiVersion": "v1", "priorities": []}, indent=1)
    configuration = configured(config_map(**{"policy.cfg": policy}))
    assert (configuration.version.name, configuration.profiles[0].weights) == ("Policy", {})


@pytest.mark.parametrize("slip", ["wieght: 5", "weight: 5: 6", "bindVerb: again"])
def test_a_fault_in_a_config_map_has_the_line_of_the_file(slip):
    text = in_a_manifest(PACKER.replace("nodeCacheCapable: true", slip))
    with pytest.raises(InvalidInput) as caught:
        configured(text)
    (fault,) = caught.value.faults
    assert (fault.file, text.splitlines()[fault.line - 1].strip()) == ("config.yaml", slip)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"a": "b"}, "data: no entry of this ConfigMap holds"),
        ({"a": PACKER, "b": PACKER}, "data.b: is one of 2 configurations"),
        ({"a": PACKER.replace("kind:", "oops: 1\nkind:")}, "config.yaml[a]:2: oops: unknown field"),
    ],
)
def test_a_config_map_that_cannot_be_used_says_why(data, expected):
    with pytest.raises(InvalidInput) as caught:
        configured(config_map(**data))
    assert expected in str(caught.value)
