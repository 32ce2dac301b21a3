"""Finding recent decisions through /v1/decisions."""

import pytest

from tests.support import Service, node, pod

KEYS = ["default/web", "default/web-1", "shop/web-1", "shop/cart", "default/db"]


@pytest.fixture
async def listed():
    service = Service([node("a")])
    for namespace, name in (key.split("/") for key in reversed(KEYS)):
        await service.verb("filter", pod() | {"metadata": {"namespace": namespace, "name": name}})
    return lambda **query: service.http.get("/v1/decisions", params=query)


@pytest.mark.parametrize(
    ("query", "found", "total"),
    [
        pytest.param({}, KEYS, 5, id="all, newest first"),
        pytest.param({"pod": "web"}, KEYS[:1], 1, id="pod is exact, in the default namespace"),
        pytest.param({"pod": "shop/web"}, [], 0, id="pod is no prefix"),
        pytest.param({"search": "eb"}, KEYS[:3], 3, id="search finds any part, in any namespace"),
        pytest.param({"search": " Shop/ "}, KEYS[2:4], 2, id="search ignores case and spaces"),
        pytest.param({"search": "web shop"}, KEYS[2:3], 1, id="every word must be found"),
        pytest.param({"search": "w.b"}, [], 0, id="search is no pattern"),
        pytest.param({"search": "web", "pod": "db"}, [], 0, id="both must hold"),
        pytest.param({"search": "web", "offset": 1, "limit": 1}, KEYS[1:2], 3, id="one page"),
        pytest.param({"offset": 5}, [], 5, id="past the end"),
    ],
)
async def test_decisions_are_selected_and_counted(listed, query, found, total):
    answer = (await listed(**query)).json()
    assert ([row["pod"] for row in answer["decisions"]], answer["total"]) == (found, total)


@pytest.mark.parametrize("query", [{"offset": -1}, {"search": "a " * 200}])
async def test_a_bad_parameter_is_named(listed, query):
    reply = await listed(**query)
    assert (reply.status_code, [each["path"] for each in reply.json()["errors"]]) == (422, [*query])
