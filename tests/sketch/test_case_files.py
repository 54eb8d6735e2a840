import json
from datetime import date

import pytest

from jumar.errors import UsageError
from jumar.sketch import Case, CaseFile
from jumar.sketch.cases.case import FieldComparison
from jumar.sketch.spec.archive import Approval, Counterexample
from support.records import write_workbook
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
ROWS = "a,1.5,007,true,0,NO\nb,-2,,false,[1],é"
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
    "reread.csv": f"Unnamed: 0,{HEADER.replace('input.', '')}\n0,a,1.5,007,True,0,NO\n1,b,-2,,False,[1],é",
    "reset.csv": f",index,{HEADER.replace('input.', '')}\n0,0,a,1.5,007,True,0,NO\n1,1,b,-2,,False,[1],é",
    "merged.csv": f"ID,Inputs,,,Expected output\n,amount,zip,member,fee,country\n{ROWS}",
    "captions.csv": f",Order,,,Expected,\nid,amount,zip,member,fee,country\n{ROWS}",
    "half.csv": f"id,Input,,,Expected fee,Expected country\n,amount,zip,member,,\n{ROWS}",
    "levels.csv": f",input,input,input,expected,expected\n,amount,zip,member,fee,country\nid,,,,,\n{ROWS}",
    "note.csv": f"{HEADER},Expected by\na,1.5,007,true,0,NO,Friday\nb,-2,,false,[1],é,",
    "listed.yaml": "title: Fees\ncases:\n" + "".join(f"  - {line}\n" for line in LINES),
    "listed.json": json.dumps({"about": {"cases": []}, "cases": CASES}, indent=2),
    "one-line.json": json.dumps({"cases": CASES}),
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
    ("c.csv", "id,x,expected.y\na,FALSCH,1", "c.csv:2: x is FALSCH. If that means FALSE"),
    ("c.csv", "id,x,expected.y\na,TRUE,1\nb,nein,1", "c.csv:3: x holds both TRUE or FALSE"),
    ("c.csv", "id,x,expected.y\na,+4915112345678,1", "c.csv:2: x is .4915112345678, which may be text"),
    ("c.yaml", "- id: a\n  input:\n    x: [12E3]", "c.yaml:3: a value is 12E3, which may be text"),
    ("c.csv", "model,input_tokens,expected.y\na,3,1", "c.csv:1: .* Write input.tokens or input.input_tokens"),
    ("c.csv", "x,expected.y,expected_z\n1,2,3", "c.csv:1: the heading 'expected_z' can be read in two ways"),
    ("c.csv", "x,expected,expected.y\n1,2,3", "c.csv:1: there is a column for the whole of 'expected'"),
    ("c.csv", "x,expected.y\n0,1,2", "c.csv:2: .* If the first column is an index"),
    ("c.yaml", "examples:\n- id: a", "c.yaml:1: the case has the keys examples"),
    ("c.json", f'{{"cases": [\n{A}}},\n{A}}}]}}', "c.json:3: the id 'a' is already used on line 2"),
    ("c.xlsx", "id,x", "c.xlsx cannot be read: it is no .xlsx workbook"),
    ("c.csv", b"PK\3\4\x14\0", "c.csv cannot be read: it is a workbook"),
    ("c.xls", b"\xd0\xcf", "does not read .xls files"),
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


def test_a_table_gives_rules_exceptions_plain_values_and_codes(tmp_path):
    table = "id,input.x,input.zip,expected,raises,Rule,tempting\n"
    table += 'a,"+49",01067,null,,12 is a rule,1\nb,"12E3",10115,,KeyError,,'
    assert read(tmp_path / "c.csv", table) == [
        {
            "id": "a",
            "input": {"x": "+49", "zip": "01067"},
            "expected": {"$returns": None},
            "rule": "12 is a rule",
            "tempting": 1,
        },
        {"id": "b", "input": {"x": "12E3", "zip": "10115"}, "expected": {"$raises": "KeyError"}},
    ]


