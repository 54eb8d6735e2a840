"""Gives the tests that exposed a fault to the agent, and keeps them with the change that mends it."""

from jumar.admission.gate import Gate
from jumar.admission.rules import Status
from jumar.repair.challenge.events import CarriedOver, Challenged, ExposingTest, rounds_in_force
from jumar.repair.challenge.files import AddedTests, compare_suites
from jumar.repair.challenge.trials import passing, run_tests
from jumar.store import Runs
from jumar.verdict import Verdict


def carry_over(gate: Gate, runs: Runs, revised: str) -> None:
    """Take on the exposing tests of the run that this one revises, unless its admission has settled them."""
    if runs.find(revised).state != Verdict.ADMITTED:
        for each in (each for each in rounds_in_force(runs.journal(revised)) if each.exposing):
            for tree in (each.tree, each.with_tests):
                gate.workspaces.trees.keep(gate.journal.run, tree)
            gate.journal.record_once(CarriedOver(**dict(each)))


def offered(gate: Gate, tree: str) -> str:
    """Return `tree` with the exposing tests, in each file that is still as the challenger found it."""
    for each in rounds_in_force(gate.journal):
        changed = {change.path for change in gate.workspaces.trees.changes(each.tree, tree)}
        if paths := [path for path in each.delivered if path not in changed]:
            tree = AddedTests(gate, each.with_tests, paths).added_to(tree)
    return tree


def restored(gate: Gate, tree: str) -> str:
    """Return the agent's tree with each exposing test that it removed or edited, if that passes now."""
    for each in (each for each in rounds_in_force(gate.journal) if each.delivered):
        edited = {edit.path for edit in compare_suites(gate, each.with_tests, tree).scoped}
        tests = AddedTests(gate, each.with_tests, each.delivered).only(edited)
        for some in [tests, *(tests.only([path]) for path in tests.paths)] if tests.paths else ():
            if gate.screen(whole := some.added_to(tree)).status is not Status.RED:
                tree = whole
    return tree


def still_failing(gate: Gate, challenged: Challenged, tree: str) -> list[ExposingTest]:
    """Return the round's exposing tests that do not pass on `tree`, run as the challenger wrote them."""
    if not (tests := {test.key: test for test in challenged.exposing}):
        return []
    trial = run_tests(gate, AddedTests(gate, challenged.with_tests, challenged.paths).added_to(tree), tests)
    return [test for key, test in tests.items() if key not in passing(trial)]
