import textwrap

import pytest

from moorage.documents.faults import InvalidInput
from moorage.framework.registry import load_catalogue
from moorage.sdk import Plugin
from tests.support import Service


def write(folder, body, name="mine.py"):
    (folder / name).write_text("from moorage.sdk import *\n" + textwrap.dedent(body))
    return folder / name


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("def filter_node(self, pod): ...", "write filter_node(self, state, pod, node)"),
        ("def filter_nodes(self, state, pod, node): ...", "rename it filter_node"),
        ("def preFilter(self, state, pod, nodes): ...", "rename it pre_filter"),
        ("async def score_node(self, state, pod, node): ...", "score_node cannot be async"),
        ("def normalize_score(self, state, pod, scores): ...", "needs score or score_node"),
        ("filter = filter_node = lambda *_: None", "both filter and filter_node"),
        ("Args = dict", "Args must be a subclass"),
        ("watches = ['Service']", "watches must be a list"),
        ("def __init__(self): ...", "write __init__(self, args)"),
        ("pass", "no extension point"),
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
    ],
)
def test_a_malformed_plugin_fails_at_load(tmp_path, body, expected):
    file = write(tmp_path, f"class Mine(Plugin):\n    {body}\n")
    with pytest.raises(InvalidInput) as caught:
        load_catalogue([file])
    assert expected in str(caught.value)
    assert (caught.value.faults[0].file, caught.value.faults[0].line) in [
        (str(file), 2),
        (str(file), 3),
    ]


def test_a_built_in_name_cannot_be_taken(tmp_path):
    file = write(tmp_path, "class NodePorts(Plugin):\n    def pre_enqueue(self, pod): ...")
    with pytest.raises(InvalidInput, match='"NodePorts" is taken'):
        load_catalogue([file])


def test_a_folder_may_hold_helpers_and_base_classes(tmp_path):
    write(tmp_path, "import not_installed", "test_mine.py")
    write(tmp_path, "LIMIT = 3", "_limits.py")
    write(tmp_path, """
        from ._limits import LIMIT
        class Base(Plugin):
            limit = LIMIT
        class Mine(Base):
            def pre_enqueue(self, pod): ...
        """)  # fmt: skip
    catalogue = load_catalogue([tmp_path])
    assert (catalogue["Mine"].limit, "Base" in catalogue) == (3, False)


def test_a_plugin_that_cannot_start_stops_start_up():
    class Mine(Plugin):
        def __init__(self, args):
            raise OSError("no price list")

        def pre_enqueue(self, pod): ...

    with pytest.raises(InvalidInput, match=r"Mine failed to start.*no price list"):
        Service(plugins=[Mine])
