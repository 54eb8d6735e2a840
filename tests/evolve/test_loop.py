import json
import re
from types import SimpleNamespace

import pytest

from jumar.admission.receipts import verify_receipt
from jumar.agents.protocol import Choose, Reply
from jumar.config import AgentSettings, Caps
from jumar.errors import Abstention, UsageError
from jumar.evolve import method
from jumar.evolve.events import Committed, GoldRead, Leak
from jumar.evolve.history import Evolution
from jumar.evolve.plan import HarnessLimits
from jumar.project import Project
from jumar.store.runs import Journal
from support.domains import swebench
from support.evolution import (
    CAREFUL,
    CARELESS,
    Scripted,
    choose,
    harness,
    project_in,
    question,
    right_query,
    solver,
    stream,
)
from support.model_server import Fault, ModelServer

HANGS = "def solve(task, tools):\n    while True: pass  # careful\n"


def by_revision(*sources):
    return lambda request, workspace: dict(enumerate(sources, 1)).get(request.revision)


def right(result, *arms):
    return [result.details["scores"][arm]["correct"] for arm in arms]


def test_a_better_harness_is_committed_carried_over_and_measured(project, solver_server):
    result, past = project.evolve(solver_server, best_of_n=True, round_trip=True)

    assert (result.verdict, result.reason.code) == ("admitted", "harness-evolved")
    assert past.harness_file.read_text() == CAREFUL == project.trees.read(result.tree, "harness.py").decode()
    assert [batch.opened.incumbent for batch in past.batches] == ["h0", "h1"]
    assert right(result, "baseline", "prequential", "committed", "best_of_n") == [0, 2, 4, 0]
    assert [batch.measured.draws for batch in past.batches] == [2, 1]
    assert sorted(call.temperature for call in solver_server.calls if call.temperature) == [0.8, 0.8]
    assert result.usage.calls == len(solver_server.calls) + 3
    assert len(solver_server.calls) <= past.began.estimate.solver_calls
    assert verify_receipt(result.receipt).predicate["labels_used_for_rollback"] is False
    assert {proxy.name: proxy.finding for proxy in past.traces(1, "h1")[0].proxies}[
        "round-trip"
    ] == "unchecked"
    folder = past.folder / "batches/001"
    assert json.loads((folder / "judge.json").read_text())["reason"] == "It says careful."
    assert json.loads((folder / "rollback.json").read_text())["good"] == "h1"
    assert json.loads((folder / "scores.json").read_text())["committed"] == {"correct": 2, "total": 2}
    assert (folder / "candidates/h1.py").read_text() == (folder / "harness.py").read_text()
    order = [type(event) for event in project.store.runs.journal(result.run).read(Committed, GoldRead)]
    assert order == [Committed, GoldRead] * 2


def test_scrambled_or_missing_gold_changes_no_prompt_and_no_commit(tmp_path):
    outcomes = {}
    for name, gold in {"true": right_query, "scrambled": lambda n: right_query(n + 1), "none": None}.items():
        with project_in(tmp_path / name) as project, ModelServer(solver) as server:
            agent = Scripted(by_revision(CAREFUL, CARELESS, None, harness("Again, careful.")))
            result, past = project.evolve(server, agent, tasks=stream(project.root, gold=gold), branches=2)
            commits = [(batch.committed, batch.reviewed) for batch in past.batches]
            asked = [call.prompt for call in server.calls]
            outcomes[name] = agent.seen, commits, result.tree, asked, result.details["scores"]

    assert outcomes["true"][:4] == outcomes["scrambled"][:4]
    assert outcomes["true"][:3] == outcomes["none"][:3]  # without gold the baseline is not run
    assert "GOLDEN" not in repr(outcomes)
    assert [outcomes[name][4]["committed"]["correct"] for name in ("true", "scrambled")] == [4, 0]
    assert outcomes["none"][4] is None


