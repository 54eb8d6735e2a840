import gzip
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.errors import UsageError
from jumar.records import json_files, reader, yaml_files
from jumar.records.reader import read_records
from jumar.records.tasks import TaskKind
from jumar.sketch import CaseFile
from support.records import write_records, write_workbook

QUESTIONS = TaskKind(["question"])
ALIASES = "- a\n- k0: &a0 [x]\n" + "".join(f"  k{n + 1}: &a{n + 1} [{f'*a{n}, ' * 50}]\n" for n in range(9))
FORMATS = [name + packing for name in ("jsonl", "json", "yaml", "csv", "tsv") for packing in ("", ".gz")]
# No format but JSON can hold a NUL, and a carriage return in a table is the end of a line.
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).filter(str.strip)


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(record.line, record.values["question"]) for record in read_records(folder / name, QUESTIONS)]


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
        ("q.csv", "Our questions, in full|\nid|question\n1|Who, me?\nID|QUESTION\n2|Où?", [3, 5]),
        ("q.csv", "question;a, b, c\nWho, me?\nOù?", [2, 3]),
        ("q.yml", "# A comment\n- Who, me?\n---\nQuestion: Où?", [2, 4]),
        ("q.yml", "name: Ours\ntasks:\n  - Who, me?\n  - question: Où?\n    tasks: [1]", [3, 4]),
        ("q.json", '"Who, me?"\n{\n  "question": "Où?"\n},', [1, 2]),
        ("q.csv", "question\nWho, me?\nOù?\n", [2, 3]),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content, lines):
    assert read(tmp_path, name, content) == list(zip(lines, ["Who, me?", "Où?"], strict=True))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("q.jsonl", '"a"\n{"question": }', "2: not JSON"),
        ("q.jsonl", '"a" "b"', "1: not JSON: there is more after"),
        ("q.jsonl", '"\\ud800"', "1: .* half of a character"),
        ("q.json", '["a",\n7]', "2: the task should be an object"),
        ("q.json", '["a",\n"b"', "2: not JSON: a comma or the closing bracket"),
        ("q.json", '["a"]\n\n"b"', "3: not JSON: there is more after the closing bracket"),
        ("q.json", '\n"a"\n{\n"question": }', "4: not JSON"),
        ("q.jsonl", '"a"\n{\n"question": "b"}', "2: not JSON"),
        pytest.param("q.jsonl", '"a"\n' + "[" * 201 + "]" * 201, "2: .* the limit is 200 levels", id="201"),
        ("q.yaml", "\n\n- a\n- b: [}", "4: not YAML"),
        ("q.yaml", "- a\n- \x07", "2: not YAML"),
        pytest.param("q.yaml", ALIASES, "2: .* more than 1,000,000 values", id="aliases"),
        ("q.csv", 'question,"note\na,b', "1: not CSV"),
        ("q.csv", "question,Question\na,b", "1: there are two columns for 'question'"),
        pytest.param("q.json", "[" * 100_000, "1: the value is nested too deeply", id="deep"),
        ("q.txt", "a\nOù?".encode("latin-1"), "2: not UTF-8"),
        ("q.txt", "a".encode("utf-16-le"), "1: not UTF-8"),
        ("q.csv", "text\nWho?", "1: .* a column named 'question'"),
        ("q.csv", "id,question\n1,Who, me?", "2: a cell has no heading"),
        ("q.csv", 'id,question\n1,"Who\n2,Why', "2: not CSV"),
        ("q.jsonl.gz", b"plain", "cannot be read"),
        ("q.parquet", b"PAR1", "as JSON Lines"),
    ],
)
def test_a_bad_file_is_named_with_the_line(tmp_path, name, content, problem):
    with pytest.raises(UsageError, match=f"{name}[: ]{problem}"):
        read(tmp_path, name, content)


@settings(max_examples=150)
@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4), st.sampled_from(FORMATS), st.booleans())
def test_tasks_survive_every_format(tmp_path, rows, suffix, windows):
    tasks = [{"question": f"{question}?", "hint": f"{hint}."} for question, hint in rows]
    path = write_records(tmp_path / f"tasks.{suffix}", tasks, windows=windows)
    records = read_records(path, TaskKind(["question"], keep_spaces=True))
    assert [dict(record.values) for record in records] == tasks


@settings(max_examples=60)
@given(st.lists(st.integers() | st.booleans(), min_size=1), st.sampled_from(FORMATS), st.booleans())
def test_cases_survive_every_format(tmp_path, values, suffix, windows):
    cases = [{"id": f"c{n}", "input": {"x": x}, "expected": {"y": [x]}} for n, x in enumerate(values)]
    path = write_records(tmp_path / f"cases.{suffix}", cases, windows=windows)
    assert repr([case.model_dump(exclude_defaults=True) for case in CaseFile(path)]) == repr(cases)


def test_cells_that_keep_their_spaces_may_still_follow_a_padded_delimiter(tmp_path):
    (tmp_path / "q.csv").write_text('id, question\n7, "  Who, me?"')
    (record,) = read_records(tmp_path / "q.csv", TaskKind(["question"], keep_spaces=True))
    assert record.values == {"id": "7", "question": "  Who, me?"}


def test_a_workbook_of_tasks_is_read_as_its_table(tmp_path):
    path = write_workbook(
        tmp_path / "q.xlsx", [["Ours"], ["ID", "Question"], [7, " Who, me?"], [], [None, "Où?"]]
    )
    records = [(record.line, dict(record.values)) for record in read_records(path, QUESTIONS)]
    assert records == [(3, {"id": "7", "question": "Who, me?"}), (5, {"question": "Où?"})]


PIECES = [*'{}[]",;:-|&*\t\r\n \0\\1é', "question", "id", "input", "expected", "<<", "\ufeff", "\udcff"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES)), st.sampled_from(["txt", "jsonl", "json", "yaml", "csv"]))
def test_any_content_is_read_or_refused_with_its_line(tmp_path, pieces, suffix):
    path, text = tmp_path / f"any.{suffix}", "".join(pieces)
    path.write_bytes(text.encode(errors="surrogateescape"))
    for code, records in (("bad-tasks", read_records(path, QUESTIONS)), ("bad-cases", CaseFile(path))):
        try:
            list(records)
        except UsageError as error:
            reason = error.reason
        else:
            continue
        line = int(reason.message.removeprefix(f"{path}:").partition(":")[0])
        assert (reason.code, 1 <= line <= len(text.splitlines()) + 1) == (code, True)


@pytest.mark.parametrize("name", ["q.jsonl", "q.json", "q.csv", "q.txt"])
def test_a_long_file_is_read_no_further_than_asked(tmp_path, name):
    (tmp_path / name).write_bytes(b'"question"\n' + b'"a"\n' * 50 + b"\xff")
    assert len(list(itertools.islice(read_records(tmp_path / name, QUESTIONS), 30))) == 30


@pytest.mark.parametrize(
    ("module", "limit", "name", "content"),
    [
        (reader, "MAX_LINE", "q.txt.gz", gzip.compress(b"a\n" + b"b" * 2**21, mtime=0)),
        (json_files, "MAX_DOCUMENT", "q.json", "[\n" + " " * 2**21),
        (yaml_files, "MAX_DOCUMENT", "q.yaml", "- a\n" + " " * 2**21),
    ],
    ids=["line", "json", "yaml"],
)
def test_a_file_over_a_limit_is_refused(tmp_path, monkeypatch, module, limit, name, content):
    monkeypatch.setattr(module, limit, 2**20)
    with pytest.raises(UsageError, match=f"{name}:2: .* limit of 1 MiB"):
        read(tmp_path, name, content)
