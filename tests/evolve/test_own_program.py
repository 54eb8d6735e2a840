"""The example of a user's own program and log, from the command line."""

import json
import re
import shutil
import sys

import pytest
from click.testing import CliRunner

from jumar.agents.protocol import Choose, Reply
from jumar.cli.evolve import evolve
from jumar.project import Project
from support.model_server import ModelServer
from support.repos import PROJECT

WORDS = {"charged": "billing", "password": "access", "parcel": "shipping"}


def route(call):
    known = (queue for word, queue in WORDS.items() if word in call.prompt and word in call.system)
    return json.dumps({"queue": next(known, "other")})


class Agent:
    name = "scripted"

    def __init__(self):
        self.read = {"proposer": "", "judge": ""}

    def call(self, request, environment):
        files = [path for path in environment.files.rglob("*") if path.is_file() and ".git" not in path.parts]
        self.read[request.role] += request.prompt + "".join(path.read_text() for path in files)
        if request.role == "judge":
            matrix = (environment.files / "matrix.md").read_text()
            marked = re.findall(r'### Answer (\w+)\s+Answer:\s+`+\s+\{"queue": "(?!other)', matrix)
            return Reply(Choose(candidate=marked, reason="REMARK"))
        with (environment.files / "prompts/route.txt").open("a") as prompt:
            prompt.write(f"Mind: {', '.join(WORDS)}.\n")
        return Reply(None)


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Return the folder, the agent, and a function that runs `jumar evolve` there."""
    folder, agent = shutil.copytree(PROJECT / "examples/ticket-router", tmp_path / "tickets"), Agent()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(Project, "open_agent", lambda *_: agent)
    with ModelServer(route) as server:

        def jumar(line):
            job = f"--domain tickets.py --tasks log.jsonl --harness router --python {sys.executable}"
            job += f" --solver m --solver-url {server.url} --unconfined --workers 1"
            job += " --agent-command true --branches 1 --rounds 1 --no-round-trip" * line.startswith("run")
            ran = CliRunner().invoke(evolve, f"{line} {job}".split())
            return " ".join(f"{ran.output} {ran.exception}".split())

        yield folder, agent, jumar
        assert not re.search(r"example\.com|passed around", repr(server.calls))


def test_the_router_evolves_on_its_log_and_no_claim_rests_on_a_task_that_it_had_met(example):
    folder, agent, jumar = example
    lines = (folder / "log.jsonl").read_text().splitlines(keepends=True)
    (folder / "log.jsonl").write_text("".join([*lines[:4], *lines[1:3], *lines[5:7]]))
    (folder / "unseen.jsonl").write_text("".join([*lines[8:], lines[8]]))

    said = jumar("run --unseen unseen.jsonl --batch-size 4")

    assert "8 unseen (without 1 repeat)" in said
    assert "h1 itself: 2/2, against 0.5/2 without 2 tasks that an earlier batch had too" in said
    assert re.search(r"first_met 3\.75/6 .* prequential 5\.75/8", said)
    assert "passed around" in agent.read["proposer"]
    assert not re.search(r"example\.com|REMARK|locked out|review", agent.read["proposer"])
    with Project.open(folder) as project:
        assert project.apply().paths == ["router/prompts/route.txt"]
    assert "selected router on 8 of these 8 tasks, so this is no forecast. [scored]" in jumar("score")


def test_bare_is_a_fair_rival_if_the_answer_is_annotated_and_else_the_run_says_so(example):
    folder, _, jumar = example
    assert "0.25 of 1 task correct, against 0.25." in jumar("score --limit 1 --against bare")
    (folder / "tickets.py").write_text((folder / "tickets.py").read_text().replace(": dict", ""))
    assert "may be one of form alone" in jumar("score --limit 1 --against bare")


def test_a_file_that_looks_like_gold_is_named_and_can_be_included(example):
    folder, agent, jumar = example
    (folder / "router/teams.csv").write_text("queue,team\nbilling,Finance\n")
    with (folder / "router/harness.py").open("a") as harness:
        harness.write("\nsolve = lambda task, tools: open('teams.csv').read()\n")

    said = jumar("run --limit 1")

    assert "Left out of router, since they may hold gold: teams.csv." in said
    assert ("[harness-incomplete]" in said, agent.read["proposer"]) == (True, "")
    assert "Left out" not in jumar("run --dry-run --include *.csv")
    assert "[harness-kept]" in jumar("run --limit 1 --include *.csv")
