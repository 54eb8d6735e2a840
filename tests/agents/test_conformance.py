"""What every kind of `Agent` does alike. Each is scripted in its own way to fix the file, or to answer."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from jumar.agents.calls import call_agent
from jumar.agents.protocol import Request
from jumar.errors import Escalation
from support.agent_calls import BROKEN, FIX, FIXED, answering, scripted_acp
from support.agent_clis import scripted_cli, thorough
from support.agent_server import Shell
from support.model_server import ModelServer

KINDS = ["command", "defined", "quota-waiting", "acp", "manual", "model"]
KINDS += [pytest.param(kind, marks=thorough) for kind in ("codex-model", "claude")]


class Person:
    """Takes the turn that a manual agent offers, and resumes."""

    def __init__(self, agent, line):
        self.agent, self.line, self.name = agent, line, agent.name

    def call(self, request, environment):
        with suppress(Escalation):
            self.agent.call(request, environment)
        (desk,) = self.agent.runs.journal(request.run).folder.glob(f"manual-{request.revision}-*")
        line = f"JUMAR_ACTION_FILE=../action.json; {self.line}"
        subprocess.run(line, shell=True, cwd=desk / "workspace", check=True)
        return self.agent.call(request, environment)


@pytest.fixture(params=KINDS)
def scripted(request, bench, tmp_path):
    def scripted(fixes=False, **answer):
        line, text = (FIX, f"calc.py\n```python\n{FIXED}```\n") if fixes else ("true", "")
        if answer:
            line, text = f"{line}; {answering(**answer)}", text + json.dumps(answer)
        match request.param:
            case "command":
                return bench.open(command=line)
            case "quota-waiting":
                return bench.open(command=line, wait_for_quota=60)
            case "defined":
                return bench.open(f"[agents.own]\nrun = {json.dumps(['sh', '-c', line])}", name="own")
            case "acp":
                pytest.importorskip("acp")
                return bench.open(name=scripted_acp(line))
            case "manual":
                return Person(bench.open(name="manual"), line)
            case "model":
                server = stack.enter_context(ModelServer(text))
                return bench.open(model="scripted", base_url=server.url)
            case "codex-model":
                stack.enter_context(scripted_cli("codex", tmp_path / "home")).server.script(text)
                return bench.open(model="codex:scripted")
            case "claude":
                server = stack.enter_context(scripted_cli("claude", tmp_path / "home")).server
                server.script(
                    Shell(line), lambda call: "Done." if "tool_result" in call.text else Shell(line)
                )
                return bench.open(name="claude")

    with ExitStack() as stack:
        yield scripted


def test_patches_only_its_workspace_from_many_threads(scripted, bench, repo):
    agent = scripted(fixes=True)

    def call(revision):
        request = Request(
            bench.journal.run, "developer", revision, "Fix `add` ✓ \ud800", ["calc.py"], ["calc.py"]
        )
        return call_agent(
            agent, request, bench.tree, bench.workspaces, bench.journal, with_dependencies=False
        )

    with ThreadPoolExecutor() as pool:
        calls = list(pool.map(call, [1, 2]))

    for called in calls:
        assert (called.action.action, called.usage.calls, called.crashed) == ("patch", 1, False)
        assert bench.changes(called) == {"calc.py"}
        assert bench.read(called, "calc.py") == FIXED
    assert repo.read("calc.py") == BROKEN


@pytest.mark.parametrize(
    ("role", "answer"),
    [
        ("proposer", {"action": "keep", "reason": "A 401 and a spent quota are in the traces."}),
        ("developer", {"action": "escalate", "reason": "Which sum?"}),
        ("judge", {"action": "choose", "candidate": "b2", "reason": "Best.", "claimed_score": 0.5}),
    ],
)
def test_answers_with_a_typed_action(scripted, bench, role, answer):
    called = bench.call(scripted(**answer), role=role)

    assert called.action.model_dump() == answer
    assert called.tree == bench.tree


def test_a_question_in_a_repair_keeps_the_edits(scripted, bench):
    called = bench.call(scripted(fixes=True, action="escalate", reason="Which sum?"))

    assert (called.action.action, bench.read(called, "calc.py")) == ("escalate", FIXED)
