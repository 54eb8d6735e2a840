"""Runs the challenger's tests that hold one attempt on the admitted ones, which may share the fault."""

from collections.abc import Sequence

from jumar.admission.gate import Gate
from jumar.findings.finding import CHALLENGER_CODES, Code, Findings, Policy
from jumar.findings.kinds.proves_nothing import lacks_name_from
from jumar.findings.patch import Patch
from jumar.repair.attempts.attempt import number_of
from jumar.repair.attempts.events import RuledOut
from jumar.repair.challenge.events import Challenged, ExposingTest
from jumar.repair.challenge.files import AddedTests
from jumar.repair.challenge.trials import failing_in, run_tests
from jumar.runs.context import Context
from jumar.store import Run
from jumar.verdict import Verdict


def rule_out(context: Context, gate: Gate, attempts: Sequence[Run], policy: Policy) -> None:
    """Record each admitted attempt that fails a test with which the challenger held one that is not admitted.

    The tests of an admitted attempt are in its patch, so the comparison runs those.
    """
    runs, known = context.store.runs, {each.attempt for each in gate.journal.read(RuledOut)}
    admitted = [each for each in attempts if each.state == Verdict.ADMITTED]
    rounds = [
        (number_of(other), challenged)
        for other in attempts
        if other not in admitted
        for challenged in runs.journal(other.id).read(Challenged)
    ]
    for attempt in admitted:
        assert attempt.result
        number, tree = number_of(attempt), str(attempt.result.tree)
        found = runs.journal(attempt.id).last(Findings, subject=tree)
        overruled = found and any(each.code in CHALLENGER_CODES for each in found.holding)  # by a person
        for held, challenged in () if overruled or number in known else rounds:
            if test := _failing_test(gate, challenged, tree, policy):
                gate.journal.record(RuledOut(attempt=number, held=held, test=test.name))
                break


def _failing_test(gate: Gate, challenged: Challenged, tree: str, policy: Policy) -> ExposingTest | None:
    """Return a holding test of the round that fails twice on `tree`, and not for lack of a name."""
    tests = {test.key: test for test in challenged.exposing if policy.holds(Code(test.code), grave=True)}
    if not tests:
        return None
    gate.screen(gate.start)  # which makes the suite known
    tried = AddedTests(gate, challenged.with_tests, challenged.paths).added_to(tree)
    first, patch = run_tests(gate, tried, tests), Patch(gate.workspaces.trees, gate.start, challenged.tree)
    failed = {
        key
        for key in tests.keys() & failing_in(first)
        if tests[key].code == Code.REGRESSION or not lacks_name_from(patch, first.failure(key))
    }
    steady = failed and failed & failing_in(run_tests(gate, tried, failed, attempt=1))
    return tests[min(steady)] if steady else None
