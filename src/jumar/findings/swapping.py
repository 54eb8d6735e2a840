"""Tries many mutants in one start of the runner: Python's in forks of it, and JavaScript's by switching."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from jumar.admission.evidence import TestKey
from jumar.findings import switching
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.mutants import Mutant
from jumar.findings.recording import CONTROL, RECORDED_LANGUAGES, RecorderPlan, SwappedMutant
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
    if not (source and source.language.name in RECORDED_LANGUAGES and source.statement_at(mutant.line)):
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
    experiments: Experiments,
    tree: str,
    tests: Set[TestKey],
    mutants: Sequence[Mutant],
    *,
    seconds: float | None = None,
) -> dict[Mutant, Reaction]:
    """Return the reaction to each mutant that could be tried so.

    With `seconds`, as many are tried as that allows, and each only up to its first failure.
    """
    python, javascript = (
        [each for each in mutants if each.file.new and each.file.new.language.name == name]
        for name in RECORDED_LANGUAGES
    )
    found = _forked(experiments, tree, tests, python, seconds) if python else {}
    if javascript:
        limit = experiments.seconds_left / 2
        failed = switching.failures(experiments, tree, tests, javascript, limit)
        found |= {mutant: Reaction(failed[mutant], unfinished=False) for mutant in failed}
    return found


def _forked(
    experiments: Experiments, tree: str, tests: Set[TestKey], mutants: Sequence[Mutant], seconds: float | None
) -> dict[Mutant, Reaction]:
    """Return the reactions in forks of one run.

    None counts unless the tests pass in a child with no mutant, and again after the last one, which may
    have left files behind.
    """
    limit = seconds or experiments.seconds_left
    plan = RecorderPlan(mutants=[*map(_for_plan, mutants)], mutants_seconds=limit, bail=bool(seconds))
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
    failed = {key for key, result in results if result == FAILED} & tests
    if unfinished and not (failed or any(number in each.crashed for each in trial.recordings.values())):
        return None
    return Reaction(failed, unfinished)


def _for_plan(mutant: Mutant) -> SwappedMutant:
    function = mutant.file.new.functions_at(mutant.line)[0].name if mutant.file.new else ""
    change = mutant.mutation
    return SwappedMutant(
        path=mutant.file.path, function=function, start=change.start, end=change.end, new=change.new
    )
