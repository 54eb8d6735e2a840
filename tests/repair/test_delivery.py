"""Apply, resume and gc in the orders that people come to use them."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from jumar import Project, UsageError, Verdict
from jumar.errors import Escalation, Rejection
from jumar.workspace.workspaces import slots_folder
from support import quick
from support.quick import FIX, agent, answering
from support.repos import Repo

ASK = answering('{"action": "escalate", "reason": "Which way?"}')
LINES = "".join(f"{number}\n" for number in range(10))


@pytest.fixture
def project(repo):
    repo.commit(quick.RED | {"notes": LINES})
    with Project.open(repo.root) as project:
        yield project


def test_what_a_run_finds_after_a_partial_apply_is_kept_and_applied_too(project, repo):
    result = project.run("Fix", agent("echo half > src/a", ASK, FIX))
    project.apply(partial=True)
    assert repo.read("src/a") == "half\n"
    project.decide(result.details["decision"], "answer", text="Go on")
    assert project.resume().verdict is Verdict.ADMITTED
    project.gc(keep_days=0)
    assert project.apply().certified
    assert repo.read("src/a") == "right\n"


def test_a_change_that_was_taken_back_is_made_again_around_other_edits(project, repo):
    project.run("Fix", agent(f"{FIX}; echo theirs >> notes"))
    project.apply()
    repo.git("checkout", "src/a")
    assert project.apply().paths == []
    repo.write({"notes": f"mine\n{LINES}"})
    assert project.apply().paths == ["notes", "src/a"]
    assert repo.read("notes") == f"mine\n{LINES}theirs\n"


def test_a_weaker_suite_that_nobody_approved_is_no_partial_result(project):
    result = project.run("Fix", agent("rm tests/a"))
    with pytest.raises(Escalation, match=r"nothing was applied\. `jumar accept \w+` approves[a-z ]+\.$"):
        project.apply(partial=True)
    project.decide(result.details["decision"], "reject")
    project.resume()
    with pytest.raises(Rejection, match=r"nothing was applied\.$"):
        project.apply(partial=True)


def test_a_commit_that_cannot_be_made_says_why_and_writes_nothing(project, repo):
    repo.write({"src/a": "not yet committed\n"})
    project.run("Fix", agent(FIX))
    with pytest.raises(UsageError, match="name of a branch"):
        project.apply(branch="")
    with pytest.raises(Rejection, match="commit that first"):
        project.apply(commit=True)
    assert repo.read("src/a") == "not yet committed\n"


def test_a_run_is_still_shown_when_gc_took_its_start_and_left_its_result(project):
    result = project.run("Fix", agent(FIX))
    project.apply()
    project.repository.snapshot()
    project.gc(keep_days=0)
    assert result.tree in str(next(project.report().summary()).rows)
    with pytest.raises(UsageError, match="jumar gc"):
        project.diff()


def test_gc_removes_the_slots_of_a_repository_that_is_gone(project, tmp_path):
    with Project.open(Repo.create(tmp_path / "gone", quick.GREEN).root) as other:
        other.verify()
    project.gc()
    assert slots_folder(other.trees).exists()
    shutil.rmtree(other.root)
    project.gc()
    assert not slots_folder(other.trees).exists()


def test_resume_does_not_repeat_a_verdict_that_was_edited(project):
    project.verify()
    with closing(sqlite3.connect(project.store.ledger.path)) as database, database:
        database.execute("UPDATE events SET body = replace(body, 'rejected', 'admitted')")
    with pytest.raises(Rejection, match="edited"):
        project.resume()