def test_branches_keep_their_roles_and_fall_back_on_their_parents(project, solver_server):
    pasted = f"# {question(3).upper()}\n{CAREFUL}"
    table = f"def solve(task, tools):\n    return {right_query(0)!r}\n"
    proposals = by_revision(CAREFUL, "def solve(:", pasted, CARELESS, "import nothing", table)
    agent = Scripted(proposals)
    result, past = project.evolve(solver_server, agent, batch_size=4, branches=3, rounds=2)

    [batch] = past.batches
    assert [(p.role, p.parent, p.outcome) for p in batch.proposals] == [
        ("repair", "h0", "child"),
        ("exploration", "h0", "refused"),
        ("audit", "h0", "refused"),
        ("repair", "h1", "child"),
        ("exploration", "h0", "refused"),
        ("audit", "h0", "refused"),
    ]
    reasons = [proposal.reason for proposal in batch.proposals if proposal.outcome == "refused"]
    for reason, cause in zip(reasons, ["line 1", "words of task", "nothing", "an answer to"], strict=True):
        assert cause in reason
    _, prompt, files = agent.seen[5]
    assert "independent exploration" in prompt
    assert reasons[0] in prompt
    assert (files["harness.py"], files["candidates/h1.py"]) == (past.source("h0"), CAREFUL)
    assert right_query(1) in files["traces/h1.md"]
    assert batch.committed.pool == ["h0", "h1", "h3"]  # every round's children, and none that was refused
    assert past.harness == "h1"
    assert past.lineage("h3") == ["h0", "h1", "h3"]
    assert "+    return tools.llm(task.question + ' Be careless.')" in past.diff("h3")
    assert right(result, "pool_best", "chosen") == [4, 4]


def test_a_judge_probes_with_the_tools_and_its_bad_choice_shows_as_regret(project, solver_server):
    def judge(request, workspace):
        if "probe-1" in request.prompt:
            return choose(workspace, "careless")
        (workspace / "probe.py").write_text(
            "def solve(task, tools):\n    return f\"saw {tools.sql(task.answers['h1'])}\"\n"
        )
        return None

    agent = Scripted(by_revision(CAREFUL, CARELESS), judge)
    result, past = project.evolve(solver_server, agent, limit=2, branches=2)

    assert "saw [['Bo']]" in agent.seen[4][2]["traces/probe-1.md"]
    assert (past.batches[0].committed.probes, past.harness) == (["probe-1"], "h2")
    assert result.details["scores"]["judge_regret"]["estimate"] == 1


def test_a_judge_that_only_probes_keeps_the_incumbent(project, solver_server):
    def judge(request, workspace):
        (workspace / "probe.py").write_text("def solve(")

    result, past = project.evolve(solver_server, Scripted(judge=judge), limit=1)

    assert (result.reason.code, past.batches[0].committed.outcome) == ("harness-kept", "judge-failed")
    assert "does not load" in project.scripted.seen[4][2]["traces/probe-2.md"]
    assert len(project.scripted.seen) == 4


def test_a_harness_that_times_out_is_rolled_back_without_labels(project, solver_server):
    tasks = stream(project.root, 1, gold=None)
    result, past = project.evolve(
        solver_server, Scripted(by_revision(HANGS)), tasks=tasks, budget=HarnessLimits(seconds=0.3)
    )

    [batch] = past.batches
    assert (batch.committed.candidate, batch.reviewed.ruling, past.harness) == ("h1", "rolled-back", "h0")
    assert result.reason.code == "harness-kept"


def test_held_out_labels_roll_back_and_so_can_a_person(project, solver_server):
    agent = Scripted(
        by_revision(CAREFUL, None, CARELESS), lambda request, workspace: choose(workspace, "Be care")
    )
    held_out = stream(project.root, 2, name="held.jsonl", first=10)
    result, past = project.evolve(solver_server, agent, held_out=held_out)

    assert [(b.reviewed.ruling, b.reviewed.harness) for b in past.batches] == [
        ("promoted", "h1"),
        ("rolled-back", "h1"),
    ]
    assert verify_receipt(result.receipt).predicate["labels_used_for_rollback"] is True
    assert "number 10" not in repr(agent.seen)
    assert project.store.runs.journal(result.run).last(Leak).tasks == ["1", "2"]
    assert right(result, "chosen", "committed") == [2, 4]

    with pytest.raises(UsageError, match="h2 is not a good version"):
        method.roll_back(project, to="h2", by="me")
    undone = method.roll_back(project, by="me")
    assert (past.harness_file.read_text(), undone.details["scores"]) == (past.source("h0"), None)
    assert project.trees.read(verify_receipt(undone.receipt).tree, "harness.py").decode() == past.source("h0")
    with pytest.raises(UsageError, match="no version before h0"):
        method.roll_back(project, by="me")
    assert project.report(past.run).scores is None
    redone = method.roll_back(project, to="h1", by="me")
    assert (redone.tree, redone.details["scores"]) == (result.tree, result.details["scores"])
    with pytest.raises(UsageError, match="h1 is in force already"):
        method.roll_back(project, to="h1", by="me")


