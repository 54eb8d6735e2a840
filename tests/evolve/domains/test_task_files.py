import gzip
import json

import pytest

from jumar.errors import UsageError
from jumar.evolve.domains import Source, open_domain
from jumar.evolve.scoring.measurement import paraphrases
from jumar.sandbox import choose_sandbox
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
    path = bird(tmp_path, ["SELECT 1", "select  1;", "SELECT 2"])
    path.write_text(path.read_text().replace("How many", "Count the", 1))
    domain = load("sql", path)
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


def test_labelled_files_near_the_tasks_are_hidden_outside_a_checkout(tmp_path):
    tasks = bird(tmp_path / "data")
    labelled = {
        "data/export.csv": "id,verdict\n7,SELECT 1",
        "data/answers.yaml": "- id: 7\n  Query: SELECT 1",
        "data/key.txt": "id\tsql\n7\tSELECT 1",
        "data/old/march.json": '[{"asked": "How many customers?", "label": "SELECT 1"}]',
        "labels.xlsx": "",
        "raw/2024/all.csv": "ID;Query\n7;SELECT 1",
    }
    others = {
        "data/agent.sh": "query",
        "data/settings.json": "{}",
        "app/prices.csv": "sku,price",
        "notes.md": "SQL",
    }
    for name, text in (labelled | others).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    domain = open_domain("sql", Source(tasks, choose_sandbox(), project=tmp_path))
    assert {*domain.hidden} == {tasks, *(tmp_path / name for name in labelled)}
