import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.errors import UsageError
from jumar.evolve.domains.paraphrases import paraphrases
from jumar.evolve.domains.records import read_records
from support.domains import bird, load
from support.repos import Repo


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(record.line, record.values["question"]) for record in read_records(folder / name, "question")]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("q.txt", "\ufeffWho, me?\r\n\r\n  Où? \r\n", [1, 3]),
        ("q.txt", "Who, me?\rOù?", [1, 2]),
        ("q.json", '\n["Who, me?",\n\n {"question": "Où?"}]\n', [2, 4]),
        ("q", '{"question": "Who, me?"}\n\n{"question": "Où?"}', [1, 3]),
        ("q.JSONL.gz", gzip.compress('"Who, me?"\n"Où?"'.encode(), mtime=0), [1, 2]),
        ("q.csv", "Our list;\n;\nID; Question \n1;Who, me?\n;\n2;Où?\n", [4, 6]),
        ("q.csv", 'question,note\n"Who, me?","two\nlines"\nOù?\n', [2, 4]),
        ("q.csv", "question\nWho, me?\nOù?\n", [2, 3]),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content, lines):
    assert read(tmp_path, name, content) == list(zip(lines, ["Who, me?", "Où?"], strict=True))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("q.jsonl", '"a"\n{"question": }', "line 2: this is not JSON"),
        ("q.jsonl", '"a" "b"', "line 1: there is more than one"),
        ("q.jsonl", '"\\ud800"', "line 1: .* half of a character"),
        ("q.json", '["a",\n7]', "line 2: a task should be a JSON object"),
        ("q.json", '["a",\n"b"', "line 2: a comma or the closing bracket"),
        ("q.json", '{\n"tasks": []\n}', "line 1: the file should be a JSON array"),
        pytest.param("q.json", "[" * 100_000, "line 1: a task is nested too deeply", id="deep"),
        ("q.txt", "a\nOù?".encode("latin-1"), "line 2: this is not UTF-8"),
        ("q.txt", "a".encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("q.csv", "text\nWho?", "line 1: .* a column named 'question'"),
        ("q.csv", "id,question\n1,Who, me?", "line 2: the row has more cells"),
        ("q.csv", 'id,question\n1,"Who\n2,Why', "line 2: this is not CSV"),
        ("q.jsonl.gz", b"plain", "cannot be read"),
        ("q.parquet", b"PAR1", "as JSON Lines"),
    ],
)
def test_a_bad_file_is_named_with_the_line(tmp_path, name, content, problem):
    with pytest.raises(UsageError, match=f"{name},? {problem}"):
        read(tmp_path, name, content)


@settings(max_examples=40)
@given(st.lists(st.text()), st.sampled_from([None, 1]))
def test_any_text_survives_a_json_array(tmp_path, questions, indent):
    content = json.dumps([{"question": text} for text in questions], indent=indent, ensure_ascii=False)
    assert [text for _, text in read(tmp_path, "q.json", content)] == questions


def test_repeated_ids_are_told_apart_and_paraphrases_found(tmp_path):
    domain = load("sql", bird(tmp_path, ["SELECT 1", "select  1;", "SELECT 2"]))
    assert [task.id for task in domain.tasks] == ["7", "7#2", "7#3"]
    assert paraphrases(domain.tasks[1:], domain.gold(), domain.tasks[:1], domain.gold()) == [domain.tasks[1]]


def test_gold_is_refused_from_a_file_whose_tasks_have_changed(tmp_path):
    path = bird(tmp_path)
    domain = load("sql", path)
    path.write_text(path.read_text().replace("How many", "Which"))
    with pytest.raises(UsageError, match="line 2: this task has changed"):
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
