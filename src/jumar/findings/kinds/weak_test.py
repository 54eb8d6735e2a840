"""`weak-test`: the tests let a mutant of the changed lines through."""

from collections.abc import Iterator

from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation
from jumar.findings.mutants import Mutant, mutants_in
from jumar.text import count

MOST_TRIED = 12
MOST_SHOWN = 5


def find(case: Investigation) -> Iterator[Finding]:
    if not case.experiments.can_confine:
        return
    mutants = [each for each in mutants_in(case.patch) if (each.file.path, each.line) not in case.untested]
    tests = [case.confinable(case.reaching(each.file, each.line)) for each in mutants[:MOST_TRIED]]
    trials = [(mutant, own) for mutant, own in zip(mutants, tests, strict=False) if own]
    results = case.experiments.each(lambda trial: case.try_change(trial[0].edits, trial[1]), trials)
    shown: set[tuple[str, int]] = set()
    tried = 0
    for (mutant, _), failed in zip(trials, results, strict=True):
        tried += 1
        if not failed and (mutant.file.path, mutant.line) not in shown:
            shown.add((mutant.file.path, mutant.line))
            yield _finding(case, mutant)
        if len(shown) == MOST_SHOWN:
            break
    if trials and tried < len(mutants):
        case.not_checked.append(f"{tried} of {count(len(mutants), 'mutant')} were tried.")


def _finding(case: Investigation, mutant: Mutant) -> Finding:
    message = f"The tests still pass when {mutant.phrase}."
    return case.finding(Code.WEAK_TEST, mutant.file.path, mutant.line, message, grave=False)
