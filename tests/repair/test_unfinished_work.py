"""A run goes on from the edits of a call that a question or a spent quota ended."""

import json
import re
from pathlib import Path

import pytest

from jumar import AgentSettings, Project, UsageError
from support import quick
from support.repos import Repo

HALF, REST = "echo half > src/half", "test -e src/half && echo right > src/a"


@pytest.fixture
def project(repo):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        yield project


def test_the_answer_to_a_question_goes_on_from_the_edits_even_when_strict(project):
    asks = quick.answering('{"action": "escalate", "reason": "Which way?"}')
    asked = project.run("Fix", quick.agent(f"{HALF}; {asks}", REST), strict=True)
    assert asked.reason.code == "agent-escalated"
    assert "src/half" in project.diff()

    project.decide(project.inbox()[0].id, "answer", text="That way.")

    assert project.resume().verdict == "admitted"
    assert "src/half" in project.diff()


@pytest.mark.parametrize("go_on", [Project.resume, lambda project: project.revise("Be brief")])
def test_after_a_spent_quota_the_work_goes_on_from_the_edits_in_the_same_revision(project, repo, go_on):
    line = f"{REST} || {{ {HALF}; echo ERROR usage limit; }}"
    rules = f"[agents.own]\nrun = {json.dumps(line)}\noutput.error = ['^ERROR (.*)']\n"
    repo.commit({"jumar.toml": quick.CONFIG + rules})
    assert project.run("Fix", AgentSettings(name="own"), max_revisions=1).reason.code == "quota-spent"
    project.gc(0)

    resumed = go_on(project)

    assert (resumed.verdict, resumed.details["revisions"]) == ("admitted", 1)
    assert "src/half" in project.diff()


def test_a_person_who_changes_nothing_more_is_asked_to_decide(project):
    paused = project.run("Fix", AgentSettings(name="manual"))
    Repo(Path(re.search(r"work in (\S+)", paused.reason.message)[1])).write({"tests/a": None})
    with pytest.raises(UsageError, match="leave out your edits"):
        project.revise("Be brief")
    told = project.resume()
    assert "change nothing more" in Path(re.search(r"Read (\S+)", told.reason.message)[1]).read_text()

    assert project.resume().reason.code == "suite-change"
