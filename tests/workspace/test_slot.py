import os
import shutil
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.folders import remove
from jumar.workspace import inventory
from jumar.workspace.slot import Slot
from jumar.workspace.trees import EXECUTABLE, FILE, TreeEntry
from support.repos import Repo

file_sets = st.dictionaries(
    st.sampled_from(["a", "b/c", "b/d/e", "f.log", "g"]), st.sampled_from([b"1", b"2"])
)
MESSES = {
    "nothing": lambda root: None,
    "ignored file": lambda root: (root / "junk.log").write_text("x"),
    "bytecode": lambda root: (root / "__pycache__" / "deep").mkdir(parents=True),
    "edit": lambda root: (root / "a").write_text("3"),
    "empty folder": lambda root: (root / "empty").mkdir(),
    "nested repository": lambda root: Repo.create(root / "nested"),
    "git folder among tracked files": lambda root: (root / "b" / ".git").mkdir(parents=True),
    "commit": lambda root: Repo(root).commit({"a": "3"}),
    "no git folder": lambda root: shutil.rmtree(root / ".git"),
    "pipe": lambda root: ((root / "g").unlink(missing_ok=True), os.mkfifo(root / "g")),
    "locked folder": lambda root: (
        (root / "locked" / "x").mkdir(parents=True),
        (root / "locked").chmod(0o500),
    ),
}


def on_disk(root):
    paths = (path for path in root.rglob("*") if path.relative_to(root).parts[0] != ".git")
    return {
        str(p.relative_to(root)): p.is_file() and p.read_bytes()
        for p in paths
        if not p.is_dir() or not any(p.iterdir())
    }


def test_a_reused_slot_holds_exactly_its_tree(workspaces):
    trees = workspaces.trees

    @settings(max_examples=60)
    @given(file_sets, st.sampled_from(list(MESSES)), st.booleans(), st.sampled_from(["", "right", "wrong"]))
    def check(files, mess, captured, guess):
        files = files | {".gitignore": b"*.log"}
        if guess:
            workspaces.prefetch(trees.edit(trees.empty, files if guess == "right" else {"h": b""}), "check")
        with workspaces.slot(trees.edit(trees.empty, files), "check", forget=False) as slot:
            assert on_disk(slot.files) == files
            assert Repo(slot.files).git("status", "--porcelain") == ""
            assert Repo(slot.files).git("log", "--all", "--format=%s") == "The tree as given"
            MESSES[mess](slot.files)
            if captured:
                slot.capture(new_files=False)

    check()


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_a_special_file_does_not_keep_its_folder_in_the_next_tree(workspaces, make):
    trees = workspaces.trees
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1", "b/c": b"1"}), "check") as slot:
        make(slot.files / "b" / (".git" if make is os.mkdir else "pipe"))
        slot.capture(new_files=False)
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1"}), "check") as slot:
        assert on_disk(slot.files) == {"a": b"1"}


def test_a_small_move_writes_only_what_changed_and_as_a_checkout_would(workspaces):
    trees = workspaces.trees
    steady = trees.edit(trees.empty, {"steady": b"", ".gitattributes": b"*.txt eol=crlf"})
    paths = st.sampled_from(["a", "a/b", "a/b/c", 'q" \n\udcff', "-t.txt"])
    shapes = st.dictionaries(
        paths, st.tuples(st.sampled_from([FILE, EXECUTABLE]), st.sampled_from([b"", b"1\n"]))
    )
    stamps = set()

    @settings(max_examples=40)
    @given(shapes)
    def check(shape):
        tree = trees.edit(
            steady, {p: TreeEntry(mode, trees.raw.write("blob", c)) for p, (mode, c) in shape.items()}
        )
        files = trees.files(tree)
        with workspaces.slot(tree, "check", forget=False) as slot:
            assert on_disk(slot.files) == {
                path: trees.blob(entry).replace(b"\n", b"\r\n" if path == "-t.txt" else b"\n")
                for path, entry in files.items()
            }
            assert all(os.access(slot.files / p, os.X_OK) == (e.mode == EXECUTABLE) for p, e in files.items())
            assert Repo(slot.files).git("status", "--porcelain") == ""
            assert slot.capture() == tree
            stamps.add((slot.files / "steady").stat().st_ctime_ns)

    check()
    assert len(stamps) == 1


