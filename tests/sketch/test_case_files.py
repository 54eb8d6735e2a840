import json

import pytest

from jumar.errors import UsageError
from jumar.sketch import Case, CaseFile
from jumar.sketch.cases.case import FieldComparison
from support.sketches import PLAIN, case_file

CASES = [
    {
        "id": "a",
        "input": {"amount": 1.5, "zip": "007", "member": True},
        "expected": {"fee": 0, "country": "NO"},
    },
    {
        "id": "b",
        "input": {"amount": -2, "zip": None, "member": False},
        "expected": {"fee": [1], "country": "é"},
    },
]
LINES = [json.dumps(case) for case in CASES]
HEADER = "id,input.amount,input.zip,input.member,expected.fee,expected.country"
SOUND = {
    "cases.jsonl": "\n".join(LINES),
    "windows.JSONL": "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    "array.json": json.dumps(CASES, indent=2),
    "lines.json": "\n".join(LINES),
    "cases.yaml": "- id: a\n"
    "  input: {amount: 1.5, zip: 007, member: true}\n  expected: {fee: 0, country: NO}\n"
    "- id: b\n  input: {amount: -2, zip: ~, member: False}\n  expected: {fee: [1], country: 'é'}\n",
    "cases.csv": f"{HEADER},Remarks\na,1.5,007,true,0,NO,checked\nb,-2,,false,[1],é,\n",
    "pandas.csv": f",{HEADER},Remarks\n0,a,1.5,007,True,0,NO\n1,b,-2,,False,[1],é\n",
    "titled.csv": "Fees, expected in 2024;;;;;\n"
    f"{HEADER.replace(',', ';')}\na;1,5;007;true;0;NO\nb;-2;;false;[1];é\n",
    "excel.csv": "\ufeffsep=;\r\nExpected fees;;;;;;\r\n;;;;;;\r\n"
    "ID;amount;zip;member;Expected fee;Expected country;\r\n"
    "a;1,5;007;TRUE;0;NO;\r\n;;;;;;\r\nb;-2;;FALSE;[1];é;\r\n",
}
A = '{"id": "a", "input": {"x": 1}, "expected": {"y": 1}'
UNSOUND = [
    ("c.jsonl", f"{A}}}\n\n{{oops", "c.jsonl:3: not JSON"),
    ("c.jsonl", f'{A}, "checked_fields": []}}', "c.jsonl:1: checked_fields is empty"),
    ("c.jsonl", f'{A}, "checked_fields": ["z"]}}', "c.jsonl:1: checked_fields names 'z'"),
    ("c.jsonl", f'{A}, "expected": {{}}}}', "c.jsonl:1: the key 'expected' is given twice"),
    ("c.jsonl", '{"id": "a", "input": {}, "expected": {}}', "c.jsonl:1: expected is empty"),
    ("c.jsonl", '{"id": "a", "input": {}}', 'c.jsonl:1: the case has no "expected"'),
    ("c.jsonl", '{"id": "a", "input": {"x": NaN}, "expected": {"y": 1}}', "holds nan"),
    ("c.jsonl", "[" * 100_000, "c.jsonl:1: the value is nested too deeply"),
    ("c.jsonl", f"{A}}}\n{A}}}", "c.jsonl:2: the id 'a' is already used on line 1"),
    (
        "c.jsonl",
        f'{A}}}\n{{"id": "b", "input": {{"x": 1.0}}, "expected": {{"y": 2}}}}',
        r"1 \(a\) and .*:2 \(b\)",
    ),
    ("c.jsonl", "\n", "holds no cases"),
    ("c.jsonl", A.encode("utf-16"), "not UTF-8"),
    ("c.json", f"[\n{A}}},\n7]", "c.json:3: the case should be an object"),
    ("c.yaml", "- id: a\n  input: {x: [}\n", "c.yaml:2: not YAML"),
    ("c.yaml", "- &a {id: a, input: {x: *a}}", "nested too deeply"),
    ("c.csv", "id,amount,fee\na,1,2", "c.csv:1: there is no header"),
    (
        "c.csv",
        'id,x,expected.y\na,1,2\nb,"1,234",2',
        "c.csv:3: x is 1,234, which can be read in more than one way",
    ),
    ("c.csv", "id;x;expected.y\na;1.234;2", "c.csv:2: x is 1.234"),
    ("c.csv", "id,x,expected.y\na,1,5,2", "c.csv:2: a cell has no heading"),
    ("c.csv", "id,x,expected.y,\na,1,5,2", "c.csv:2: a cell has no heading"),
    ("c.csv", "id,x,expected.y\na,1", "c.csv:2: the row has only 2 of the header's 3 cells"),
    ("c.csv", "id,x,expected.y\na,1,2\nb,n/a,2", "c.csv:3: x holds both a number"),
    ("c.csv", "id,x,expected.y\na,#REF!,2", "c.csv:2: x is the spreadsheet's error"),
    ("c.csv", "id,x,expected.y\na,1,2\nTotal,1,2", "c.csv:3: the row has no id, or is a total"),
    ("c.csv", "id,x,expected.y\na,1,", "c.csv:2: the row expects nothing"),
]


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [case.model_dump(exclude_defaults=True) for case in CaseFile.checked(path, FieldComparison())]


@pytest.mark.parametrize("name", SOUND)
def test_every_format_gives_the_same_cases(tmp_path, name):
    assert json.dumps(read(tmp_path / name, SOUND[name])) == json.dumps(CASES)


@pytest.mark.parametrize(("name", "content", "message"), UNSOUND, ids=[each[2] for each in UNSOUND])
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name, content)


def test_cases_that_check_different_fields_of_one_input_do_not_contradict(tmp_path):
    other = '{"id": "b", "input": {"x": 1}, "expected": {"y": 2, "z": 3}, "checked_fields": ["z"]}'
    assert len(read(tmp_path / "c.jsonl", f"{A}}}\n{other}")) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", "ID,INPUT.AMOUNT,INPUT.MEMBER,EXPECTED.FEE,CHECKED_FIELDS\nplain,100,FALSE,2,FEE"),
        ("c.csv", "Id,Amount,Member,Expected Fee,Checked Fields\nplain,100,FALSE,2,fee"),
        (
            "c.yaml",
            "{ID: plain, Input: {Amount: 100, Member: false}, Expected: {Fee: 2}, CheckedFields: [Fee]}",
        ),
    ],
)
def test_names_in_another_letter_case_are_spelt_as_the_sketch_has_them(fees, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert list(CaseFile.of(fees.sketch, tmp_path / name)) == [Case(**PLAIN, checked_fields=["fee"])]


def test_names_that_are_meant_as_they_are_stay(fees, tmp_path):
    exact = case_file(tmp_path / "c.jsonl", PLAIN | {"input": {"Amount": 1}})
    (tmp_path / "c.csv").write_text("Amount,amount,Unknown,expected.fee\n1,2,3,4")
    inputs = [case.input for path in (exact, tmp_path / "c.csv") for case in CaseFile.of(fees.sketch, path)]
    assert inputs == [{"Amount": 1}, {"Amount": 1, "amount": 2, "Unknown": 3}]