def test_caps_are_hard_and_a_resume_pays_for_nothing_twice(project, solver_server):
    result, _ = project.evolve(solver_server, caps=Caps(calls=4), workers=4)
    assert (result.verdict, result.reason.code) == ("abstained", "cap-reached")
    assert len(solver_server.calls) + len(project.scripted.seen) == result.usage.calls == 4

    assert project.resume().usage.calls == 4
    with pytest.raises(UsageError, match="not finished"):
        method.roll_back(project, by="me")
    done = method.resume(project, None, Caps(calls=100))
    assert (done.verdict, right(done, "committed")) == ("admitted", [4])
    assert len({call.prompt for call in solver_server.calls}) == len(solver_server.calls) == 8
    assert done.usage.calls == 8 + 3


def test_the_cap_on_time_stops_a_harness_that_hangs(project, solver_server):
    (project.root / "hangs.py").write_text(
        "import time\ndef solve(task, tools):\n    tools.sql('SELECT 1')\n    time.sleep(80)\n"
    )
    result, past = project.evolve(solver_server, harness=str(project.root / "hangs.py"), caps=Caps(seconds=3))

    assert (result.verdict, result.reason.code) == ("abstained", "cap-reached")
    assert past.traces(1, "h0") == []  # being stopped is not the harness's fault


def test_a_run_stopped_after_each_event_ends_as_one_that_was_not(project, solver_server, monkeypatch):
    record = Journal.record

    def record_and_die(journal, event):
        record(journal, event)
        if event.type.startswith(("evolve.", "agent.")) and not isinstance(event, GoldRead):
            raise SystemExit
        return event

    def stop_once_begun(news):
        monkeypatch.setattr(Journal, "record", record_and_die)

    calls = []
    project.scripted = Scripted(lambda request, workspace: calls.append(request.revision) or CAREFUL)
    monkeypatch.setattr(Journal, "note", lambda journal, text: stop_once_begun(text))
    with pytest.raises(SystemExit):
        method.evolve(project, project.plan(solver_server, limit=2, batch_size=1))
    for _ in range(30):
        try:
            result = project.resume()
            break
        except SystemExit:
            continue

    past = Evolution.open(project.store)
    assert right(result, "baseline", "prequential", "committed") == [0, 1, 2]
    assert [[proposal.outcome for proposal in batch.proposals] for batch in past.batches] == [
        ["child"],
        ["unchanged"],
    ]
    assert (calls, len(solver_server.calls)) == ([1, 3], 4)


def test_a_fault_of_the_solver_abstains_and_changed_input_is_noticed(project):
    with ModelServer([solver, solver, Fault(500), solver]) as server:
        result, past = project.evolve(server, limit=2)
        assert (result.verdict, result.reason.code) == ("abstained", "model-unavailable")

        stream(project.root, first=1)
        with pytest.raises(UsageError, match="not those that run"):
            project.resume()
        stream(project.root)
        traces = past.folder / "batches/001/traces/h0.jsonl"
        honest = traces.read_text()
        traces.write_text(honest.replace("email", "name"))
        assert project.resume().reason.code == "traces-changed"
        traces.write_text(honest)
        assert right(project.resume(), "committed") == [2]


