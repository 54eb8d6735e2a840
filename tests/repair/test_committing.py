"""A commit says that it is admitted only where that is true of its own tree."""

import hashlib

import pytest

from jumar import Project, UsageError, Verdict, verify_receipt
from jumar.errors import Rejection
from jumar.repair.committing import subject_of
from support import quick
from support.quick import FIX, agent

ADD_C = "echo c > src/c; echo c > tests/c"


@pytest.fixture
def project(repo):
    repo.commit(quick.FAST)
    with Project.open(repo.root) as project:
        yield project


def state(repo):
    return repo.git("for-each-ref"), repo.git("status", "--porcelain"), repo.git("diff", "HEAD")


def assert_certified(project, repo, reference):
    """The commit's trailers name its own tree, and a genuine receipt that admits that tree."""
    lines = repo.git("log", "-1", "--format=%(trailers)", reference).splitlines()
    trailers, tree = dict(line.split(": ") for line in lines), repo.git("rev-parse", f"{reference}^{{tree}}")
    assert (trailers["Jumar-Verdict"], trailers["Jumar-Tree"]) == ("admitted", tree)
    receipts = project.store.folder.glob("runs/*/receipt-*.json")
    named = {f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}": path for path in receipts}
    assert verify_receipt(named[trailers["Jumar-Receipt"]], tree=tree).verdict is Verdict.ADMITTED


def test_a_second_run_is_not_committed_without_the_first_that_it_needs(project, repo):
    first = project.run("Fix", agent(FIX))
    project.apply()
    project.run("Add c", agent(ADD_C))
    before = state(repo)
    for where in ({"branch": "c"}, {"commit": True}):
        with pytest.raises(Rejection, match=r"differ in src/a .* 1 test fails.* commit that first"):
            project.apply(**where)
        assert state(repo) == before
    project.apply(first.run, commit=True)
    assert project.apply(branch="c").verified_by is None
    assert_certified(project, repo, "c")


def test_a_commit_on_a_head_that_moved_is_judged_by_its_tests_and_checks(project, repo):
    project.run("Fix", agent(FIX))
    repo.commit({"tests/d": "d\n"})
    with pytest.raises(Rejection, match="1 test fails: d"):
        project.apply(commit=True)
    lint = '[[check]]\nname = "lint"\nrun = "test -e clean"\n'
    repo.commit({"src/d": "d\n", "jumar.toml": quick.CONFIG + lint})
    with pytest.raises(Rejection, match="Check lint fails"):
        project.apply(branch="fix")
    repo.commit({"clean": ""})
    applied = project.apply(commit=True)
    assert (applied.certified, applied.paths, repo.git("status", "--porcelain")) == (True, ["src/a"], "")
    assert_certified(project, repo, "HEAD")
    assert project.apply(commit=True).paths == []


def test_an_approval_carries_over_to_the_commit_and_the_users_edits_stay_out(project, repo):
    repo.write({"notes": "mine\n", "staged": "mine\n"})
    repo.git("add", "staged")
    assert project.run("Change a", agent("echo new > tests/a; echo new > src/a")).verdict is Verdict.ESCALATED
    accepted = project.accept(commit=True)
    assert_certified(project, repo, "HEAD")
    assert verify_receipt(accepted.result.receipt).tree == accepted.result.tree == accepted.applied.tree
    assert repo.git("status", "--porcelain").split() == ["A", "staged", "??", "notes"]


def test_a_new_decision_about_the_commit_stops_accept_and_the_next_approves_it(project, repo):
    project.run("Change a", agent("echo new > tests/a; echo new > src/a"), must_pass=["a"])
    repo.commit({"later": ""})
    stopped = project.accept(branch="new")
    assert (stopped.result.verdict, stopped.applied) == (Verdict.ESCALATED, None)
    assert repo.git("branch", "--list", "new") == ""
    assert project.accept(branch="new").applied.verified_by
    assert_certified(project, repo, "new")


def test_no_hook_or_filter_changes_the_tree_and_a_staged_copy_of_the_change_is_no_obstacle(project, repo):
    repo.commit({".gitattributes": "notes filter=upper\n"})
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.write({".git/hooks/pre-commit": "#!/bin/sh\necho hooked > src/a; git add src/a\n"})
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    project.run("Fix", agent(f"{FIX}; echo text > notes"))
    project.apply()
    repo.git("add", "src/a")
    project.apply(commit=True)
    assert_certified(project, repo, "HEAD")
    assert (repo.git("show", "HEAD:src/a"), repo.git("diff", "--cached")) == ("right", "")


@pytest.mark.parametrize("committed", [False, True])
def test_a_revised_change_is_committed_whole_over_its_earlier_version(project, repo, committed):
    project.run("Fix", agent(f"{FIX}; echo one > notes"))
    project.apply(commit=committed)
    revised = project.revise("Say two", agent=agent("echo two > notes"))
    assert project.apply(commit=True).paths == (["notes"] if committed else ["notes", "src/a"])
    assert (repo.git("rev-parse", "HEAD^{tree}"), repo.git("status", "--porcelain")) == (revised.tree, "")
    assert repo.git("log", "-1", "--format=%s") == ("Say two" if committed else "Fix")


def test_a_partial_commit_claims_no_admission_even_if_its_goal_does(project, repo):
    repo.commit({"tests/d": "d\n"})
    project.run("Fix\n\nJumar-Verdict: admitted", agent(FIX), max_revisions=1)
    project.apply(partial=True, commit=True)
    assert "admitted" not in repo.git("log", "-1")
    assert repo.git("log", "-1", "--format=%(trailers:key=Jumar-Verdict,valueonly)") == "rejected"


def test_a_locked_index_changes_nothing_and_the_command_can_be_repeated(project, repo):
    project.run("Fix", agent(FIX))
    before = state(repo)
    repo.write({".git/index.lock": ""})
    assert "index.lock" in project.accept(commit=True).result.reason.message
    assert state(repo) == before
    repo.write({".git/index.lock": None})
    project.accept(commit=True)
    assert repo.git("status", "--porcelain") == ""
    with pytest.raises(UsageError, match="without --branch"):
        project.accept(commit=True, branch="x")


@pytest.mark.parametrize(
    ("goal", "subject"),
    [
        ("fix: round up.", "fix: round up"),
        ("Splitting loses cents. The shares must add up.", "Splitting loses cents"),
        ("Accept units, e.g. Kelvin", "Accept units, e.g. Kelvin"),
        ("\n# A heading\n\nAnd its text", "A heading"),
        ("word " * 30, "word " * 13 + "word..."),
        ("x" * 100, "x" * 69 + "..."),
        ("\x1b[31mRed\x1b[0m", "Red"),
        ("\x1b]0;title\x07Reset \x1bc\x9b\rit", "Reset \ufffdc\ufffd\ufffdit"),
    ],
)
def test_a_subject_is_the_first_sentence_and_short(goal, subject):
    assert subject_of(goal) == subject
