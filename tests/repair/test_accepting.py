"""`accept`, with and without a pull request, and the goal's sources."""

import json
import os
import shutil

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from jumar import Project, UsageError, Verdict
from jumar.cli import jumar
from jumar.errors import Abstention, Escalation
from support import quick
from support.quick import FIX, agent, answering
from support.repos import Repo

EDIT_TEST = "echo new > tests/a; echo new > src/a"
ADDRESS = "https://github.example/o/r/pull/1"
# It answers as gh does: the address on standard output, or an error that holds the address.
GH = f"""#!/bin/sh
cd "$(dirname "$0")"
printf '%s\\n' "$@" > "$2.arguments"; echo "$2" >> calls
if [ -e logged-out ]; then echo 'To get started with GitHub CLI, please run:  gh auth login' >&2; exit 4; fi
if [ "$2" = create ] && [ -e open ]; then
  printf 'a pull request for branch "x" into branch "main" already exists:\\n{ADDRESS}\\n' >&2; exit 1
fi
for last; do :; done; cp "$last" "$2.body"; touch open; echo {ADDRESS}
"""


@pytest.fixture
def project(repo, monkeypatch):
    repo.commit(quick.FAST | quick.LIBRARY)
    monkeypatch.chdir(repo.root)
    with Project.open(repo.root) as project:
        yield project


