import traceback

import pytest

from jumar.errors import JumarError
from jumar.evolve.domains import Exporting
from jumar.guest import ToolError
from support import domains
from support.domains import ask, load

KEY = "sk-0123456789-abcdefghijklmnopqrstuvwxyz"
IMPORTS = """
import contextlib, os, sys
from jumar import ToolError, UsageError
from jumar.evolve.domains import Finding, Grade, Observation, Proxy, Task
KEY = os.environ["SERVICE_API_KEY"]
"""
SIMPLE = """
FIELDS, GOLD = ["question"], ["answer"]
def tool(key=KEY):
    at("tool")
    return {KEY: [KEY]}
TOOLS = [tool]
def check(task, answer):
    at("observe")
    return {KEY: True}
def grade(task, answer): return at("grade")
at("import")
"""
FULL = """
class Mine:
    name, hidden, tasks = "mine", [], [Task("1", "Why?", {})]
    guide = property(lambda self: at("guide") or KEY)
    starters = property(lambda self: at("starters") or {"bare": KEY})
    @contextlib.contextmanager
    def tools(self, task):
        at("enter")
        yield {"tool": lambda: at("tool") or (KEY,)}
        at("exit")
    def observe(self, task, answer, model=None):
        return at("observe") or Observation([Proxy("runs", Finding.FAILED, KEY)], KEY)
    def gold(self): return at("gold") or self
    def grade(self, task, answer): return at("grade") or Grade(False, KEY)
    def reference(self, task): return at("reference")
    def predictions(self, answers, model): return at("predictions") or ""
    def close(self): at("close")
def open_domain(source): return at("open") or Mine()
"""
PLACES = [(SIMPLE, place) for place in ("import", "tool", "observe", "grade")] + [
    (FULL, place)
    for place in "open guide starters enter tool exit observe gold grade reference predictions close".split()
]


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", KEY)


def assert_redacted(text):
    """No ten characters of the key are left, as clipping it first could leave them."""
    assert [KEY[n : n + 10] for n in range(len(KEY) - 9) if KEY[n : n + 10] in text] == []


def own(folder, source, place="", failure="pass"):
    (folder / "mine.py").write_text(
        f"{IMPORTS}def at(place):\n    if place == {place!r}: {failure}\n{source}"
    )
    return load(folder / "mine.py", domains.write_lines(folder / "t.jsonl", [{"question": "?", "answer": 1}]))


def use(domain):
    """Call all that the loop calls, and return all that it is given."""
    task, gold = domain.tasks[0], domain.gold()
    given = [domain.guide, domain.starters, ask(domain, "tool"), domain.observe(task, "a")]
    given += [gold.grade(task, "a"), gold.reference(task)]
    given += [domain.predictions({}, "")] if isinstance(domain, Exporting) else []
    domain.close()
    return repr(given)


@pytest.mark.parametrize(("source", "place"), PLACES, ids=[place for _, place in PLACES])
@pytest.mark.parametrize("failure", ["raise OSError(KEY)", "sys.exit(KEY)", "raise UsageError('x', KEY)"])
def test_an_exception_in_a_users_domain_names_its_cause_without_the_key(tmp_path, source, place, failure):
    with pytest.raises(JumarError, match=r"\[redacted\]") as caught:
        use(own(tmp_path, source, place, failure))
    assert_redacted("".join(traceback.format_exception(caught.value)))
    wanted = "x" if "Usage" in failure else "bad-domain" if place in ("import", "open") else "domain-failed"
    assert caught.value.reason.code == wanted


@pytest.mark.parametrize("source", [SIMPLE, FULL], ids=["simple", "full"])
def test_what_a_users_domain_returns_is_redacted(tmp_path, source):
    given = use(own(tmp_path, source))
    assert "[redacted]" in given
    assert_redacted(given)


@pytest.mark.parametrize(
    ("source", "error"), [(SIMPLE, "ValueError"), (FULL, "ToolError")], ids=["simple", "full"]
)
def test_a_tools_refusal_is_redacted_and_a_wrong_call_is_refused(tmp_path, source, error):
    domain = own(tmp_path, source, "tool", f"raise {error}(KEY)")
    with pytest.raises(ToolError, match=r"\[redacted\]$"):
        ask(domain, "tool")
    with pytest.raises(ToolError, match=r"^tool: "):
        ask(domain, "tool", 1, 2)


def test_a_key_in_a_database_is_redacted_wherever_its_cell_is_cut(tmp_path):
    domain = load("sql", domains.bird(tmp_path))
    for before in (0, 80, 980):
        query = f"SELECT '{'x' * before}{KEY}{'x' * 2000}'"
        ((cell,),) = ask(domain, "sql", query)
        assert cell == f"{'x' * before}[redacted]{'x' * 2000}"[:1000] + "…"
        assert_redacted(repr(domain.observe(domain.tasks[0], query)))
    with pytest.raises(ToolError, match=r"no such table: \[redacted\]"):
        ask(domain, "sql", f"SELECT * FROM '{KEY}'")


def test_a_key_that_code_prints_is_redacted_wherever_it_is_clipped(tmp_path):
    domain = load("code", domains.livecodebench(tmp_path))
    task = domain.tasks[0]
    for answer in (
        f"print('x' * 15 + '{KEY}' * 900)",
        f"sys.exit('{KEY}')",
        f"sys.exit('x' * 970 + '{KEY}')",
    ):
        given = [ask(domain, "run", answer), ask(domain, "test", answer), domain.observe(task, answer)]
        for each in map(repr, [*given, domain.gold().grade(task, answer)]):
            assert "[redacted]" in each
            assert_redacted(each)
