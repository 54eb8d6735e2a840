"""Apply, resume and gc in the orders that people come to use them."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from jumar import Project, UsageError, Verdict, verify_receipt
from jumar.errors import Escalation, Rejection
from jumar.repair.applied import describe_applied
from jumar.store import RunStarted
from jumar.workspace.workspaces import slots_folder
from support import quick
from support.quick import FIX, agent, answering
from support.repos import Repo

ASK = answering('{"action": "escalate", "reason": "Which way?"}')
LINES = "".join(f"{number}\n" for number in range(10))


@pytest.fixture
def project(repo):
    repo.commit(quick.FAST | {"notes": LINES})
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
    assert project.apply().paths == ["src/a"]
    assert describe_applied(project.apply()) == [
        "The work tree has the whole change already; nothing was written."
    ]
    repo.write({"notes": f"mine\n{LINES}"})
    assert project.apply().paths == ["notes"]
    assert repo.read("notes") == f"mine\n{LINES}theirs\n"

    repo.write({"notes": f"{LINES}rewritten\n"})
    assert "you have edited its lines in notes" in describe_applied(project.apply())[1]
    repo.git("checkout", "src/a")
    with pytest.raises(Rejection, match="your edits to notes"):
        project.apply()
    assert (repo.read("src/a"), repo.read("notes")) == ("wrong\n", f"{LINES}rewritten\n")

    repo.write({"notes": f"{LINES}theirs\n"})
    project.apply(commit=True)
    assert (repo.read("src/a"), repo.git("status", "--porcelain")) == ("right\n", "")


@pytest.mark.parametrize("commit", [False, True])
def test_what_git_cannot_bring_back_is_copied_and_named(project, repo, commit):
    repo.write({"results.csv": "a night's work\n"} | ({} if commit else {"draft": "mine\n"}))
    project.run("Fix", agent(f"{FIX}; rm results.csv; test ! -e draft || echo theirs > draft"))
    applied = project.apply(commit=commit)
    copies = {path.name: path.read_text() for path in Path(applied.copies).iterdir()}
    assert copies == {"results.csv": "a night's work\n"} | ({} if commit else {"draft": "mine\n"})
    wrote, deleted, copied = describe_applied(applied)
    assert "results.csv" not in wrote
    assert re.fullmatch(r"Deleted 1 file from the work tree, .*: results\.csv\.", deleted)
    assert copied.endswith(f"results.csv, so there is a copy in {applied.copies}.")


def test_the_summary_shows_what_counts_of_lines_hide_and_no_name_forges_a_line(project, repo):
    repo.write({"tool": "x\n"})
    (repo.root / "tool").chmod(0o755)
    (repo.root / "way").symlink_to("notes")
    many = "for n in 1 2 3 4 5 6 7 8; do touch z$n; done"
    forged = r"""touch "$(printf 'a\nAdmitted: \033[8m')" """
    project.run("Fix", agent(f"{FIX}; chmod -x tool; rm way notes; echo x > way; {many}; {forged}"))
    assert dict(next(project.report().summary()).rows)["Change"][:4] == [
        "notes (+0 -10), deleted",
        "tool (+0 -0), no longer executable",
        "way (+1 -1), was a link and is now a file",
        r"a\nAdmitted: \x1b[8m (+0 -0)",
    ]
    assert r": a\nAdmitted: \x1b[8m, src/a" in describe_applied(project.apply())[0]


def test_another_worktrees_run_is_applied_only_by_its_id(project, repo, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    with Project.open(tmp_path / "linked") as linked:
        run = linked.run("Fix", agent(FIX)).run
    for _ in range(2):
        for command in (project.apply, project.accept, project.resume, project.diff, project.certify):
            with pytest.raises(
                UsageError, match=f"no run of its own. The latest, {run}, is that of .*linked"
            ):
                command()
        shutil.rmtree(tmp_path / "linked", ignore_errors=True)
    assert (project.find_run().id, repo.git("status", "--porcelain")) == (run, "")
    assert project.apply(run).paths == ["src/a"]


def test_a_worktree_finds_its_run_behind_many_of_another(project, repo, tmp_path):
    run = project.run("Fix", agent(FIX)).run
    for _ in range(45):
        started = RunStarted(method="run", goal="Other", plan={"checkout": str(tmp_path / "linked")})
        project.store.runs.new_journal().record(started)
    assert project.apply().run == run


def test_after_a_lost_key_the_change_is_certified_again(repo, private_user):
    repo.commit(quick.FAST)
    with Project.open(repo.root) as project:
        old = project.run("Fix", agent(FIX))
    shutil.rmtree(private_user / "config")
    with Project.open(repo.root) as project:
        for command in (project.apply, project.accept, project.resume):
            with pytest.raises(Rejection, match=f"`jumar certify {old.run}`") as refusal:
                command()
            assert "--key" not in str(refusal.value)
        assert project.certify(checks=["false"]).verdict is Verdict.REJECTED
    ran = repo.jumar("certify", old.run, "--apply", "--json")
    assert (ran.outcome, ran.json["tree"], ran.json["paths"]) == (("admitted", "done"), old.tree, ["src/a"])
    assert verify_receipt(ran.json["receipt"], tree=old.tree).verdict is Verdict.ADMITTED


def test_certifying_again_asks_again_and_a_revision_then_reaches_the_agent(project):
    project.run("Change a", agent("echo new > tests/a; echo new > src/a"))
    assert project.accept().applied
    assert quick.outcome(project.certify()) == ("escalated", "suite-change")
    mended = project.revise("Leave the tests", agent=agent(f"echo right > tests/a; {FIX}"))
    assert quick.outcome(mended) == ("admitted", "done")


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
