"""What a proposer is told and may try, whatever kind of agent it is."""

import re
from pathlib import Path

from jumar.config import AgentSettings, Caps
from jumar.evolve import method
from jumar.evolve.history import Evolution
from jumar.project import Project
from support.evolution import CAREFUL, CARELESS, Scripted, choose, question, right_query, stream
from support.model_server import ModelServer

PROBE = "def solve(task, tools):\n    return {'rows': tools.sql('SELECT count(*) FROM customer')}\n"


def test_a_proposer_tries_drafts_within_its_budget_and_keeps_notes(project, solver_server):
    def propose(request, workspace):
        edits = {
            1: {"harness.py": "def solve(", "try.txt": "all"},
            2: {"harness.py": CARELESS, "jumar-notes.md": "Branch two was here."},
            3: {"harness.py": CAREFUL, "try.txt": "all", "probe.py": PROBE},
            4: {"jumar-notes.md": "Asking for care works.", "try.txt": "all"},  # no trial is left
        }
        for path, text in edits.get(request.revision, {}).items():
            (workspace / path).write_text(text)

    def judge(request, workspace):
        return choose(workspace, "careful").model_copy(update={"reason": "REMARK"})

    agent, unseen = Scripted(propose, judge), stream(project.root, 2, name="unseen.jsonl", first=70)
    result, past = project.evolve(solver_server, agent, branches=2, trials=2, unseen=unseen)

    made = [(p.branch, p.revision, p.trials, p.outcome) for p in past.batches[0].proposals]
    assert made == [(2, 2, 0, "child"), (1, 4, 2, "child")]
    assert past.source(past.harness) == CAREFUL
    assert len(agent.seen) <= past.began.estimate.agent_calls
    prompts, files = ({number: seen[part] for number, seen in agent.seen.items()} for part in (1, 2))
    assert "8 calls to a fixed model, `scripted`, whose context is taken to be 16384 tokens" in prompts[1]
    assert ["2 trials left" in prompts[1], "1 trial left" in prompts[3], "try.txt" in prompts[4]] == [1, 1, 0]
    assert (files[3]["harness.py"], "try.txt" in files[3]) == ("def solve(", False)
    assert "would be refused. It does not load: line 1" in files[3]["traces/trial-1.md"]
    assert right_query(1) in files[4]["traces/trial-2.md"]
    assert '{"rows": [[3]]}' in files[4]["traces/probe-2.md"]
    # The next batch's first proposer.
    assert files[6]["jumar-notes.md"] == "Asking for care works."
    assert "Branch two was here." in prompts[6]
    assert "Batch 1, branch 2 (exploration), h0 > h1" in prompts[6]
    assert "Be careless." in prompts[6]
    told = repr([seen for seen in agent.seen.values() if seen[0] == "proposer"])
    assert not any(secret in told for secret in (question(70), question(71), "REMARK", "GOLDEN"))
    asked = [call.prompt for call in solver_server.calls]
    assert len(asked) == len(set(asked))  # the proposal's own run reused its trial's replies
    assert result.verdict == "admitted"


def test_a_bare_model_and_a_person_can_try_a_draft(project, solver_server):
    def model(call):
        if "careful judge" in call.system:
            return '{"action": "choose", "candidate": "h1", "reason": "It finds names."}'
        if right_query(0) in call.prompt:
            return "It works.\n\njumar-notes.md\n```\nCare helps.\n```"
        return f"Ask for care.\n\nharness.py\n```python\n{CAREFUL}```\n\ntry.txt\n```\n1\n```"

    with ModelServer(model) as server, Project(project.root, None) as real:
        agent = AgentSettings(model="large", base_url=server.url)
        past = Evolution.open(
            real.store, method.evolve(real, project.plan(solver_server, agent=agent, limit=2, trials=1)).run
        )
        [made] = past.batches[0].proposals
        assert (past.harness, made.trials, made.notes) == ("h1", 1, "Care helps.\n")
        assert [trace.task for trace in past.traces(1, "trial-1")] == ["1"]

        plan = project.plan(solver_server, agent=AgentSettings(name="manual"), limit=1, trials=1)
        result = method.evolve(real, plan)
        first = Path(re.search(r"(/\S+/workspace)", result.reason.message)[1])
        (first / "harness.py").write_text(CAREFUL)
        (first / "try.txt").write_text("all")
        result = method.resume(real, result.run, Caps())
        second = Path(re.search(r"(/\S+/workspace)", result.reason.message)[1])
        assert right_query(0) in (second / "traces/trial-1.md").read_text()
        (second.parent / "action.json").write_text('{"action": "keep"}')
        method.resume(real, result.run, Caps())
        [made] = Evolution.open(real.store, result.run).batches[0].proposals
        assert (made.source, made.trials) == (CAREFUL, 1)