def test_a_prompt_too_long_for_the_solver_is_the_harnesss_fault(project):
    overflow = Fault(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded")
    with ModelServer(overflow) as server:
        result, past = project.evolve(server, Scripted(by_revision()), limit=1)

    assert result.verdict == "admitted"
    assert "too long" in past.traces(1, "h0")[0].error


def test_a_refused_prompt_loses_its_task_unless_every_prompt_is_refused(project):
    filtered = Fault(400, "The response was filtered.", "content_filter")
    with ModelServer(filtered) as server:
        result, past = project.evolve(server, limit=2, round_trip=True)
        assert (result.verdict, result.reason.code) == ("abstained", "model-refused")

        server.script = lambda call: filtered if re.search("number 0|SELECT", call.prompt) else solver(call)
        assert right(project.resume(), "committed") == [1]

    lost, answered = past.traces(1, "h1")
    assert "refused the prompt" in lost.error
    assert (answered.proxies[-1].name, answered.proxies[-1].finding) == ("round-trip", "unchecked")


def test_one_harnesss_temperature_does_not_cost_the_others_theirs(project):
    hot = "def solve(task, tools):\n    return tools.llm(task.question, temperature=1.5)\n"
    out_of_range = Fault(400, "temperature: range: 0..1")
    with ModelServer(lambda call: out_of_range if call.temperature else solver(call)) as server:
        project.evolve(server, Scripted(by_revision(hot, CAREFUL)), limit=1, rounds=2)

    assert [call.temperature for call in server.calls] == [0, 1.5, None, 0]


def test_an_agent_that_only_crashes_abstains_and_a_resume_asks_again(project, solver_server):
    crashing = SimpleNamespace(name="crashing", call=lambda *_: Reply(None, failure="It exited with 1."))
    result, _ = project.evolve(solver_server, crashing, branches=2)
    assert (result.verdict, result.reason.code) == ("abstained", "agent-failed")
    assert "exited with 1" in result.reason.message
    assert project.resume().reason.code == "agent-failed"
    assert len(solver_server.calls) == 2

    project.scripted = Scripted()
    assert right(project.resume(), "committed") == [4]
    assert min(project.scripted.seen) == 5


def test_the_control_takes_the_same_tasks_in_another_order(project, solver_server):
    _, past = project.evolve(solver_server, Scripted(by_revision()))
    shuffled = Evolution.open(project.store, method.control(project, None, seed=1).run)

    orders = [[task for batch in run.batches for task in batch.opened.tasks] for run in (past, shuffled)]
    assert orders[0] == sorted(orders[1]) != orders[1]
    assert project.report(past.run).scores["shuffled"]["total"] == 4


def test_without_confinement_it_needs_the_flag_which_the_receipt_records(project, solver_server, monkeypatch):
    monkeypatch.setenv("JUMAR_SANDBOX", "process")
    with pytest.raises(Abstention, match="--unconfined"):
        method.evolve(project, project.plan(solver_server).model_copy(update={"unconfined": False}))
    assert not solver_server.calls

    result, _ = project.evolve(solver_server, Scripted(judge=lambda *_: Choose(candidate="h0")), limit=1)
    claims = verify_receipt(result.receipt).predicate
    assert (claims["unconfined"], claims["sandbox"], claims["candidate"]) == (True, "process", "h0")


def test_a_plain_model_proposes_probes_and_judges(tmp_path, solver_server):
    probe = "probe.py\n```python\ndef solve(task, tools):\n    return str(tools.sql('SELECT 6 * 7'))\n```"

    def agent(call):
        if "Improve `harness.py`" in call.prompt:
            return f"harness.py\n```python\n{CAREFUL}```"
        return (
            '{"action": "choose", "candidate": "h1", "reason": "It names."}'
            if "[[42]]" in call.prompt
            else probe
        )

    with ModelServer(agent) as server, Project.open(tmp_path) as project:
        settings = AgentSettings(model="scripted", base_url=server.url)
        result = method.evolve(project, project_in(tmp_path).plan(solver_server, limit=1, agent=settings))

    assert result.details["lineage"] == ["h0", "h1"]
    assert "SELECT email FROM customer" in server.calls[0].prompt  # the proposer was shown the traces
    assert right_query(0) in server.calls[1].prompt  # and the judge the matrix


def test_a_repo_run_leaves_predictions_for_swebenchs_evaluator(project, solver_server):
    (project.root / "idle.py").write_text("def solve(task, tools):\n    return ''\n")
    given = {"domain": "repo", "tasks": swebench(project.root), "options": {"test": "true"}}
    result, past = project.evolve(
        solver_server, Scripted(by_revision()), harness=str(project.root / "idle.py"), **given
    )

    row = json.loads((past.folder / "batches/001/predictions.jsonl").read_text())
    assert row == {"instance_id": "shop__cart-1", "model_name_or_path": "scripted", "model_patch": ""}
    assert result.details["scores"] is None  # its one task's gold fails here, so it counts for nobody
