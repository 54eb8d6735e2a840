import subprocess
import sys
from pathlib import Path

import pytest

from jumar import Project
from jumar.errors import Abstention, UsageError
from jumar.workspace.apply import apply_change
from jumar.workspace.commit import PlannedCommit, commit_to_branch, committing_here
from jumar.workspace.merge import Conflict

LINES = "".join(f"{number}\n" for number in range(20))
CHANGE = {"a": LINES.replace("0\n", "zero\n", 1).encode(), "old/b": None, "new/c": b"c", "z": b"changed"}


@pytest.fixture
def trees(repo, checkout):
    repo.commit({"a": LINES, "old/b": "b", "z": "z", ".gitignore": "*.env"})
    base = checkout.snapshot()
    return base, checkout.trees.edit(base, CHANGE)


def files(repo):
    paths = (path for path in repo.root.rglob("*") if ".git" not in path.parts and path.is_file())
    return {path: path.read_bytes() for path in paths}


def commit_here(planned, message, base, target):
    with committing_here(planned, message, base, target) as (commit, _):
        return commit


def state(repo):
    return files(repo), repo.git("ls-files", "--stage"), repo.git("for-each-ref")


def test_it_merges_around_later_edits_and_leaves_the_index(repo, checkout, trees):
    repo.write({"a": LINES + "mine\n", "notes": "mine"})
    (repo.root / "z").chmod(0o600)
    index = (repo.root / ".git/index").read_bytes()
    assert apply_change(checkout, *trees).paths == ["a", "new/c", "old/b", "z"]
    assert repo.read("a") == CHANGE["a"].decode() + "mine\n"
    assert (repo.root / "z").stat().st_mode & 0o777 == 0o600
    assert {path.name for path in repo.root.iterdir()} == {".git", ".gitignore", "a", "new", "notes", "z"}
    assert (repo.root / ".git/index").read_bytes() == index
    assert apply_change(checkout, *trees).paths == []


@pytest.mark.parametrize(
    "mine",
    [
        {"z": "mine"},
        {"z": None},
        {"old/b": "edited"},
        {"new/c": "mine"},
        {"new": "a file where a folder goes"},
        {"new/c/inner": "a folder where a file goes"},
        {"new/c/only.env": "ignored, in the way"},
        {".gitignore": "new", "new/c": "ignored, and mine"},
    ],
    ids=str,
)
def test_a_conflict_changes_nothing(repo, checkout, trees, mine):
    repo.write(mine)
    before = files(repo)
    with pytest.raises(Conflict):
        apply_change(checkout, *trees)
    assert files(repo) == before


def test_what_a_filter_keeps_out_of_git_is_not_lost(repo, checkout, trees):
    repo.git("config", "filter.strip.clean", "sed /output/d")
    repo.write({".git/info/attributes": "a filter=strip", "a": LINES + "output\n"})
    assert Path(apply_change(checkout, *trees).copies, "a").read_text() == LINES + "output\n"


def test_a_folder_can_become_a_file_and_back(repo, checkout, trees):
    base = trees[0]
    flat = checkout.trees.edit(base, {"old/b": None, "old": b"file"})
    assert apply_change(checkout, base, flat).tree == checkout.snapshot() == flat
    assert apply_change(checkout, flat, base).tree == checkout.snapshot() == base


def test_a_failed_write_undoes_the_others(repo, checkout, trees, monkeypatch):
    before, replace = files(repo), Path.replace

    def failing(source, target):
        if target == repo.root / "z":
            raise OSError(5, "Input/output error")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(Abstention, match="Nothing was changed"):
        apply_change(checkout, *trees)
    assert files(repo) == before


def test_an_apply_that_was_killed_midway_is_finished_by_the_next_command(repo, checkout, trees):
    program = f"""
import os, pathlib, sys
from jumar.workspace.apply import apply_change
from jumar.workspace.checkout import Checkout
sys.addaudithook(lambda event, args: event == "os.rename" and str(args[1]).endswith("/z") and os._exit(9))
apply_change(Checkout.around(pathlib.Path.cwd()), *{trees})
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=repo.root).returncode == 9
    assert (repo.read("new/c"), repo.read("z")) == ("c", "z")
    Project.open(repo.root)
    assert checkout.snapshot() == trees[1]
    assert not (repo.root / ".jumar-draft").exists()


def test_a_commit_holds_the_change_alone(repo, checkout, trees):
    repo.write({"a": LINES + "mine\n", "staged": "mine"})
    repo.git("add", "staged")
    commit_here(PlannedCommit.of(checkout, checkout.head, *trees), "Fix", *trees)
    assert repo.git("rev-parse", "HEAD^{tree}") == trees[1]
    assert repo.git("status", "--porcelain").split() == ["M", "a", "A", "staged"]
    repo.git("fsck")


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock", "refs/heads/main.lock"])
def test_a_commit_that_meets_a_lock_changes_nothing(repo, checkout, trees, lock):
    repo.write({"z": "changed"})
    repo.git("add", "z")
    repo.write({f".git/{lock}": ""})
    before = state(repo)
    with pytest.raises(Abstention, match=f"nothing was changed.*{lock}"):
        commit_here(PlannedCommit.of(checkout, checkout.head, *trees), "Fix", *trees)
    assert state(repo) == before


@pytest.mark.parametrize("first", [False, True])
def test_a_commit_that_cannot_be_recorded_is_taken_back(repo, checkout, trees, first):
    if first:
        repo.git("update-ref", "-d", "HEAD")
        trees = trees[0], checkout.trees.edit(trees[0], {"new/c": b"c"})
    before, planned = state(repo), PlannedCommit.of(checkout, checkout.head, *trees)
    with pytest.raises(OSError, match="full"), committing_here(planned, "Fix", *trees):
        raise OSError("full")
    assert state(repo) == before


def test_a_new_file_that_git_ignores_is_applied_twice_without_a_conflict(repo, checkout, trees):
    change = trees[0], checkout.trees.edit(trees[0], {"sample.env": b"A=1"})
    assert [apply_change(checkout, *change).paths for _ in range(2)] == [["sample.env"], []]


def test_a_commit_never_overwrites_what_is_staged(repo, checkout, trees):
    repo.write({"a": LINES + "staged\n"})
    repo.git("add", "a")
    with pytest.raises(UsageError, match="staged"):
        commit_here(PlannedCommit.of(checkout, checkout.head, *trees), "Fix", *trees)


def test_a_commit_is_refused_if_head_moved_since_it_was_planned(repo, checkout, trees):
    planned = PlannedCommit.of(checkout, checkout.head, *trees)
    tree = repo.commit({"later": "mine"})
    with pytest.raises(UsageError, match="HEAD moved"):
        commit_here(planned, "Fix", *trees)
    assert checkout.snapshot() == repo.git("rev-parse", "HEAD^{tree}") == tree


def test_a_branch_leaves_the_work_tree(repo, checkout, trees):
    before = files(repo)
    commit_to_branch(PlannedCommit.of(checkout, checkout.head, *trees), "Fix", "fix")
    assert (repo.git("rev-parse", "fix^{tree}"), files(repo)) == (trees[1], before)
