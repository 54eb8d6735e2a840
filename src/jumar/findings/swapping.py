"""Tries mutants of Python functions in one start of the runner, where a start for each would show no more."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from jumar.admission.evidence import TestKey
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.mutants import Mutant
from jumar.findings.recording import CONTROL, RecorderPlan, SwappedMutant
from jumar.findings.source import lines_of
from jumar.runners.invocation import FAILED, SKIPPED


class Reaction(NamedTuple):
    """How some tests ended on one mutant."""

    failed: Set[TestKey]
    unfinished: bool  # one had no result, as after a crash or a hang

    @classmethod
    def of(cls, trial: Trial, tests: Set[TestKey]) -> "Reaction":
        skipped = {
            TestKey(name, test) for name, each in trial.results.items() for test in each.having(SKIPPED)
        }
        return cls(trial.failed & tests, bool(tests - trial.passed - skipped - trial.failed))

    @property
    def severity(self) -> int:
        return 2 if self.failed else int(self.unfinished)


def can_swap(mutant: Mutant, recorded: Sequence[Trial]) -> bool:
    """Return whether the function was loaded before the tests, and ran only in them and in their process."""
    source, path = mutant.file.new, mutant.file.path
    if not (source and source.language.name == "python" and source.statement_at(mutant.line)):
        return False
    lines = [source.statement_at(mutant.line) or 0, *lines_of(source.functions_at(mutant.line)[-1].body)]
    return all(
        not each.spawned
        and each.entered.get(f"{path}::", set()) <= {""}
        and not any("" in each.hits.get((path, line), ()) for line in lines)
        for trial in recorded
        for each in trial.recordings.values()
    )


def swapped(
    experiments: Experiments, tree: str, tests: Set[TestKey], mutants: Sequence[Mutant]
) -> dict[Mutant, Reaction]:
    """Return the reaction to each mutant that could be tried so.

    None counts unless the tests pass in a child with no mutant, and again after the last one, which may
    have left files behind.
    """
    if not mutants:
        return {}
    plan = RecorderPlan(mutants=[*map(_for_plan, mutants)], mutants_seconds=experiments.seconds_left)
    trial = experiments.run(tree, tests, plan, confined=True)
    control = _reaction(trial, CONTROL, tests)
    if not (trial.passed >= tests and control and not control.severity):
        return {}
    reactions = (_reaction(trial, number, tests) for number in range(len(mutants)))
    return {mutant: each for mutant, each in zip(mutants, reactions, strict=True) if each}


def _reaction(trial: Trial, number: int, tests: Set[TestKey]) -> Reaction | None:
    """Return None if a test has no result for any cause but the mutant."""
    results = [
        (TestKey(check, test), result)
        for check, recording in trial.recordings.items()
        for test, result in recording.mutants.get(number, ())
    ]
    unfinished = bool(tests - {key for key, _ in results})
    if unfinished and not any(number in each.crashed for each in trial.recordings.values()):
        return None
    return Reaction({key for key, result in results if result == FAILED} & tests, unfinished)


def _for_plan(mutant: Mutant) -> SwappedMutant:
    function = mutant.file.new.functions_at(mutant.line)[0].name if mutant.file.new else ""
    change = mutant.mutation
    return SwappedMutant(
        path=mutant.file.path, function=function, start=change.start, end=change.end, new=change.new
    )
