import pytest

from jumar.workspace.trees import EXECUTABLE, SUBMODULE, Entry, Trees


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_edit_makes_the_tree_that_git_would(tmp_path, object_format):
    trees = Trees(tmp_path / "trees.git", object_format)
    names = ["a.b", "a/b", "a0", "a-/c/d", "é\n", "\udcff", "\U0001f600", "B"]
    tree = trees.edit(trees.empty, {name: name.encode(errors="replace") for name in names})
    blob = trees.files(tree)["B"].id
    tree = trees.edit(tree, {"run": Entry(EXECUTABLE, blob), "a-/s": Entry(SUBMODULE, blob), "B": None})
    tree = trees.edit(tree, {"run.d/x": b"", "a-/s.d": b"new"})

    rows = trees.git.run("ls-tree", "-r", "-z", tree)
    indexed = trees.git.using(GIT_INDEX_FILE=tmp_path / "index")
    indexed.run("update-index", "-z", "--index-info", stdin=rows)
    assert indexed.line("write-tree") == tree
    assert trees.read(tree, "a/b") == b"a/b"
    assert trees.empty == trees.git.line("mktree")
