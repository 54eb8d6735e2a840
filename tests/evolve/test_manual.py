"""A person as proposer and judge, on a domain of the user's own whose grades are numbers."""

import re
from pathlib import Path

import pytest

from jumar.config import AgentSettings, Caps
from jumar.evolve import method
from jumar.evolve.events import BatchMeasured, Reviewed
from jumar.evolve.plan import EvolvePlan
from jumar.project import Project
from support.domains import write_lines
from support.pages import Reader, as_read

DOMAIN = """
FIELDS, EVIDENCE, GOLD = ["in.text"], ["out"], ["label"]
check = lambda task, answer: "" if isinstance(answer, dict) else "Not an object"
grade = lambda task, answer: answer["part"] if isinstance(answer, dict) else 0.1
"""
BETTER = "def solve(task, tools):\n    return {'part': 0.75, 'saw': sorted(vars(task))}\n"


def test_every_workspace_is_named_and_no_score_is_shown_until_the_end(tmp_path, solver_server):
    (tmp_path / "job.py").write_text(DOMAIN)
    logged = [
        {"in": {"text": f"Ticket {n}"}, "out": "LOGGED", "label": "GOLDEN" if n else ""} for n in range(4)
    ]
    tasks = write_lines(tmp_path / "log.jsonl", [*logged, {"event": "stop"}])
    held_out = write_lines(tmp_path / "held.jsonl", [{"in": {"text": "Another"}, "label": "OTHER"}])
    plan = EvolvePlan(
        domain=str(tmp_path / "job.py"),
        tasks=tasks,
        held_out=held_out,
        unconfined=True,
        solver=solver_server.settings(),
        agent=AgentSettings(name="manual"),
        round_trip=False,
        batch_size=2,
        branches=2,
        rounds=1,
        workers=1,
    )
    news = []

    def workspaces(result):
        return [Path(each) for each in re.findall(r"work in (\S+)", result.reason.message)]

    def keep(workspace):
        (workspace.parent / "action.json").write_text('{"action": "keep", "reason": "Fine."}')

    with Project(tmp_path, None) as project:
        first, second = workspaces(method.evolve(project, plan, news.append))
        read = "".join(file.read_text() for file in first.rglob("*.md"))
        assert ('out: "LOGGED"' in read, "check: failed. Not an object" in read) == (True, True)
        assert "GOLDEN" not in read
        assert not any("LOGGED" in call.prompt for call in solver_server.calls)
        (first / "harness.py").write_text(BETTER)
        keep(second)
        [judge] = workspaces(method.resume(project, None, Caps(), news.append))
        assert '"saw": ["text"]' in (judge / "matrix.md").read_text()
        (judge.parent / "action.json").write_text(
            '{"action": "choose", "candidate": "h1", "reason": "Fine."}'
        )

        waiting = method.resume(project, None, Caps(), news.append)
        assert (len(workspaces(waiting)), waiting.details["scores"]) == (2, None)
        report = project.report(waiting.run)
        assert "%" not in repr([*report.summary(), *report.overview()])
        assert "0.75" not in repr(report.overview_json())
        overview = Reader(project).get(f"/runs/{waiting.run}")
        shown = as_read(overview + Reader(project).follow(overview, "Batch 1"))
        assert ("Stopped in batch 2" in shown, re.findall("Baseline|By gold|out score", shown)) == (True, [])
        assert not any(isinstance(each, BatchMeasured | Reviewed) for each in news)
        assert any("1 record with no text (line 5)" in getattr(each, "message", "") for each in news)

        for workspace in workspaces(waiting):
            keep(workspace)
        done = method.resume(project, None, Caps())
        scores, reviewed = done.details["scores"], project.report(done.run).past.batches[0].reviewed
    assert done.reason.message.endswith("for want of usable gold: 1 task.")
    assert [scores[arm]["correct"] for arm in ("baseline", "prequential", "committed")] == [0.3, 1.6, 2.25]
    assert scores["gain"]["estimate"] == pytest.approx(0.65)
    assert (reviewed.ruling, reviewed.metrics.score, reviewed.metrics.good_score) == ("promoted", 0.75, 0.1)