@pytest.fixture
def gh(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "gh").write_text(GH)
    (folder / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.fixture
def origin(project, repo, tmp_path):
    repo.git("clone", "-q", "--bare", ".", tmp_path / "owner" / "origin.git")
    repo.git("remote", "add", "origin", tmp_path / "owner" / "origin.git")
    repo.git("fetch", "-q", "origin")
    return Repo(tmp_path / "owner" / "origin.git")


def invoke(*arguments, **options):
    return CliRunner().invoke(jumar, arguments, catch_exceptions=False, **options)


def test_accept_approves_what_was_raised_and_stops_at_a_new_decision(project, repo):
    limits = {"max_revisions": 1, "findings_seconds": 30, "look_for": ["api-removed"]}
    run = project.run("Change a", agent(f"{EDIT_TEST}; {quick.DROP_REFUND}"), **limits).run
    assert f"jumar accept {run}" in invoke("status").stdout
    stopped = invoke("accept", "--json")
    printed = json.loads(stopped.stdout)
    assert (stopped.exit_code, printed["reason"]["code"], printed["applied"]) == (3, "finding", False)
    assert repo.git("status", "--porcelain") == ""
    accepted = invoke("accept", "--by", "Ada")
    assert accepted.exit_code == 0
    assert "Ada approved the change with its findings" in accepted.stdout
    assert (repo.read("src/a"), project.inbox()) == ("new\n", [])
    assert json.loads(invoke("accept", "--json").stdout)["paths"] == []


def test_apply_finishes_a_run_that_was_approved_and_approves_nothing_itself(project, repo):
    result = project.run("Change a", agent(EDIT_TEST), max_revisions=1)
    with pytest.raises(Escalation, match=f"jumar accept {result.run}"):
        project.apply()
    project.decide(result.details["decision"], "approve")
    assert project.apply().paths == ["src/a", "tests/a"]


def test_accept_answers_no_question_and_applies_no_rejected_run(project, repo):
    asked = project.run("Fix", agent(answering('{"action": "escalate", "reason": "Which way?"}'), FIX))
    assert project.accept().result.verdict is Verdict.ESCALATED
    assert list(project.report().next_steps()) == [f'jumar revise "YOUR ANSWER" --run {asked.run}']
    project.run("Fix", agent(quick.BREAK), max_revisions=1)
    assert (project.accept().result.verdict, repo.git("status", "--porcelain")) == (Verdict.REJECTED, "")


def test_accept_approves_a_verify_that_waits(project, repo):
    repo.write({"tests/a": "wrong\n"})
    assert project.verify().verdict is Verdict.ESCALATED
    accepted = project.accept()
    assert (accepted.result.verdict, accepted.applied) == (Verdict.ADMITTED, None)


def test_a_pull_request_names_each_failure_and_goes_on_from_it(project, repo, gh, origin, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2hunter2")
    goal = "Change a for hunter2hunter2. Tell @everyone\n```\n<img src=x> [link](http://x)"
    run = project.run(goal, agent(EDIT_TEST), max_revisions=1).run
    hook = repo.root / ".git/hooks/pre-push"
    hook.write_text("#!/bin/sh\necho Not on a Friday; exit 1\n")
    hook.chmod(0o755)
    reason = project.accept(pr=True).result.reason
    assert (reason.code, "Not on a Friday" in reason.message) == ("push-failed", True)

    hook.unlink()
    (gh / "logged-out").touch()
    reason = project.accept(pr=True).result.reason
    assert (reason.code, "gh auth login" in reason.message) == ("pull-request-failed", True)

    (gh / "logged-out").unlink()
    printed = json.loads(invoke("accept", "--pr", "--json").stdout)
    branch = f"jumar/change-a-for-redacted-{run[:6]}"
    assert (printed["verdict"], printed["pull_request"], printed["branch"]) == ("admitted", ADDRESS, branch)
    assert origin.git("rev-parse", f"{branch}^{{tree}}", f"{branch}~").split() == [
        printed["tree"],
        repo.git("rev-parse", "HEAD"),
    ]
    flags = ["--head", branch, "--base", "main", "--title", "Change a for [redacted]", "--body-file"]
    assert (gh / "create.arguments").read_text().splitlines()[:-1] == ["pr", "create", *flags]
    body = (gh / "create.body").read_text()
    page = MarkdownIt().render(body)
    assert "tests: 2 passed" in body
    assert "Test approved the change to the suite" in body
    assert not any(text in page for text in ("<img", "<a ", "hunter2"))
    assert project.accept(pr=True).applied.pull_request == ADDRESS
    assert ((gh / "calls").read_text().split(), repo.git("status", "--porcelain")) == (["create"] * 2, "")


def test_a_pull_request_names_no_withheld_test(repo, gh, origin):
    result = "<testsuite><testcase name='fee[73519]'>$failure</testcase></testsuite>"
    script = f"""grep -q right src/a || failure='<failure/>'
echo "{result}" > "$JUMAR_JUNIT"; test -z "$failure"
"""
    check = '[[check]]\nname = "held-back"\nrun = "sh held/check.sh"\nwithheld = ["held/"]\n'
    repo.commit(quick.FAST | {"jumar.toml": quick.FAST_CONFIG + check, "held/check.sh": script})
    with Project.open(repo.root) as project:
        assert "fee[73519]" in str(project.run("Fix", agent(FIX)).details["red_to_green"])
        project.accept(pr=True)
    body = (gh / "create.body").read_text()
    assert ("[withheld]" in body, "fee[" in body) == (True, False)


def test_a_pull_request_from_a_fork_names_its_owner_and_says_what_was_checked(project, repo, gh, origin):
    repo.git("remote", "add", "upstream", "../elsewhere")
    repo.write({"notes": "mine\n"})
    project.run("Fix", agent(FIX))
    applied = project.accept(pr=True, branch="fix").applied
    assert (gh / "create.arguments").read_text().split()[2:5] == ["--head", "owner:fix", "--title"]
    assert f"Tree {origin.git('rev-parse', 'fix^{tree}')}" in (gh / "create.body").read_text()
    assert project.accept(pr=True).applied.verified_by == applied.verified_by


def test_a_revision_adds_a_commit_and_a_comment_to_the_pull_request(project, repo, gh, origin):
    project.run("Fix", agent(FIX))
    first = project.accept(pr=True).applied
    revised = project.revise("Add notes", agent=agent("echo more > notes"))
    repo.git("switch", "-q", first.branch)
    with pytest.raises(UsageError, match="checked out"):
        project.accept(pr=True)
    repo.git("switch", "-q", "main")
    second = project.accept(pr=True).applied
    assert (second.branch, second.paths, second.pull_request) == (first.branch, ["notes"], ADDRESS)
    tip = origin.git("rev-parse", f"{first.branch}^{{tree}}", f"{first.branch}~")
    assert tip.split() == [revised.tree, first.commit]
    assert "Add notes" in (gh / "comment.body").read_text()


def test_nothing_is_approved_for_a_destination_that_cannot_be_reached(project, gh, monkeypatch):
    project.run("Change a", agent(EDIT_TEST), max_revisions=1)
    with pytest.raises(UsageError, match="needs a remote"):
        project.accept(pr=True)
    with pytest.raises(UsageError, match="name of a branch"):
        project.accept(branch="a..b")
    (gh / "gh").unlink()
    (gh / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(gh))
    with pytest.raises(Abstention, match="needs GitHub's gh"):
        project.accept(pr=True)
    assert len(project.inbox()) == 1


@pytest.mark.parametrize("source", [["-"], ["--goal-file", "../goal.md"]])
def test_a_goal_comes_from_a_file_or_standard_input(project, repo, tmp_path, source):
    goal = "Fix the café\r\n\r\nIt is wrong.\r\n".encode("utf-8-sig")
    (tmp_path / "goal.md").write_bytes(goal)
    assert invoke("run", *source, "--agent-command", FIX, input=goal).exit_code == 0
    project.accept(commit=True)
    assert repo.git("log", "-1", "--format=%B").startswith("Fix the café\n\nIt is wrong.\n\nJumar-Run")


@pytest.mark.parametrize(
    ("goal", "cause"),
    [(b"\xff", "UTF-8"), (b"x" * 100_001, "limit"), (b" ", "empty")],
    ids=["bytes", "long", "blank"],
)
def test_a_goal_that_cannot_be_used_is_refused(project, goal, cause):
    with pytest.raises(UsageError, match=cause):
        invoke("run", "-", "--agent-command", FIX, input=goal)
    assert invoke("run", "--agent-command", FIX).exit_code == 2
