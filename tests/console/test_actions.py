"""The forms of a run's page, and the list, without a browser."""

import html
import os
import re
import shutil
import time

import pytest
from starlette.testclient import TestClient

from jumar import Project
from jumar.config import AgentSettings
from jumar.console.guard import Guard
from jumar.console.server import Console
from jumar.console.views import actions
from jumar.repair.applied import Applied, Declined
from support import quick
from support.repos import Repo

EDIT_TEST = "echo new > tests/a; echo new > src/a"
ADDRESS = "https://github.example/o/r/pull/7"


class Visitor:
    def __init__(self, project):
        self.guard = Guard(1234)
        self.client = TestClient(Console(project, self.guard).application(), base_url="http://127.0.0.1:1234")

    def read(self, path, **query):
        return html.unescape(self.client.get(path, params={**query, "token": self.guard.token}).text)

    def form(self, run):
        """Return a function that sends the hidden fields which the run's page has now, and more."""
        page = self.read(f"/runs/{run}")
        hidden = dict(re.findall(r'type="hidden" name="(once|shown|here)" value="(.*?)"', page))
        return lambda **fields: self.send(f"/runs/{run}", **hidden, **fields)

    def send(self, path, **fields):
        answer = self.client.post(path, params={"token": self.guard.token}, data=fields)
        return answer.status_code, html.unescape(answer.text)

    def listed(self, **query):
        return re.findall(r'<tr id="run-(\w+)"', self.read("/", **query))


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.setattr(actions, "SECONDS_TO_ANSWER", 600)  # so that a slow machine gets the same pages
    repo.commit(quick.FAST)
    with Project.open(repo.root) as project:
        yield project


def test_accept_takes_only_what_was_shown_and_acts_once(project, repo, tmp_path, monkeypatch):
    (gh := tmp_path / "gh").write_text(f"#!/bin/sh\necho {ADDRESS}\n")
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    repo.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    repo.git("remote", "add", "origin", tmp_path / "origin.git")
    run = project.run("Change a", quick.agent(EDIT_TEST, "rm tests/b")).run
    visitor = Visitor(project)
    old_tab = visitor.form(run)
    project.revise("More", run)
    for action in ("accept", "reject", "revise"):
        status, page = old_tab(action=action, message="More")
        assert (status, "has gone on since" in page, len(project.inbox())) == (409, True, 1)

    assert "/static/diff.js" in visitor.read(f"/inbox/{project.inbox()[0].id}")  # which loads the later files
    send = visitor.form(run)
    answers = [send(action="pr", branch="change-a") for _ in range(2)]
    assert all(status == 200 and f"Pull request: {ADDRESS}" in page for status, page in answers)
    assert sum(bool(each.pull_request) for each in project.store.runs.journal(run).read(Applied)) == 1
    assert Repo(tmp_path / "origin.git").git("show", "change-a:src/a") == "new"
    assert repo.read("src/a") == "wrong\n"
    assert f'href="{ADDRESS}" rel="noreferrer">pull request 7<' in visitor.read("/")


def test_a_change_is_rejected_a_checkpoint_is_taken_and_the_list_finds_both(project, repo):
    declined = project.run("Fix the ＣＡＦÉ", quick.agent(quick.FIX)).run
    repo.commit({"src/b": "wrong\n"})
    partial = project.run("Fix both", quick.agent("echo right > src/a"), max_revisions=1).run
    visitor = Visitor(project)
    assert visitor.listed(applied="no") == [declined]
    unseen = project.accept(declined, tree=project.find_run(partial).result.tree)
    assert (unseen.result.reason.code, repo.git("status", "--porcelain")) == ("change-differs", "")
    for tab in [visitor.form(declined), visitor.form(declined)]:
        assert "Test rejected this change" in tab(action="reject")[1]
    assert len(project.store.runs.journal(declined).read(Declined)) == 1

    assert "Apply the partial checkpoint" in visitor.read(f"/runs/{partial}")
    assert visitor.form(partial)(action="apply")[0] == 409
    assert (
        "Applied to branch half." in visitor.form(partial)(action="branch", branch="half", partial="yes")[1]
    )
    assert (repo.git("show", "half:src/a"), repo.read("src/a")) == ("right", "wrong\n")

    assert visitor.listed() == visitor.listed(q="FIX", method="run") == [partial, declined]
    assert visitor.listed(q="café fix") == visitor.listed(q=declined[:6]) == [declined]
    assert visitor.listed(verdict="rejected") == visitor.listed(applied="yes") == [partial]
    empty = visitor.read("/", method="sketch")
    assert ("No run matches" in empty, "Nothing has run" in empty) == (True, False)


def test_another_worktrees_run_is_applied_there_and_its_attempt_is_chosen(project, repo, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "other")
    other = Repo(tmp_path / "other")
    own_test = f"{quick.FIX}; echo $JUMAR_ATTEMPT | tee src/c > tests/c"
    with Project.open(other.root) as there:
        run = there.run("Fix a", AgentSettings(command=own_test), attempts=2).run
    visitor = Visitor(project)
    assert "Accept attempt 2" in visitor.read(f"/runs/{run}")
    first, second = project.store.runs.parts(run)
    visitor.form(first.id)(action="branch", branch="first")
    assert "Applied to branch first (attempt 1)." in visitor.read(f"/runs/{run}")
    assert ["Applied to" in visitor.read(f"/runs/{each.id}") for each in (first, second)] == [True, False]
    assert visitor.form(run)(action="accept", attempt="2")[0] == 200
    visitor.form(run)(action="resume")  # which is too late, and no error
    assert (other.read("src/c"), repo.git("status", "--porcelain")) == ("2\n", "")
    assert "worktree other</td>" in visitor.read("/")

    shutil.rmtree(other.root)
    status, page = visitor.send(f"/runs/{run}", action="apply")
    assert (status, "which is gone" in page, repo.git("status", "--porcelain")) == (409, True, "")


def test_a_decision_goes_on_by_itself(project, repo):
    repo.write({"tests/a": None})
    verified, visitor = project.verify(), Visitor(project)
    visitor.send(f"/inbox/{verified.details['decision']}", choice="approve")
    while "data-ticks" in visitor.read(f"/runs/{verified.run}"):
        time.sleep(0.5)
    assert project.find_run(verified.run).state == "admitted"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"goal": " \n"}, "The goal is empty"),
        ({"goal": "é" * 50_001}, "limit of 100,000 bytes"),
        ({"goal": "Fix", "attempts": "two"}, "whole number"),
        ({"goal": "Fix", "kind": "other"}, "one of fix, feature"),
    ],
    ids=["blank", "long", "attempts", "kind"],
)
def test_a_start_that_cannot_work_names_the_cause_and_keeps_the_goal(repo, fields, cause):
    with Project.open(repo.root) as project:
        status, page = Visitor(project).send("/start", **fields)
        assert (status, cause in page, f"{fields['goal']}</textarea>" in page) == (409, True, True)
        assert project.runs() == []
