"""An entry may end with any JSON value, a dataclass or an exception."""

import json

from jumar import sketch
from jumar.repair.attempts.cases import output_of
from jumar.sketch.gate.check import propose_answer
from support.sketches import TEXT, case_file, text

ENDINGS = """\
import dataclasses, enum

class Band(enum.Enum):
    LOW = "low"

@dataclasses.dataclass
class Quote:
    fee: int
    band: Band

class Negative(ValueError):
    pass

def fee(amount):
    if amount == "quote":
        return Quote(2, Band.LOW)
    if amount == "negative":
        raise Negative("it is below zero")
    return amount
"""
# What the entry is given, what the case says, and whether it passes.
CASES = [
    (5, {"expected": 5}, True),
    (None, {"expected": None}, True),
    (False, {"expected": False}, True),
    ([], {"expected": []}, True),
    ({}, {"expected": {"$returns": {}}}, True),
    ("quote", {"expected": {"band": "low"}}, True),
    ("negative", {"raises": "ValueError: below zero"}, True),
    ("negative", {"raises": "fees.Negative"}, True),
    ("negative", {"raises": "Error"}, False),
    ("negative", {"raises": "ValueError: above"}, False),
    ("negative", {"expected": None}, False),
    (0, {"expected": False}, False),
    (0, {"expected": None}, False),
    (None, {"raises": "ValueError"}, False),
    (None, {"expected": {"fee": None}}, False),
    ({"fee": 1}, {"expected": {"$returns": {}}}, False),
    ({"$raises": "ValueError"}, {"raises": "ValueError"}, False),
    ({"$returns": 5}, {"expected": 5}, False),
]


def test_each_kind_of_ending_passes_only_its_own_case(fees, tmp_path):
    fees.repo.commit({"fees.py": ENDINGS})
    cases = []
    for amount, says, _ in CASES:  # a file to each, since some contradict others
        path = case_file(tmp_path / "case.jsonl", {"id": "c", "input": {"amount": amount}, **says})
        (case,) = sketch.CaseFile.of(fees.sketch, path)
        assert sketch.Case.model_validate(case.model_dump(exclude_defaults=True)) == case
        cases.append(case)
    outcomes = fees.context.runner().run(fees.sketch, cases)
    assert [outcome.passed for outcome in outcomes] == [passes for _, _, passes in CASES]
    assert [outcome.as_json()["observed"] for outcome in outcomes[:5]] == [5, None, False, [], {}]
    assert outcomes[13].problems == ["expected an exception, ValueError, got null"]


def test_a_person_answers_with_null_or_an_exception_and_the_archive_keeps_it(fees):
    fees.repo.commit({"fees.py": ENDINGS})
    raised = output_of({"raised": "KeyError", "message": "x"})
    assert propose_answer(fees.project, "fees.py::fee", {"amount": 1}, raised, "an attempt")
    first = ENDINGS.replace("return amount", "return {2: 2}[amount]")
    assert fees.advance(None, {"fees.py": first, TEXT: text("cap")}).verdict == "admitted"

    added = json.loads(fees.repo.jumar("sketch", "add", "fees", "--input", '{"amount": 2}', "--json").out)
    assert (added["expected"], added["observed"]) == (None, 2)
    answer = ["counterexample", "--text", "Two has no fee.", "--expected", "null"]
    assert fees.repo.jumar("decide", added["decision"], *answer).code == 0
    second = ENDINGS.replace("return amount", "return {2: None}[amount]")
    assert fees.advance(None, {"fees.py": second, TEXT: text("cap", "member")}).verdict == "admitted"
    kept = [json.loads(each) for each in fees.sketch.contents(fees.sketch.inside("archive")).values()]
    assert [(each["expected"], each["observed"]) for each in kept] == [
        ({"$raises": "KeyError"}, 1),
        ({"$returns": None}, 2),
    ]
