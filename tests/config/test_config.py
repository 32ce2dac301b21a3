import textwrap

import pytest

from moorage.documents.faults import InvalidInput
from moorage.sdk import Plugin, PluginArgs
from moorage_plugins.node_resources.strategies import STRATEGIES
from tests.harness.moorage import saved
from tests.support import CONFIG, configured, enabled, moorage, with_plugins

HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


class A(Plugin):
    class Args(PluginArgs):
        max_price: int = 50
        zones: tuple[str, ...] = ()

    def filter_node(self, state, pod, node): ...
    def score_node(self, state, pod, node): ...


B, C = type("B", (A,), {}), type("C", (A,), {})


def resolved(profile):
    return configured(CONFIG | {"profiles": [profile]}, [A, B, C]).profiles[0]


def faults(text):
    with pytest.raises(InvalidInput) as caught:
        configured(HEAD + textwrap.dedent(text).lstrip("\n"), [A])
    return [str(fault) for fault in caught.value.faults]


def test_a_plugin_listed_only_at_filter_runs_after_the_defaults():
    filters = resolved({"plugins": {"filter": enabled("A")}}).points["filter"]
    assert (filters[0], filters[-1], filters.count("A")) == ("NodeUnschedulable", "A", 1)


def test_multi_point_order_has_three_parts():
    multi_point = enabled("PrioritySort", "DefaultBinder", "A", "B", "C", disabled=["*"])
    score = enabled("ImageLocality", "B:5", "A:3")
    weights = resolved({"plugins": {"multiPoint": multi_point, "score": score}}).weights
    assert list(weights.items()) == [("B", 5), ("A", 3), ("C", 1), ("ImageLocality", 1)]


def test_args_are_camel_case_in_the_file():
    args = resolved(with_plugins("A", A={"maxPrice": 7, "zones": ["x"]})).args["A"]
    assert (args.max_price, args.zones) == (7, ("x",))


def test_every_fault_is_reported_at_once_with_its_place_and_remedy():
    assert faults("""
        parallelism: "5"
        parallelism: 0
        profiles:
          - schedulerName: a
            plugins:
              filtr: {}
              score:
                enabled:
                  - name: NodeAfinity
                  - {name: A, weight: 1.5}
            pluginConfig:
              - name: A
                args: {max_price: 3}
        """) == [
        "config.yaml:4: parallelism: appears twice; keep one",
        "config.yaml:4: parallelism: must be above 0, not 0",
        'config.yaml:8: profiles[0].plugins.filtr: unknown field; did you mean "filter"?',
        "config.yaml:11: profiles[0].plugins.score.enabled[0].name: "
        'there is no plugin "NodeAfinity"; did you mean "NodeAffinity"?',
        "config.yaml:12: profiles[0].plugins.score.enabled[1].weight: must be an integer, not 1.5",
        "config.yaml:15: profiles[0].pluginConfig[0].args.max_price: "
        'unknown field; did you mean "maxPrice"?',
    ]


def test_the_two_lines_offered_for_an_empty_point_mend_it():
    broken = "profiles:\n- plugins:\n    multiPoint: {disabled: [{name: '*'}]}\n"
    remedies = [fault.splitlines()[1:] for fault in faults(broken)]
    assert [len(lines) for lines in remedies] == [2, 2]
    mended = configured(HEAD + broken + "".join(f"  {line}\n" for r in remedies for line in r))
    assert mended.profiles[0].points["bind"] == ["DefaultBinder"]


