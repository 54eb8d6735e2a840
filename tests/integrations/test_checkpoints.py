import os
from pathlib import Path

import pytest

from jumar.errors import Rejection, UsageError
from jumar.integrations.checkpoints import Checkpoints
from jumar.project import Project


@pytest.fixture
def project(repo):
    with Project.open(repo.root) as project:
        yield project


def save(project, kind="green"):
    return Checkpoints(project).save(project.repository.snapshot(), kind)


def test_a_restore_outlives_gc_and_can_be_undone(repo, project):
    repo.write({".gitignore": "*.log\n", "draft": "good"})
    saved = save(project)
    repo.write({"draft": None, "src/a": "staged", "new/file": "mine", "run.log": "ignored"})
    repo.git("add", "src/a")
    index, before = (repo.root / ".git/index").read_bytes(), project.repository.snapshot()
    project.gc(keep_days=0)

    done = repo.jumar("restore", "latest", "--json").json
    assert project.repository.snapshot() == saved.tree
    listed = repo.jumar("restore").out.split()
    assert listed.index(done["undo"]) < listed.index(saved.id)
    project.gc(keep_days=0)
    Checkpoints(project).restore(done["undo"])
    assert project.repository.snapshot() == before
    assert ((repo.root / ".git/index").read_bytes(), repo.read("run.log")) == (index, "ignored")


def test_files_that_either_side_ignores_are_untouched(repo, project):
    repo.write({"src/.gitignore": "private/\n", "src/private/:key": "mine", "notes": "old"})
    saved = save(project)
    repo.write({"src/.gitignore": None})
    assert Checkpoints(project).restore(saved.id).spared == ["src/private/:key"]
    assert (repo.read("src/private/:key"), repo.read("src/.gitignore")) == ("mine", "private/\n")
    repo.write({".gitignore": "notes\n", "notes": "new"})
    with pytest.raises(Rejection, match="notes"):
        Checkpoints(project).restore(saved.id)
    assert repo.read("notes") == "new"


def test_only_what_is_both_old_and_far_down_the_list_is_let_go(repo, project, monkeypatch):
    monkeypatch.setattr("jumar.integrations.checkpoints._ALWAYS_KEPT", 2)
    saved = []
    for number in range(5):
        repo.write({"n": str(number)})
        saved.append(save(project).id)
        if number == 0:
            os.utime(next(project.trees.folder.glob("refs/runs/*/*")), (0, 0))
    assert [entry.event.id for entry in Checkpoints(project).newest()] == saved[:0:-1]


def test_latest_is_never_a_tree_that_was_not_green(project):
    save(project, "start")
    with pytest.raises(UsageError, match="No checkpoint"):
        Checkpoints(project).restore("latest")


def test_what_a_git_filter_takes_out_is_copied_first(repo, project):
    repo.git("config", "filter.strip.clean", "sed /^output/d")
    repo.commit({".gitattributes": "*.nb filter=strip\n", "notes/a.nb": "old\n"})
    saved = save(project)
    repo.write({"notes/a.nb": "new\noutput of a night's work\n", "src/a": "plain"})
    copies = Path(Checkpoints(project).restore(saved.id).copies)
    assert [path.read_text() for path in copies.rglob("*.*")] == ["new\noutput of a night's work\n"]
    assert repo.read("notes/a.nb") == "old\n"