def test_a_capture_is_the_tree_of_whatever_files_were_left(workspaces):
    trees = workspaces.trees
    shapes = st.dictionaries(
        st.sampled_from(["a", "a/b", "a/b/c", "d/e", "f"]), st.sampled_from([b"1", b"2"])
    )

    @settings(max_examples=30)
    @given(shapes, shapes)
    def check(given_files, left_files):
        left = trees.edit(trees.empty, left_files)
        with workspaces.slot(trees.edit(trees.empty, given_files), "repair", forget=False) as slot:
            for name in "adf":
                remove(slot.files / name)
            for path, entry in trees.files(left).items():
                (slot.files / path).parent.mkdir(parents=True, exist_ok=True)
                (slot.files / path).write_bytes(trees.blob(entry))
            assert slot.capture() == left

    check()


def test_edits_are_stored_as_git_would_and_the_slot_goes_on_from_any_tree(workspaces):
    trees = workspaces.trees
    start = {".gitattributes": b"text text", "plain": b"0\n", "-text": b"0\n", "text": b"0\n"}
    edits = st.dictionaries(st.sampled_from(list(start)[1:]), st.sampled_from([b"0\n", b"1\n", b"2\r\n"]))

    @settings(max_examples=30)
    @given(st.lists(edits, min_size=1, max_size=2), st.booleans())
    def check(captures, goes_on):
        files = dict(start)
        with workspaces.slot(trees.edit(trees.empty, start), "repair", forget=False) as slot:
            for edit in captures:
                for path, content in edit.items():
                    (slot.files / path).write_bytes(content)
                    files[path] = content.replace(b"\r", b"") if path == "text" else content
                assert slot.capture() == trees.edit(trees.empty, files)
        files = files if goes_on else start
        with workspaces.slot(trees.edit(trees.empty, files), "repair", forget=False) as slot:
            assert on_disk(slot.files) == files
            assert Repo(slot.files).git("status", "--porcelain") == ""

    check()


