"""Finds the mutants that a few likely tests notice, so that only the others need a run of their own."""

from collections.abc import Mapping, Set

from jumar.admission.evidence import TestKey
from jumar.findings.experiments import WORKERS, Experiments
from jumar.findings.mutants import Mutant
from jumar.findings.recording import RECORDED_LANGUAGES
from jumar.findings.source import Source
from jumar.findings.swapping import swapped

MOST_SCREENED = 120
LEAST_SCREENED = 3  # fewer are as quick to try one by one
TESTS_PER_LINE = 3
MOST_TESTS = 12
SHARE = 0.25  # of the time that is left


def screened(
    experiments: Experiments, tree: str, tests: Mapping[Mutant, Set[TestKey]], likeliest: Set[TestKey]
) -> set[Mutant]:
    """Return the mutants that do not parse, or fail one of their `tests`. Of the rest, nothing is known."""
    broken = set(filter(_breaks_syntax, tests))
    mutants = [
        each
        for each in tests
        if (source := each.file.new) and source.language.name in RECORDED_LANGUAGES
        if source.functions_at(each.line) and each not in broken
    ]
    chosen = _chosen([tests[each] for each in mutants], likeliest)
    if len(mutants) < LEAST_SCREENED or not chosen:
        return broken
    seconds, workers = SHARE * experiments.seconds_left, WORKERS if len(mutants) > 20 else 1
    parts = experiments.each(
        lambda first: swapped(experiments, tree, chosen, mutants[first::workers], seconds=seconds),
        range(workers),
    )
    return broken | {mutant for part in parts for mutant, reaction in part.items() if reaction.severity}


def _breaks_syntax(mutant: Mutant) -> bool:
    source, content = mutant.file.new, mutant.edits[mutant.file.path] or b""
    if not source or source.root.has_error:
        return False
    return Source(source.path, content, source.language).root.has_error


def _chosen(groups: list[Set[TestKey]], likeliest: Set[TestKey]) -> set[TestKey]:
    """Return a few named tests, with some of each group among them."""
    chosen = _spread(likeliest & set().union(*groups), MOST_TESTS - TESTS_PER_LINE)
    for group in sorted(groups, key=len):
        if len(chosen) < MOST_TESTS and len(group & chosen - likeliest) < TESTS_PER_LINE:
            chosen |= _spread(group - likeliest, TESTS_PER_LINE)
    return chosen


def _spread(tests: Set[TestKey], most: int) -> set[TestKey]:
    named = sorted(key for key in tests if key.test)
    return set(named[:: -(-len(named) // most) or 1])
