"""Moorage against what real kube-scheduler binaries did."""

from collections import Counter

import pytest

from moorage.documents.faults import InvalidInput
from tests.support import Service, configured, recorded


def by_name(*files, keep=lambda case: True):
    cases = [case for file in files for case in recorded(file) if keep(case)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


@by_name("decisions", "volumes", "differential")
async def test_decisions(case):
    service = Service(case["cluster"], case["profile"])
    for ask in case["asks"]:
        for form in ("pod", "manifest"):
            answer = await service.explain(ask[form])
            assert sorted(row["node"] for row in answer["feasible"]) == ask["feasible"]
            reasons = Counter(reason for row in answer["rejected"] for reason in row["reasons"])
            assert reasons == ask["reasons"]
            for row in answer["feasible"] if "scores" in ask else ():
                wanted = {name: scores[row["node"]] for name, scores in ask["scores"].items()}
                assert nonzero(row["plugins"]) == nonzero(wanted)
        assert sorted((await service.verb("filter", ask["pod"]))["NodeNames"]) == ask["feasible"]


@by_name("config", "policy", keep=lambda case: "error" not in case)
def test_expansion(case):
    profiles = {profile.name: profile for profile in configured(case["config"]).profiles}
    assert {name: each.plugin_lists() for name, each in profiles.items()} == case["profiles"]
    for name, wanted in case.get("pluginConfig", {}).items():
        assert says_all(profiles[name].plugin_config(as_scheduler_reads=True), wanted)


@by_name("config", "policy", keep=lambda case: "error" in case)
def test_errors(case):
    with pytest.raises(InvalidInput) as caught:
        configured(case["config"])
    assert [word for word in case["mentions"] if word not in str(caught.value)] == []


def nonzero(scores):
    return {name: score for name, score in scores.items() if score}


def says_all(got, wanted):
    """Moorage may spell out further defaults."""
    if isinstance(wanted, dict):
        return all(says_all(got[key], value) for key, value in wanted.items())
    return got == wanted
