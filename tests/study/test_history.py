"""`jumar study history`, on a small history that has a commit of every sort."""

import venv

import pytest

from jumar import Project
from jumar.config import Caps
from jumar.repair.commits import goal_of
from jumar.store import Note
from jumar.study.history.events import CommitReplayed
from jumar.study.history.method import start
from support import quick
from support.pages import Reader, missing
from support.repos import Repo


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("history"))
    repo.commit(quick.RED | {".gitignore": "*.log\n"}, "Begin")
    repo.commit({"notes": "a is wrong\n"}, "Note what is wrong")
    repo.git("switch", "-qc", "topic")
    repo.commit({"src/a": "nearly\n"}, "Try")
    repo.write({"src/a": "right\n", "kept.log": "ignored, but committed\n"})
    repo.git("add", "--force", "kept.log")
    repo.commit(message="Try again")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "topic", "-m", "Merge pull request #1 from a/topic\n\nfix: mend a")
    repo.commit(message="Run CI again")
    repo.commit({"src/c": "new\n"}, "fix: mend c, with no test")
    repo.commit({"README.md": "Read me.\n"}, "Fix a typo")
    repo.commit({"src/b": "wrong\n"}, "Break b")
    repo.write({"src/a": "uncommitted\n", "untracked": "mine\n"})
    return repo


@pytest.fixture(scope="module")
def replayed(history):
    ran = history.jumar("study", "history", "--json")
    assert ran.code == 0, ran.err
    return ran.json


def test_each_first_parent_commit_gets_a_verdict_newest_first(history, replayed):
    commits = replayed["commits"]
    assert [each["commit"] for each in commits] == history.git("rev-list", "--first-parent", "HEAD").split()
    assert [(each["subject"], each["verdict"], each["reason"]["code"]) for each in commits] == [
        ("Break b", "rejected", "tests-failing"),
        ("Fix a typo", "admitted", "docs"),
        ("fix: mend c, with no test", "escalated", "unproven"),
        ("Run CI again", "abstained", "empty-commit"),
        ("fix: mend a", "admitted", "done"),
        ("Note what is wrong", "abstained", "parent-failing"),
        ("Begin", "abstained", "no-parent"),
    ]
    assert all(each["findings"] == [] for each in commits)


def test_the_kind_comes_from_the_message_and_only_a_missing_test_or_a_failure_costs_a_second_call(replayed):
    commits = replayed["commits"][:5]
    assert [each["kind"] for each in commits[1:]] == ["docs", "fix", "chore", "fix"]
    assert [each["calls"] for each in commits] == [2, 1, 2, 0, 1]
    assert replayed["totals"]["wasted_calls"] == 0


def test_the_tree_that_is_judged_is_the_commits_own(history, replayed):
    merge = replayed["commits"][4]
    assert merge["changed"] == ["kept.log", "src/a"]
    with Project.open(history.root) as project:
        assert project.find_run(merge["run"]).result.tree == project.repository.resolve(merge["commit"])


def test_the_checkout_and_the_inbox_are_left_alone(history, replayed):
    assert history.git("status", "--short") == "M src/a\n?? untracked"
    with Project.open(history.root) as project:
        assert project.store.inbox.pending() == []
        assert [run.id for run in project.runs()] == [replayed["run"]]
    for run in ([], [replayed["commits"][4]["run"]]):
        assert history.jumar("apply", *run, "--json").json["reason"]["code"] == "nothing-to-apply"


def test_the_report_has_a_row_for_each_commit_and_the_cause_of_each_stop(history, replayed):
    lines = [" ".join(line.split()) for line in history.jumar("study", "report").out.splitlines()]
    broken = replayed["commits"][0]["commit"][:7]
    assert f"{broken} chore rejected tests-failing Break b" in lines
    assert f"{broken} 1 test fails: b." in lines
    assert {"Admitted 2 of 4 judged (50%)", "Would ask 1 (1 unproven)"} <= set(lines)
    assert "no figures" in history.jumar("study", "report", "--csv", "-").err
    with Project.open(history.root) as project:
        page = Reader(project).get(f"/runs/{replayed['run']}")
        assert not missing(
            page, "Admitted 50% 2 of 4 judged", "Would ask: unproven Of the judged commits 25% [5, 70] of 4"
        )
        assert not missing(Reader(project).follow(page, broken), "Break b")


