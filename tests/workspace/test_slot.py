import os
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.folders import remove
from jumar.workspace.trees import EXECUTABLE, FILE, Entry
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
            workspaces.anticipate(trees.edit(trees.empty, files if guess == "right" else {"h": b""}), "check")
        with workspaces.slot(trees.edit(trees.empty, files), "check", forget=False) as slot:
            assert on_disk(slot.files) == files
            assert Repo(slot.files).git("status", "--porcelain") == ""
            assert Repo(slot.files).git("log", "--all", "--format=%s") == "The tree as given"
            MESSES[mess](slot.files)
            if captured:
                slot.capture(new_files=False)

    check()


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
            steady, {p: Entry(mode, trees.raw.write("blob", c)) for p, (mode, c) in shape.items()}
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