def test_capture_sees_an_edit_that_keeps_size_and_time(workspaces):
    trees = workspaces.trees
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1"}), "repair") as slot:
        before = (slot.files / "a").stat()
        (slot.files / "a").write_text("2")
        os.utime(slot.files / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert trees.read(slot.capture(), "a") == b"2"


def test_an_agents_own_commits_and_config_change_nothing(workspaces, tmp_path):
    trees = workspaces.trees
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1"}), "repair") as slot:
        own = Repo(slot.files)
        own.commit({"a": "2", "new/b": "3"})
        own.git("config", "core.fsmonitor", f"touch {tmp_path}/ran")
        assert slot.capture() == trees.edit(trees.empty, {"a": b"2", "new/b": b"3"})
    assert not (tmp_path / "ran").exists()


def test_a_slot_forgets_the_trees_that_it_held(workspaces):
    trees = workspaces.trees
    for content in (b"first", b"second"):
        with workspaces.slot(trees.edit(trees.empty, {"a": content}), "developer") as slot:
            objects = Repo(slot.files).git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert objects.split().count("blob") == 1


def test_changed_attributes_reach_files_that_did_not_change(workspaces):
    trees = workspaces.trees
    plain = trees.edit(trees.empty, {"a": b"1\n"})
    for tree, content in ((trees.edit(plain, {".gitattributes": b"a eol=crlf"}), b"1\r\n"), (plain, b"1\n")):
        with workspaces.slot(tree, "check") as slot:
            assert (slot.files / "a").read_bytes() == content
            slot.capture()


@pytest.mark.parametrize("goes_on", [False, True])
def test_attributes_that_were_changed_in_the_slot_are_applied_or_discarded(workspaces, goes_on):
    trees = workspaces.trees
    start = trees.edit(trees.empty, {"a": b"1\n", "b": b"1\n", ".gitattributes": b""})
    with workspaces.slot(start, "repair") as slot:
        Repo(slot.files).write({".gitattributes": "[ab] eol=crlf", "a": "2\n"})
        left = slot.capture()
    with workspaces.slot(left if goes_on else start, "repair") as slot:
        found = on_disk(slot.files)
    assert (found["a"], found["b"]) == ((b"2\r\n", b"1\r\n") if goes_on else (b"1\n", b"1\n"))


def test_untracked_attributes_do_not_affect_the_next_tree(workspaces):
    trees = workspaces.trees
    with workspaces.slot(trees.empty, "check") as slot:
        (slot.files / ".gitattributes").write_text("a eol=crlf")
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1\n"}), "check") as slot:
        assert on_disk(slot.files) == {"a": b"1\n"}


@pytest.mark.parametrize("new_files", [False, True])
@pytest.mark.parametrize("same_process", [False, True])
def test_an_edit_that_git_does_not_store_does_not_outlive_its_use(
    repo, checkout, tmp_path, new_files, same_process
):
    repo.git("config", "filter.trim.clean", "grep -v output")
    trees = checkout.trees
    attributes = b"notebook filter=trim\nunix text\ndos eol=crlf"
    files = {".gitattributes": attributes, "notebook": b"code\n", "unix": b"1\n", "dos": b"1\n"}
    tree, slot = trees.edit(trees.empty, files), Slot(tmp_path / "slot", trees, checkout)
    slot.move(tree)
    Repo(slot.files).write({"notebook": "code\noutput\n", "unix": "1\r\n", "dos": "1\n"})
    assert slot.capture(new_files=new_files) == tree
    (slot if same_process else Slot(slot.home, trees, checkout)).move(tree)
    assert on_disk(slot.files) == files | {"dos": b"1\r\n"}


def test_a_second_capture_keeps_what_the_first_found(workspaces):
    trees = workspaces.trees
    with workspaces.slot(trees.empty, "repair") as slot:
        for name in "ab":
            (slot.files / name).write_text("1")
            left = slot.capture()
    assert left == trees.edit(trees.empty, {"a": b"1", "b": b"1"})


def test_capture_sees_into_a_folder_that_took_the_place_of_another(workspaces, monkeypatch):
    lstat = os.lstat

    def all_made_in_one_tick(path):
        found = lstat(path)
        return SimpleNamespace(st_ino=found.st_ino, st_ctime_ns=1) if path.endswith("/inner/") else found

    monkeypatch.setattr(inventory, "os", SimpleNamespace(lstat=all_made_in_one_tick, scandir=os.scandir))
    trees = workspaces.trees
    with workspaces.slot(
        trees.edit(trees.empty, {"old/inner/a": b"1", "new/inner/b": b"2"}), "repair"
    ) as slot:
        remove(slot.files / "old")
        (slot.files / "new").rename(slot.files / "old")
        assert slot.capture() == trees.edit(trees.empty, {"old/inner/b": b"2"})


def test_nothing_stays_above_the_files(workspaces):
    for _ in range(2):
        with workspaces.slot(workspaces.trees.empty, "check") as slot:
            assert list(slot.files.parent.iterdir()) == [slot.files]
            (slot.files.parent / "conftest.py").touch()
            slot.capture()


def test_a_slot_forgets_even_where_its_tree_was_prefetched(workspaces):
    trees = workspaces.trees
    first, second = (trees.edit(trees.empty, {"a": content}) for content in (b"first", b"second"))
    with workspaces.slot(first, "repair"):
        pass
    workspaces.prefetch(second, "repair")
    with workspaces.slot(second, "repair") as slot:
        objects = Repo(slot.files).git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert objects.split().count("blob") == 1


def test_an_interrupted_wait_does_not_hand_out_a_slot_that_is_being_prepared(workspaces, monkeypatch):
    tree, prepared = workspaces.trees.empty, []
    with workspaces.slot(tree, "repair") as slot:
        monkeypatch.setattr(slot, "prepare", lambda tree, _: (time.sleep(0.5), prepared.append(tree)))
    workspaces.prefetch(tree, "repair")
    interrupted = mock.patch("jumar.workspace.workspaces.wait", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt), workspaces.slot(tree, "repair"):
        pass
    with workspaces.slot(tree, "repair"):
        assert prepared == [tree]


@pytest.mark.parametrize("captured", [False, True])
def test_a_mode_is_put_back_where_the_checkout_ignores_modes(repo, workspaces, captured):
    repo.git("config", "core.fileMode", "false")
    tree = workspaces.trees.edit(workspaces.trees.empty, {"script": b"1"})
    for _ in range(3):
        with workspaces.slot(tree, "check") as slot:
            assert not os.access(slot.files / "script", os.X_OK)
            (slot.files / "script").chmod(0o755)
            assert not captured or slot.capture(new_files=False) == tree


def test_a_change_of_case_loses_no_file_where_only_the_checkout_ignores_case(repo, workspaces):
    repo.git("config", "core.ignoreCase", "true")
    trees = workspaces.trees
    with workspaces.slot(trees.edit(trees.empty, {"a": b"1", "b/c": b"2"}), "repair") as slot:
        if (slot.files / "A").exists():
            pytest.skip("this file system ignores case")
        for name in "ab":
            (slot.files / name).rename(slot.files / name.upper())
        assert slot.capture() == trees.edit(trees.empty, {"A": b"1", "B/c": b"2"})