def test_a_stopped_study_goes_on_from_the_commit_that_it_was_at(history, tmp_path):
    history.git("clone", "-q", "--depth=4", history.root.as_uri(), tmp_path / "shallow")

    finished = []

    def interrupt_the_second(news):
        if isinstance(news, CommitReplayed):
            finished.append(news.result)
        elif isinstance(news, Note) and finished:
            raise KeyboardInterrupt

    with Project.open(tmp_path / "shallow") as project:
        with pytest.raises(KeyboardInterrupt):
            start(project, 5, (), None, Caps(), interrupt_the_second)
        page = Reader(project).get(f"/runs/{project.find_run().id}")
        assert not missing(page, "1 of 4 commits replayed 25%", "Rejected 100% 1 of 1 judged")
        first, _, third, oldest = project.resume().details["commits"]
        assert project.inbox() == []
    assert first["run"] == finished[0].run
    assert third["reason"]["code"] == "unproven"
    assert "git fetch --unshallow" in oldest["reason"]["message"]


def test_a_finding_that_holds_is_shown_with_its_commit(repo):
    repo.commit(quick.RED | quick.LIBRARY)
    repo.commit(quick.GREEN | quick.WITHOUT_REFUND, "Mend a")
    ran = repo.jumar("study", "history", "--commits=1", "--findings-seconds=30", "--json")
    (commit,) = ran.json["commits"]
    assert (commit["verdict"], commit["reason"]["code"]) == ("escalated", "finding")
    assert [each["code"] for each in commit["findings"] if each["holds"]] == ["api-removed"]


def test_a_commit_that_todays_setup_does_not_suit_gets_todays_packages(repo):
    repo.commit(quick.RED)
    repo.commit(quick.GREEN, "Mend a")
    repo.write({"jumar.toml": f'{quick.CONFIG}[environment]\nsetup = "cat lock-of-today"\n'})
    (commit,) = repo.jumar("study", "history", "--commits=1", "--json").json["commits"]
    assert (commit["verdict"], commit["calls"]) == ("admitted", 1)


def test_with_no_setup_an_older_commit_is_not_blamed_for_later_dependencies(repo):
    repo.commit(quick.RED | {"requirements.txt": "six\n"})
    repo.commit(quick.GREEN, "Mend a")
    repo.write({"requirements.txt": "six\nattrs\n", ".gitignore": ".venv\n"})
    venv.create(repo.root / ".venv")
    (commit,) = repo.jumar("study", "history", "--commits=1", "--json").json["commits"]
    assert commit["verdict"] == "admitted"


def test_a_branch_with_no_commit_or_no_check_is_refused(repo):
    assert repo.jumar("study", "history", "--json").json["reason"]["code"] == "no-commits"
    repo.commit({"notes": "none\n"})
    assert repo.jumar("study", "history", "--json").json["reason"]["code"] == "no-checks"


@pytest.mark.parametrize(
    ("message", "goal"),
    [
        ("fix: a\n\nBecause.\n", "fix: a\n\nBecause."),
        ("Merge pull request #7 from a/b\n\ndocs: c\n", "docs: c"),
        ("Merge branch 'b' into 'main'\n\nAdd c\n\nSee merge request !7\n", "Add c\n\nSee merge request !7"),
        ("Merge branch 'b'\n\n", "Merge branch 'b'"),
        ("Merge branch 'b'\n\n# Conflicts:\n#\ta\n", "Merge branch 'b'\n\n# Conflicts:\n#\ta"),
        ("Merge the two parsers\n\nThey were alike.\n", "Merge the two parsers\n\nThey were alike."),
        ("\n", "(no message)"),
    ],
)
def test_the_goal_is_the_message_or_a_merged_pull_requests_title(message, goal):
    assert goal_of(message) == goal


def test_a_replayed_commit_is_an_uncommitted_change_to_its_parent_with_nothing_later(repo):
    check = (
        "git describe --tags | grep -q v1 && ! git log --all --format=%s | grep -q Later && git diff --check"
    )
    repo.commit({"jumar.toml": f'[[check]]\nname = "git"\nrun = "{check}"\n'})
    repo.git("tag", "v1")
    repo.commit({"README.md": "Read me.\n"}, "docs: add a page")
    repo.commit({"README.md": "Read me. \n"}, "docs: Later")
    repo.git("tag", "v2")
    commits = repo.jumar("study", "history", "--commits", 2, "--json").json["commits"]
    assert [each["verdict"] for each in commits] == ["rejected", "admitted"]