def test_an_unknown_strategy_lists_those_that_exist():
    (fault,) = faults("""
        profiles:
          - pluginConfig:
              - name: NodeResourcesFit
                args:
                  scoringStrategy: {type: BinPack}
        """)
    assert fault == (
        'config.yaml:7: profiles[0].pluginConfig[0].args.scoringStrategy.type: "BinPack" is not '
        f"a strategy; choose from {', '.join(STRATEGIES)}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("profiles: [", "config.yaml:4: not valid YAML", id="broken YAML"),
        pytest.param("---\na: 1", "config.yaml:4: a second document", id="two documents"),
        pytest.param("profiles: [null]", "profiles[0]: must be an object", id="a null entry"),
        pytest.param("profiles: {a: 1}", "profiles: must be a list", id="a map for a list"),
    ],
)
def test_a_malformed_file_gets_one_message(text, expected):
    (fault,) = faults(text)
    assert expected in fault


def test_a_name_that_has_no_effect_is_a_warning():
    profile = {"plugins": {"score": enabled(disabled=["ImageLocalty"])}}
    (warning,) = configured(CONFIG | {"profiles": [profile]}).warnings
    assert 'did you mean "ImageLocality"?' in warning.message


@pytest.mark.parametrize("written", ["NodeMetrics", "nodemetric", "Node-Metric", "Metric"])
def test_args_that_a_plugin_needs_under_a_misspelt_name_are_blamed_on_the_name(written):
    assert faults(f"""
        profiles:
          - plugins: {{multiPoint: {{enabled: [{{name: NodeMetric}}]}}}}
            pluginConfig:
              - name: {written}
                args: {{rules: [{{name: price, label: price}}]}}
        """) == [
        f'config.yaml:6: profiles[0].pluginConfig[0].name: there is no plugin "{written}", '
        'and NodeMetric needs args; did you mean "NodeMetric"?'
    ]


def test_a_plugin_that_needs_args_and_has_no_entry_says_so():
    (fault,) = faults("profiles: [{plugins: {multiPoint: {enabled: [{name: NodeMetric}]}}}]")
    assert fault.endswith('rules: is required; pluginConfig has no entry named "NodeMetric"')


@pytest.mark.parametrize(
    ("written", "meant"), [("NodeResourceFit", "NodeResourcesFit"), ("moorage", "Moorage")]
)
def test_a_misspelt_name_that_kube_scheduler_accepts_is_a_warning(written, meant):
    (warning,) = configured(CONFIG | {"profiles": [with_plugins(**{written: {}})]}).warnings
    assert warning.field == "profiles[0].pluginConfig[0].name"
    assert warning.message.endswith(f'so this has no effect; did you mean "{meant}"?')


def test_check_names_the_misspelling_when_a_plugin_then_fails_to_start(tmp_path):
    plugin = tmp_path / "prices.py"
    plugin.write_text(
        textwrap.dedent("""
        from moorage.sdk import Plugin, PluginArgs

        class Prices(Plugin):
            class Args(PluginArgs):
                table: dict[str, int] = {}

            def __init__(self, args):
                super().__init__(args)
                self.highest = max(args.table.values())

            def score_node(self, state, pod, node): ...
        """)
    )
    document = CONFIG | {"profiles": [with_plugins("Prices", Price={"table": {"a": 1}})]}
    failure, cause = moorage(
        "check", saved(tmp_path, document), "--plugins", plugin
    ).stderr.splitlines()
    assert ("failed to start" in failure, 'did you mean "Prices"?' in cause) == (True, True)


def test_check_prints_a_profiles_terminal_escapes_as_text(tmp_path):
    file = saved(tmp_path, CONFIG | {"profiles": [{"schedulerName": "a\x1b[2J"}]})
    assert "profile 'a\\x1b[2J'" in moorage("check", file).stdout


def test_extenders_change_what_check_shows_but_not_what_moorage_counts():
    managed = [{"name": "example.com/gpu", "ignoredByScheduler": True}]
    (profile,) = configured(CONFIG | {"extenders": [{"managedResources": managed}]}).profiles
    shown = profile.plugin_config(as_scheduler_reads=True)["NodeResourcesFit"]
    assert shown["ignoredResources"] == ["example.com/gpu"]
    assert profile.args["NodeResourcesFit"].ignored_resources is None
