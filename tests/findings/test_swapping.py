"""Mutants that are swapped into one process end as they do with a start of the runner for each."""

import pytest

from jumar.admission.evidence import TestKey as Key
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.mutants import Mutant
from jumar.findings.mutation import mutants_of
from jumar.findings.patch import ChangedFile
from jumar.findings.recording import Recording
from jumar.findings.swapping import Reaction, can_swap, swapped
from jumar.suite_edits.code import Code
from support.findings import PYTEST, UNITTEST, certified

CODE = """\
def logged(function):
    function.size = 1

    def wrapper(n):
        return function(n) + 0

    return wrapper


@logged
def steps(n, by=1):
    done = 0
    while done < n:
        done += by
    return done
"""
TESTS = """\
import unittest
from calc import steps

class Steps(unittest.TestCase):
    def test_none(self):
        self.assertFalse(steps(0))

    def test_some(self):
        for n in (1, 2):
            with self.subTest(n):
                self.assertEqual(steps(n), n)
"""
NONE, SOME = (Key("tests", f"test_calc.py::Steps::test_{name}") for name in ("none", "some"))
FILE = ChangedFile("calc.py", None, CODE.encode(), [])
MUTANTS = {
    (each.line(CODE), each.phrase(CODE)): Mutant(FILE, CODE, each)
    for each in mutants_of("calc.py", CODE, {*range(20)})
}


def tried(folder, tests, check, mutants):
    with certified(folder, {"calc.py": CODE, "test_calc.py": tests}, {}, check) as (gate, assessment):
        experiments = Experiments(gate, 300, unconfined=True)
        recorded = experiments.run(assessment.tree, {NONE, SOME}, Code({"calc.py": FILE}).plan, confined=True)
        lines = {each.line for each in MUTANTS.values() if can_swap(each, [recorded])}
        return lines, swapped(experiments, assessment.tree, {NONE, SOME}, mutants)


@pytest.mark.parametrize("check", [UNITTEST, PYTEST])
def test_each_mutant_fails_the_tests_that_notice_it(tmp_path, check):
    expected = {
        MUTANTS[5, "`0` is replaced by `1`"]: Reaction({NONE, SOME}, False),
        MUTANTS[14, "`done += by` is left out"]: Reaction(set(), True),
        MUTANTS[5, "`+` is replaced by `-`"]: Reaction(set(), False),
        MUTANTS[15, "`return done` gives an empty value instead"]: Reaction({NONE, SOME}, False),
        MUTANTS[12, "`0` is replaced by `1`"]: Reaction({NONE}, False),
    }
    assert tried(tmp_path, TESTS, check, [*expected]) == ({5, 12, 13, 14, 15}, expected)


def test_nothing_counts_where_a_run_leaves_something_that_fails_the_next(tmp_path):
    tests = TESTS.replace(
        "self.assertFalse(steps(0))",
        "open('/'.join([__import__('tempfile').gettempdir(), 'once']), 'x').close()",
    )
    assert tried(tmp_path, tests, UNITTEST, [MUTANTS[12, "`0` is replaced by `1`"]])[1] == {}


@pytest.mark.parametrize(
    ("text", "expected"), [("steps(1)", {"other.py"}), ("other", set()), ("made", set())]
)
def test_a_file_that_only_runs_on_import_is_not_mutated_unless_the_tests_name_it(text, expected):
    recording = Recording()
    recording.entered["other.py::"] = recording.hits["other.py", 2] = {""}
    recording.hits["calc.py", 12] = {SOME.test}
    other = ChangedFile("other.py", None, b"def made():\n    return 1\nONE = made()\n", [])
    code = Code({"calc.py": FILE, "other.py": other})
    assert code.only_imported(Trial(recordings={"tests": recording}), text) == expected
