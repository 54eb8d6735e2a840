import pytest

from jumar.errors import Abstention, UsageError
from jumar.guest import ToolError
from support.domains import ask, load

TOOL = "FIELDS = ['question']\ndef tool(task, n: int): return %s\nTOOLS = [tool]"


def own(folder, source):
    (folder / "mine.py").write_text(source)
    (folder / "tasks.txt").write_text("Why?")
    return load(folder / "mine.py", folder / "tasks.txt")


def test_a_tool_may_take_the_task_and_a_wrong_call_is_the_harnesss_fault(tmp_path):
    domain = own(tmp_path, TOOL % "task.question[n]")
    assert ask(domain, "tool", 0) == "W"
    assert "`tools.tool(n: int)`" in domain.guide
    assert domain.gold() is None
    assert tmp_path / "mine.py" in domain.hidden
    for arguments in ([], ["one"], [9]):
        with pytest.raises(ToolError):
            ask(domain, "tool", *arguments)


def test_a_tool_that_breaks_abstains(tmp_path):
    with pytest.raises(Abstention, match=r"FileNotFoundError.*mine\.py, line 2"):
        ask(own(tmp_path, TOOL % "open(__file__ + '.gone')"), "tool", 0)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("\nFIELDS = [", r"SyntaxError.*line 2"),
        ("", "list in FIELDS"),
        ("FIELDS = 'question'", "list strings in FIELDS"),
        ("FIELDS = GOLD = ['question']", "both FIELDS and GOLD"),
        ("FIELDS = ['question']; GOLD = ['answer']", "both GOLD and grade"),
        ("FIELDS = ['question', 'unit']", r"tasks\.txt:1: the task has no field .unit"),
    ],
)
def test_a_wrong_module_is_explained(tmp_path, source, problem):
    with pytest.raises(UsageError, match=problem):
        own(tmp_path, source)


def test_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "riddles-1.dist-info").mkdir()
    (tmp_path / "riddles-1.dist-info/METADATA").write_text("Name: riddles\nVersion: 1\n")
    (tmp_path / "riddles-1.dist-info/entry_points.txt").write_text(
        "[jumar.domains]\nriddles = riddle_domain\n"
    )
    (tmp_path / "riddle_domain.py").write_text("FIELDS = ['riddle']")
    (tmp_path / "tasks.txt").write_text("Why?")
    monkeypatch.syspath_prepend(tmp_path)
    assert load("riddles", tmp_path / "tasks.txt").tasks[0].fields == {"riddle": "Why?"}
    with pytest.raises(UsageError, match="one of: sql, code, ds1000, repo, riddles"):
        load("ridles", tmp_path / "tasks.txt")
