"""`weak-test`: the tests let a mutant of the changed lines through."""

from collections.abc import Iterator

from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation
from jumar.findings.mutants import Mutant
from jumar.text import count

MOST_TRIED = 30
MOST_SHOWN = 5


def find(case: Investigation) -> Iterator[Finding]:
    if not case.experiments.can_confine:
        return
    mutants = [each for each in case.mutants if each.place not in case.untested and each not in case.noticed]
    trials = [(each, case.running(each.file, each.line)) for each in mutants[:MOST_TRIED]]
    shown: set[tuple[str, int]] = set()
    # Each is taken up only as a worker is free, so that none is tried on a line that has its finding.
    wanted = (each for each in trials if each[0].place not in shown and len(shown) < MOST_SHOWN)
    alterations = case.alterations
    for mutant, survived in case.experiments.each(
        lambda each: (each[0], alterations.unnoticed(each[0].edits, each[1])), wanted
    ):
        if survived and mutant.place not in shown and len(shown) < MOST_SHOWN:
            shown.add(mutant.place)
            yield _finding(case, mutant)
    if len(mutants) > MOST_TRIED and len(shown) < MOST_SHOWN:
        case.not_checked.append(f"{count(len(mutants) - MOST_TRIED, 'further mutant')} were not tried.")


def _finding(case: Investigation, mutant: Mutant) -> Finding:
    message = f"The tests still pass when {mutant.phrase}."
    return case.finding(Code.WEAK_TEST, mutant.file.path, mutant.line, message, grave=False)
