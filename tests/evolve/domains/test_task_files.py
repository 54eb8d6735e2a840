import gzip
import json

import pytest

from jumar.errors import UsageError
from jumar.evolve.scoring.measurement import paraphrases
from support.domains import bird, humaneval, load
from support.records import write_records
from support.repos import Repo


@pytest.mark.parametrize("name", ["tasks.csv", "tasks.yaml"])
def test_code_keeps_its_indentation_in_every_format(tmp_path, name):
    task = json.loads(gzip.decompress(humaneval(tmp_path).read_bytes()))
    domain = load("code", write_records(tmp_path / name, [task]))
    assert domain.tasks == load("code", humaneval(tmp_path)).tasks
    assert domain.gold().reference(domain.tasks[0]) == task["canonical_solution"]


@pytest.mark.parametrize("name", ["dev.csv", "dev.jsonl"])
def test_fields_are_found_under_another_spelling(tmp_path, name):
    wanted = load("sql", bird(tmp_path, ["SELECT 1"])).tasks
    task = {"Question ID": 7, "DB-ID": "shop", "QUESTION": "How many customers?", "Evidence": "Count rows."}
    domain = load("sql", write_records(tmp_path / name, [task | {"Sql": "SELECT 1"}]))
    assert (domain.tasks, domain.gold().reference(wanted[0])) == (wanted, "SELECT 1")


def test_repeated_ids_are_told_apart_and_paraphrases_found(tmp_path):
    domain = load("sql", bird(tmp_path, ["SELECT 1", "select  1;", "SELECT 2"]))
    assert [task.id for task in domain.tasks] == ["7", "7#2", "7#3"]
    assert paraphrases(domain.tasks[1:], domain.gold(), domain.tasks[:1], domain.gold()) == [domain.tasks[1]]


def test_gold_is_refused_from_a_file_whose_tasks_have_changed(tmp_path):
    path = bird(tmp_path)
    domain = load("sql", path)
    path.write_text(path.read_text().replace("How many", "Which"))
    with pytest.raises(UsageError, match=":2: this task has changed"):
        domain.gold()


def test_the_history_that_holds_the_tasks_is_hidden(tmp_path):
    repo = Repo.create(tmp_path)
    inner = Repo.create(repo.root / "inner")
    assert {repo.root / ".git", inner.root / ".git"} <= {*load("sql", bird(inner.root / "data")).hidden}


def test_backups_and_other_worktrees_of_the_tasks_are_hidden(tmp_path):
    repo = Repo.create(tmp_path / "main")
    tasks = bird(repo.root / "data")
    repo.commit()
    repo.git("worktree", "add", str(tmp_path / "linked"))
    backups = [tasks.with_name(name.format(tasks.name)) for name in ("{}~", "{}.orig", ".{}.swp")]
    for file in (*backups, tasks.with_suffix(".py")):
        file.write_text("")

    hidden = load("sql", tasks).hidden
    assert {*backups, tmp_path / "linked/data" / tasks.name} <= {*hidden}
    assert tasks.with_suffix(".py") not in hidden
