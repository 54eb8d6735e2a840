import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.errors import Abstention
from jumar.workspace.trees import EXECUTABLE, SUBMODULE, TreeEntry, Trees

file_sets = st.dictionaries(
    st.sampled_from(["a", "a.b", "a/b", "a/b/c", "a0", "d/e/f", "d/\udcff"]), st.sampled_from([b"1", b"2"])
)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_edit_makes_the_tree_that_git_would(tmp_path, object_format):
    trees = Trees(tmp_path / "trees.git", object_format)
    names = ["a.b", "a/b", "a0", "a-/c/d", "é\n", "\udcff", "\U0001f600", "B"]
    tree = trees.edit(trees.empty, {name: name.encode(errors="replace") for name in names})
    blob = trees.files(tree)["B"].id
    tree = trees.edit(
        tree, {"run": TreeEntry(EXECUTABLE, blob), "a-/s": TreeEntry(SUBMODULE, blob), "B": None}
    )
    tree = trees.edit(tree, {"run.d/x": b"", "a-/s.d": b"new"})

    rows = trees.git.run("ls-tree", "-r", "-z", tree)
    indexed = trees.git.using(GIT_INDEX_FILE=tmp_path / "index")
    indexed.run("update-index", "-z", "--index-info", stdin=rows)
    assert indexed.line("write-tree") == tree
    assert trees.read(tree, "a/b") == b"a/b"
    assert trees.empty == trees.git.line("mktree")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_changes_are_those_that_git_finds_in_loose_and_packed_trees(tmp_path, object_format):
    @settings(max_examples=25)
    @given(file_sets, file_sets, st.booleans())
    def check(first, second, packed):
        trees = Trees(tmp_path / "trees.git", object_format)
        old, new = (trees.edit(trees.empty, files) for files in (first, second))
        if packed:
            trees.git.pack(old, None, trees.objects / "pack")
            trees.git.run("prune-packed")
        rows = trees.git.records("diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new)
        changes = Trees(trees.folder, object_format).changes(old, new)
        assert [c.path for c in changes] == rows[1::2]
        assert ["M" if c.old and c.new else "D" if c.old else "A" for c in changes] == rows[::2]

    check()


def test_an_old_trees_odd_mode_is_no_change(tmp_path):
    trees = Trees(tmp_path / "trees.git")
    odd = trees.raw.write("tree", b"100664 a\0" + bytes.fromhex(trees.raw.write("blob", b"1")))
    assert trees.changes(odd, trees.edit(trees.empty, {"a": b"1"})) == []


def test_a_tree_that_is_gone_is_named(tmp_path):
    trees = Trees(tmp_path / "trees.git")
    with pytest.raises(Abstention, match="1" * 40):
        trees.changes("1" * 40, trees.empty)
