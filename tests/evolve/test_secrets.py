"""A secret reaches no trace, ledger or agent, while grading and tools get the exact answer."""

import pytest

from jumar.evolve.harness.traces import trace_of
from jumar.evolve.search.audit import MemorisationAudit
from jumar.guest import Fault, GuestResult, ToolCall
from jumar.store.runs import Journal
from support.domains import write_lines
from support.evolution import Scripted, choose

KEY = 'sk-0123456789-"abcdefghijklmnopqrstuvwxyz'
DOMAIN = """
FIELDS, GOLD = ["question"], ["gold"]
def is_exact(text: str): return text == "use postgres"
TOOLS = [is_exact]
def check(task, answer): return {"exact": is_exact(answer)}
def grade(task, answer): return answer == task.gold
"""
HARNESS = """
def solve(task, tools):
    name = "post" + "gres"
    print(name)
    if "fail" in task.question:
        raise ValueError(name)
    return f"use {name}" if tools.is_exact(text=f"use {name}") else "wrong"
"""
PROBE = "def solve(task, tools):\n    return f\"exact: {tools.is_exact(task.answers['h0'] or '')}\"\n"


def probe_then_choose(request, workspace):
    if "probe-1" in request.prompt:
        return choose(workspace, "again")
    (workspace / "probe.py").write_text(PROBE)
    return None


@pytest.fixture
def evolve(project, solver_server, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    (project.root / "mine.py").write_text(DOMAIN)
    (project.root / "start.py").write_text(HARNESS)
    records = [{"question": question, "gold": "use postgres"} for question in ("Is it postgres?", "fail")]
    files = {
        "domain": str(project.root / "mine.py"),
        "harness": str(project.root / "start.py"),
        "options": {},
    }
    agent = Scripted(lambda request, workspace: f"{HARNESS}# again\n", probe_then_choose)
    return lambda: project.evolve(
        solver_server, agent, tasks=write_lines(project.root / "t.jsonl", records), **files
    )


def test_a_secret_is_stored_and_shown_nowhere_and_its_answer_is_graded_right(project, evolve):
    result, past = evolve()

    assert result.details["scores"]["committed"]["correct"] == 1
    answered, failed = past.traces(1, "h1")
    assert (answered.answer, answered.proxies[0].finding) == ("use [redacted $POSTGRES_PASSWORD]", "passed")
    assert "ValueError: [redacted]" in failed.error
    assert past.traces(1, "probe-1")[0].answer == "exact: True"
    assert "postgres" not in repr(project.scripted.seen)
    stored = [path for path in project.store.folder.rglob("*") if path.is_file()]
    assert past.folder / "batches/001/traces/h1.jsonl" in stored
    assert [path for path in stored if b"postgres" in path.read_bytes()] == []


def test_a_resumed_run_grades_the_exact_answer_or_names_the_changed_variable(project, evolve, monkeypatch):
    record = Journal.record

    def die_before_grading(journal, event):
        if event.type == "evolve.gold-read":
            raise SystemExit
        return record(journal, event)

    with monkeypatch.context() as patched:
        patched.setattr(Journal, "record", die_before_grading)
        with pytest.raises(SystemExit):
            evolve()
    monkeypatch.setenv("POSTGRES_PASSWORD", "something-else")
    stopped = project.resume()
    assert (stopped.verdict, stopped.reason.code) == ("abstained", "secret-changed")
    assert "$POSTGRES_PASSWORD" in stopped.reason.message

    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    assert project.resume().details["scores"]["committed"]["correct"] == 1


@pytest.mark.parametrize("before", [0, 1980, 10_000])
def test_a_secret_is_concealed_before_its_text_is_clipped_or_quoted(monkeypatch, before):
    monkeypatch.setenv("SERVICE_API_KEY", KEY)
    text = f"{'x' * before}{KEY}{'y' * 3980}{KEY}{'z' * 3980}"
    calls = [ToolCall(text, [text, [{text: text}]], {text: text}, [text]), ToolCall("t", [], {}, None, text)]
    answered = trace_of("1", GuestResult(text, output=text, calls=calls))
    stored = answered.model_dump_json() + trace_of("1", GuestResult(None, Fault.EXCEPTION, text)).error

    assert [KEY[n : n + 8] for n in range(len(KEY) - 7) if KEY[n : n + 8] in stored] == []
    assert answered.exact_answer == text


def test_an_answer_cannot_ask_for_a_variables_value(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", KEY)
    assert (
        trace_of("1", GuestResult("[redacted $SERVICE_API_KEY]")).exact_answer
        == "[redacted $SERVICE_API_KEY]"
    )


def test_a_pasted_answer_is_found_though_its_trace_conceals_a_part(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    answer = "SELECT name FROM postgres.users"
    seen = trace_of("1", GuestResult(answer)).model_copy(update={"fingerprint": "works"})
    assert MemorisationAudit([], []).pasted_answer([f"x = {answer!r}"], [], [seen], [])
