import os

import pytest

from jumar.errors import Abstention, UsageError
from jumar.store.signing import SigningKey
from jumar.workspace.checkout import Checkout
from support.repos import Repo


def contents(checkout):
    tree = checkout.snapshot()
    return {path: checkout.trees.read(tree, path) for path in checkout.trees.files(tree)}


def git_files(repo):
    folder = repo.root / ".git"
    return {
        p: p.read_bytes()
        for p in folder.rglob("*")
        if p.is_file() and "jumar" not in p.relative_to(folder).parts
    }


def test_a_dirty_checkout_is_what_git_would_commit_and_is_left_alone(repo, checkout):
    repo.commit(
        {
            "kept": "1",
            "edited": "1",
            "gone": "1",
            "was-file": "1",
            "dir/was-folder": "1",
            ".gitignore": "*.log",
        }
    )
    checkout.snapshot()
    repo.write({"staged": "1", "forced.log": "1"})
    repo.git("add", "-f", "staged", "forced.log")
    repo.write({"edited": "2", "gone": None, "was-file": None, "dir/was-folder": None, "ignored.log": "1"})
    (repo.root / "dir").rmdir()
    (repo.root / "dir").symlink_to("was-file")
    repo.write(
        {
            "was-file/x": "1",
            'é "odd"\nname': b"\0\xff",
            os.fsdecode(b"\xff") if os.uname()[0] == "Linux" else "y": "1",
        }
    )
    (repo.root / "kept").chmod(0o755)
    before = git_files(repo)
    snapshot = checkout.snapshot()
    assert git_files(repo) == before
    assert snapshot == repo.commit()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_index_flags_hide_no_edit(repo, checkout, flag):
    repo.commit({"a": "1"})
    repo.git("update-index", flag, "a")
    checkout.snapshot()
    repo.write({"a": "2"})
    assert contents(checkout) == {"a": b"2"}


def test_a_file_that_becomes_ignored_leaves_the_tree(repo, checkout):
    repo.write({"secret": "1"})
    assert "secret" in contents(checkout)
    repo.write({".gitignore": "secret"})
    assert "secret" not in contents(checkout)


def test_temp_files_and_nested_repositories_are_in_no_tree(repo, checkout):
    repo.write(
        {"a": "1", "__pycache__/a.pyc": "", "env/pyvenv.cfg": "", "env/lib/x.py": "", "node_modules/x": ""}
    )
    Repo.create(repo.root / "nested").write({"b": "1"})
    assert contents(checkout) == {"a": b"1"}


def test_a_sparse_checkout_keeps_what_it_leaves_out(repo, checkout):
    tree = repo.commit({"in/a": "1", "out/b": "1"})
    repo.git("sparse-checkout", "set", "in")
    assert checkout.snapshot() == tree


def test_line_endings_are_gits(repo, checkout):
    repo.commit({"old": b"a\r\n"})
    tree = repo.commit({".gitattributes": "* text=auto eol=crlf\n", "new": b"a\r\n"})
    assert checkout.snapshot() == tree


def test_a_hooks_variables_do_not_redirect_git(repo, tmp_path, monkeypatch):
    tree = repo.commit({"a": "1"})
    other = Repo.create(tmp_path / "other", {"b": "2"})
    monkeypatch.setenv("GIT_DIR", str(other.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other.root / ".git" / "index"))
    assert Checkout.around(repo.root).snapshot() == tree


def test_a_huge_untracked_file_is_named_before_it_is_read(repo, checkout):
    with (repo.root / "dump.bin").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(UsageError, match=r"dump\.bin"):
        checkout.snapshot()


def test_submodules_reach_the_slot_and_a_dirty_one_abstains(repo, checkout, workspaces, tmp_path):
    library = Repo.create(tmp_path / "library", {"lib.py": "1"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor")
    tree = repo.commit()
    assert checkout.snapshot() == tree
    for _ in range(2):
        with workspaces.slot(tree, "check") as slot:
            assert (slot.files / "vendor/lib.py").read_text() == "1"
            (slot.files / "vendor/lib.py").write_text("changed")
            slot.capture()
    repo.write({"vendor/lib.py": "2"})
    with pytest.raises(Abstention, match="vendor"):
        checkout.snapshot()


def test_what_git_changes_without_touching_a_file_reaches_the_snapshot(repo, checkout):
    repo.git("config", "core.fileMode", "false")
    repo.write({"script": "1", "text": b"a\r\n"})
    os.utime(repo.root / "text", (1, 1))  # or git would doubt its stat data, and read it again
    repo.commit()
    checkout.snapshot()
    repo.write({".gitattributes": "* text\n"})
    repo.git("add", "--renormalize", ".")
    repo.git("update-index", "--chmod=+x", "script")
    assert repo.commit() == checkout.snapshot()


def test_the_signing_key_is_in_no_tree_of_a_repository_around_it(repo, checkout, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(repo.root / ".config"))
    SigningKey.of_user()
    assert contents(checkout) == {}
