from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.gate import leads_out
from jumar.admission.results import CheckResult, RunnerReport, TestOutcome
from jumar.admission.rules import AcceptanceCriteria, CandidateEvidence, Status, assess, losses
from jumar.admission.suite import SuiteChange

LETTERS = {"P": TestOutcome.PASSED, "F": TestOutcome.FAILED, "S": TestOutcome.SKIPPED}
UNCHANGED = SuiteChange([], [], [], [], "tree", "start")
suites = st.text("PFS-", min_size=4, max_size=4)


def evidence(letters, tree="tree", **report):
    """One letter a test: passed, failed, skipped, or a dash for gone."""
    tests = {f"t.py::t{n}": LETTERS[letter] for n, letter in enumerate(letters) if letter != "-"}
    result = CheckResult(
        name="c", exit_code=int("F" in letters), report=RunnerReport(runner="r", tests=tests, **report)
    )
    return Evidence(tree=tree, suite="s", execution="e", sandbox="process", results=[result])


def candidate_evidence(start, own, **report):
    """Executions on one tree are separated by spaces."""
    found = TreeEvidence([evidence(letters) for letters in own.split()])
    return CandidateEvidence(
        TreeEvidence([evidence(letters, "start", **report) for letters in start.split()]),
        found,
        UNCHANGED,
        found,
    )


@given(suites, suites)
def test_done_means_that_all_that_ran_now_passes_and_something_was_mended(start, own):
    all_pass = "F" not in own and all(
        now == "P" for then, now in zip(start, own, strict=True) if then in "PF"
    )
    mended = "F" in start
    assert (assess(candidate_evidence(start, own), AcceptanceCriteria()).status is Status.DONE) == (
        all_pass and mended
    )


@given(suites, suites, suites)
def test_no_loss_means_that_every_passing_test_still_passes(start, checkpoint, candidate):
    if not losses(candidate_evidence(start, checkpoint), candidate_evidence(start, candidate)):
        assert all(now == "P" for then, now in zip(checkpoint, candidate, strict=True) if then == "P")


@pytest.mark.parametrize(
    ("start", "own", "code"),
    [
        ("FP", "SP", "tests-missing"),
        ("FP", "-P", "tests-missing"),
        ("FP", "P-", "suite-change"),
        ("FP", "--", "no-results"),
        ("--", "--", "no-tests"),
        ("FP", "PF PP PP PP", "done"),
        ("FP", "PF PP PF PP", "flaky"),
        ("FP FF", "PF PP PF PP", "done"),
        ("FP FP", "PP FP PP PP", "flaky"),
        ("FP PP", "PP PP", "unproven"),
        ("FP--- F-P--", "P--P- P---P", "done"),
        ("FP FP", "PP -P", "tests-missing"),
        ("FP FP", "PPF PP-", "tests-failing"),
    ],
)
def test_reasons(start, own, code):
    assert assess(candidate_evidence(start, own), AcceptanceCriteria()).reason.code == code


@pytest.mark.parametrize(("module", "code"), [("t.py", "done"), ("other.py", "tests-missing")])
def test_a_module_that_could_not_be_loaded_must_yield_passing_tests(module, code):
    assert assess(candidate_evidence("-", "P", broken=[module]), AcceptanceCriteria()).reason.code == code


@pytest.mark.parametrize(
    ("own", "revised", "proof"),
    [("PP", False, ["t1"]), ("PS", False, []), ("P-", False, []), ("P-", True, ["t0"])],
)
def test_old_tests_prove_nothing_by_sharing_a_module_with_an_import_of_new_code(own, revised, proof):
    unloadable = TreeEvidence([evidence("--", "backported", broken=["t.py"])])
    found = replace(
        candidate_evidence("P-", own), backported=unloadable, change=replace(UNCHANGED, revised=revised)
    )
    assert [item.test for item in found.proof] == [f"t.py::{test}" for test in proof]


def test_each_concern_is_a_sentence():
    change = replace(
        UNCHANGED, edits=[f"t.py: adds {name}, which can change other tests" for name in "abcde"]
    )
    message = assess(
        replace(candidate_evidence("F", "P"), change=change), AcceptanceCriteria()
    ).reason.message
    assert message.startswith("The checks pass, but the suite changed. t.py: adds a, which")
    assert message.endswith("other tests. t.py: adds c, which can change other tests. And 2 more.")


def test_a_runner_that_did_not_finish_at_the_start_is_red_there():
    assert assess(candidate_evidence("P-", "PP", complete=False), AcceptanceCriteria()).reason.code == "done"


def test_evidence_about_two_trees_cannot_be_mixed():
    with pytest.raises(ValueError, match="one tree"):
        TreeEvidence([evidence("P", "one"), evidence("P", "two")])


@pytest.mark.parametrize(
    ("target", "out"),
    [("b", False), ("../c", False), ("../../c", True), ("/etc", True), ("here/../../c", True)],
)
def test_links_out(target, out):
    assert leads_out("src/a", target) is out


def test_a_long_concern_is_cut_short_in_the_reason_and_kept_whole_beside_it():
    edit = f"t.py: removes t[{'x' * 8000}]"
    found = replace(candidate_evidence("FP", "PP"), change=replace(UNCHANGED, edits=[edit]))
    assessment = assess(found, AcceptanceCriteria())
    assert assessment.reason.message.endswith(f" {edit[:120]}...{edit[-120:]}.")
    assert assessment.concerns == [edit]