def test_a_workbook_gives_the_values_that_its_cells_have(tmp_path):
    def cases(*sheets, **layout):
        path = write_workbook(tmp_path / "c.xlsx", *sheets, **layout)
        return [case.model_dump(exclude_defaults=True) for case in CaseFile(path)]

    top = [
        ["Fees"],
        [],
        ["id", "Input", None, None, "Expected"],
        [None, "amount", "zip", "member", "fee", "country"],
    ]
    rows = [["a", 1.5, 7, True, 0, "NO"], ["b", -2, None, False, "[1]", "é"]]
    merged = ["A1:F1", "A3:A4", "B3:D3", "E3:F3"]
    assert repr(cases([["Notes"]], top + rows, merged=merged, formats={"C5": "000"})) == repr(CASES)
    header = ["part", "day", "rate", "expected.y"]
    found = cases([header, ["12E3", date(2024, 1, 31), 1.234, 1], [None, " 100", 0.05, 2]], merged=["A2:A3"])
    assert [list(case["input"].values()) for case in found] == [
        ["12E3", "2024-01-31", 1.234],
        ["12E3", " 100", 0.05],
    ]
    for sheets, message in [
        ([[header, [1, 2, 3, "=A2*2"]]], "c.xlsx:2: D2 is a formula with no saved value"),
        ([[header, [1, 2, "#DIV/0!", 4]]], "c.xlsx:2: rate is the spreadsheet's error"),
        ([[header], [header]], "'Sheet' and 'Sheet1' each hold a table"),
    ]:
        with pytest.raises(UsageError, match=message):
            cases(*sheets)


PYTHON = """
class Bill(TypedDict):
    code: str

def fee(model, input_tokens: int, zip: "str", phone: Optional[str], member: bool,
        *, rule: Literal["1", "a|b"]) -> Bill: ...
"""
TYPESCRIPT = """
interface Order { model: any; input_tokens: number; zip: string; phone?: string
  member: boolean; rule: "1" | "b" }
export const fee = async ({ model }: Order): Promise<Bill> => ({ code: "" });
type Bill = { code: string };
"""
TYPED = "model,input_tokens,zip,phone,member,rule,Expected code\nm,+3,10115,+4915112345678,FALSCH,1,12E3\n"
GIVEN = {
    "model": "m",
    "input_tokens": 3,
    "zip": "10115",
    "phone": "+4915112345678",
    "member": False,
    "rule": "1",
}
KNOWN = Counterexample(id="k", input=GIVEN, expected={"code": "x"}, approved=Approval(by="Tester"))


@pytest.mark.parametrize(
    ("files", "blanks"),
    [
        ({"fees.py": PYTHON}, ["", None]),
        (
            {
                "fees.ts": TYPESCRIPT,
                "sketches/fees/sketch.toml": 'projection = ["fees.ts"]\nentry = "fees.ts:fee"',
            },
            ["", None],
        ),
        (
            {"fees.py": "def fee(**order): ...", "sketches/fees/archive/k.json": KNOWN.serialised()},
            [None, None],
        ),
    ],
    ids=["python", "typescript", "known-cases"],
)
def test_the_entry_or_the_known_cases_give_a_column_its_name_and_type(fees, tmp_path, files, blanks):
    def cases(name, content):
        (tmp_path / name).write_text(content)
        return list(CaseFile.of(sketch, tmp_path / name))

    fees.repo.write(files)
    sketch = fees.sketch
    first, second = cases("c.csv", f'{TYPED}" m ",007,,,1,TRUE,Null')
    assert repr((first.input, first.expected)) == repr((GIVEN, {"code": "12E3"}))
    assert repr([*second.input.values(), second.expected]) == repr(
        [" m ", 7, *blanks, True, "TRUE", {"code": "Null"}]
    )
    (case,) = cases("c.yaml", "- {id: 1.10, input: {zip: 10115, member: no}, expected: {code: 12E3}}")
    assert (case.id, case.input, case.expected) == (
        "1.10",
        {"zip": "10115", "member": False},
        {"code": "12E3"},
    )
    with pytest.raises(
        UsageError, match=r"c.csv:3: member is nein, but by the .* it should be TRUE or FALSE"
    ):
        cases("c.csv", f"{TYPED}m,1,1,1,nein,1,x")
    with pytest.raises(UsageError, match="the heading 'Expected by' can be read in two ways"):
        cases("c.csv", "zip,Expected code,Expected by\n1,2,Friday")
