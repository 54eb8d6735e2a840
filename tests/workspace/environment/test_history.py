"""What git says in a slot, and that nothing done there gets out."""

import pytest

from jumar.config import EnvironmentSettings, arguments
from jumar.workspace import history as history_module
from jumar.workspace.checkout import Checkout
from jumar.workspace.environment.copies import signatures
from jumar.workspace.environment.scripts import needs_staged_change
from jumar.workspace.history import History, has_held
from jumar.workspace.workspaces import Workspaces
from support.environments import opened, say
from support.repos import Repo
from support.sandboxes import every_sandbox

QUESTIONS = (
    "git describe --dirty; git log --format=%s%d; git blame -s a; git branch -avv; git remote get-url origin"
)


@pytest.fixture
def clone(repo, tmp_path):
    repo.commit({"a": "1\n", "gone": "1\n"}, "First")
    repo.git("tag", "-am", "One", "v1.0")
    repo.commit({"a": "1\n2\n"}, "Second")
    repo.git("clone", "-q", repo.root, tmp_path / "clone")
    return Repo(tmp_path / "clone")


@every_sandbox
def test_git_answers_as_in_the_checkout_and_nothing_reaches_it_or_its_remote(repo, clone, sandbox):
    clone.git("switch", "-qc", "topic/x", "--track", "origin/main")
    clone.write({"a": "1\n2\n3\n"})
    expected = "\n".join(clone.git(*question.split()[1:]) for question in QUESTIONS.split(";"))
    remote, refs, objects = signatures(repo.root), clone.git("show-ref"), clone.git("count-objects")
    with opened(clone, sandbox) as environment:
        assert say(environment, QUESTIONS).split() == expected.split()
        own = "git commit -qam Mine && git tag -d v1.0 >&- ; git branch -qD main && git gc -q --prune=now"
        assert say(environment, f"{own}; git log -1 --format=%s; git tag").endswith("Mine")
        for command in ("push origin HEAD:new", f"push {repo.root} HEAD:new", "fetch origin"):
            assert "not-reachable-from-a-jumar-workspace" in say(environment, f"git {command}")
    assert (signatures(repo.root), clone.git("show-ref"), clone.git("count-objects")) == (
        remote,
        refs,
        objects,
    )


@every_sandbox
def test_the_set_up_command_sees_the_tags_and_runs_again_for_a_new_one(clone, sandbox):
    for version in ("v1.0", "v2.0"):
        clone.git("tag", "-fam", "Release", version, "HEAD" if version == "v2.0" else "HEAD~")
        with opened(clone, sandbox, setup="git describe --abbrev=0 > version") as environment:
            assert say(environment, "cat version; git describe --abbrev=0").split() == [version, version]


def test_a_shallow_detached_worktree_keeps_its_shape_and_no_login(repo, clone, sandbox, tmp_path):
    repo.git("clone", "-q", "--depth=1", f"file://{repo.root}", tmp_path / "shallow")
    shallow = Repo(tmp_path / "shallow")
    shallow.git("remote", "set-url", "origin", "https://me:hunter2@example.com/x.git")
    shallow.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    with opened(Repo(tmp_path / "linked"), sandbox) as environment:
        said = say(environment, "git log --format=%s; git status -sb; git config remote.origin.url")
    assert said.splitlines() == ["Second", "## HEAD (no branch)", "https://example.com/x.git"]


@pytest.mark.parametrize("has_history", [True, False])
def test_a_candidate_is_an_unstaged_change_unless_the_check_needs_it_staged(clone, sandbox, has_history):
    checkout = Checkout.around(clone.root)
    start = checkout.snapshot()
    history = History.of(checkout, checkout.head) if has_history else History(start)
    with Workspaces(checkout.trees, checkout, sandbox, EnvironmentSettings()) as workspaces:
        for text, removed in (("one", ["gone"]), ("two", ["gone"]), ("three", [])):
            edits = {"a": f"{text} \n".encode(), "new": b"=======\n"} | dict.fromkeys(removed)
            tree = checkout.trees.edit(start, edits)
            with (
                workspaces.slot(tree, "check", history=history, forget=False) as slot,
                workspaces.environment(slot) as environment,
            ):

                def check(command):
                    environment.stage_for(environment.launch(arguments(command)))
                    return say(environment, command)

                for form in ("--check", "--cached --check", "--check HEAD"):
                    assert check(f"git diff {form}").splitlines() == [
                        "a:1: trailing whitespace.",
                        f"+{text} ",
                        "new:1: leftover conflict marker",
                    ]
                assert check("git diff-files --name-only").split() == ["a", *removed, "new"]
                assert check("git ls-files new") == "new"
                assert check("git diff --exit-code && echo same") == "same"
                assert slot.capture() == tree


@pytest.mark.parametrize(
    ("command", "staged"),
    [
        ("go mod tidy && git diff --exit-code", True),
        ("make generated", True),
        ("make generated && git diff --check", False),
        ("git --no-pager diff --staged --check", True),
        ("make generated && git diff --no-color --check -- src", False),
        ("make generated && git diff --name-only | xargs -r lint", False),
        ("git diff --quiet || { git diff; exit 1; }", True),
        ("git diff --check HEAD && git diff --exit-code", True),
        ("npx lint-staged", True),
        ("git diff --name-only | xargs lint --quiet", False),
    ],
)
def test_which_checks_need_the_change_staged(tmp_path, command, staged):
    (tmp_path / "Makefile").write_text("generated:\n\t./generate\n\tgit diff --quiet -- api\n")
    assert needs_staged_change(arguments(command), tmp_path) is staged


def test_the_history_until_a_commit_has_nothing_later_and_shares_its_packs(repo, workspaces, monkeypatch):
    monkeypatch.setattr(history_module, "_COMMITS_PER_PACK", 2)
    for number in range(8):
        repo.commit({"a": f"version {number}\n"}, f"Commit {number}")
        repo.git("tag", "-am", f"Tag {number}", f"v{number}")
    repo.git("remote", "add", "origin", repo.root)
    repo.git("fetch", "-q")
    packs = []
    for number in (6, 5, 0):
        history = workspaces.history_until(f"v{number}")
        packs.append({path.stat().st_ino for path in history.objects.glob("pack/*.pack")})
        with workspaces.slot(history.tree, "check", history=history) as slot:
            git = Repo(slot.files).git
            assert (git("describe", "origin/main"), git("status", "-s")) == (f"v{number}", "")
            assert len(git("log", "--all", "--oneline").splitlines()) == number + 1
            assert "url" not in git("config", "--local", "--list")
            git("fsck", "--strict")
            kinds = git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").split()
            assert [kinds.count(kind) for kind in ("commit", "blob", "tag")] == [number + 1] * 3
    assert len(packs[0] & packs[1]) == 2


def test_a_hidden_path_counts_if_any_commit_held_it(repo, checkout, tmp_path):
    repo.commit({"old/gold": "1"})
    repo.commit({"old/gold": None})
    paths = [repo.root / "old", repo.root / ".git", repo.root / "never", tmp_path / "outside"]
    assert [has_held(checkout, [path]) for path in paths] == [True, True, False, False]
