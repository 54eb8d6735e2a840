"""Looks for every kind of finding in one candidate, the likeliest first, until the budget is spent."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment
from jumar.findings.experiments import Experiments, OutOfTime
from jumar.findings.finding import Code, Finding, Findings, Policy
from jumar.findings.investigation import Investigation
from jumar.findings.kinds import (
    api_removed,
    behaviour_changed,
    proves_nothing,
    special_cased,
    untested_change,
    weak_test,
)
from jumar.findings.patch import Patch
from jumar.findings.values import without_tokens
from jumar.text import count, map_text, printable, some
from jumar.workspace.trees import Trees

M = TypeVar("M", bound=BaseModel)


class Kind(NamedTuple):
    code: Code
    doing: str  # for the progress line
    find: Callable[[Investigation], Iterable[Finding]]


KINDS: list[Kind] = [
    Kind(Code.API_REMOVED, "Comparing the public names", api_removed.find),
    Kind(Code.SPECIAL_CASED, "Looking for the tests' own values in the code", special_cased.find),
    Kind(Code.PROVES_NOTHING, "Seeing what the new tests prove", proves_nothing.find),
    Kind(Code.BEHAVIOUR_CHANGED, "Comparing behaviour before and after", behaviour_changed.find),
    Kind(Code.UNTESTED_CHANGE, "Undoing each hunk", untested_change.find),
    Kind(Code.WEAK_TEST, "Trying mutants of the changed lines", weak_test.find),
    Kind(Code.UNTESTED_CHANGE, "Seeing what the change drops", untested_change.find_less_likely),
]


def look_for(gate: Gate, assessment: Assessment, policy: Policy, note: Callable[[str], None]) -> Findings:
    """Search a certified candidate. `note` is told what is under way. The caller records the result."""
    began, evidence = time.monotonic(), assessment.evidence
    seconds = policy.budget(evidence.own.executions[0].seconds)
    if not seconds:
        return Findings(tree=assessment.tree)
    backported, tree = map(gate.withheld.removed_from, (evidence.change.backported, assessment.tree))
    trees = gate.workspaces.trees
    patch = Patch(trees, _as_written(trees, gate.start, backported, tree), tree)
    experiments = Experiments(gate, seconds, unconfined=policy.unconfined)
    case = Investigation(policy, evidence, backported, patch, experiments)
    found: list[Finding] = []
    unfinished: list[str] = []
    for kind in (kind for kind in KINDS if kind.code in policy.look_for and patch.files):
        note(kind.doing)
        try:
            for finding in kind.find(case):
                found.append(finding)  # one by one, so that a kind which runs out of time loses none
            unfinished += [kind.code] * experiments.cut_short
        except OutOfTime:
            unfinished.append(kind.code)
    unfinished = list(dict.fromkeys(unfinished))
    notes = [*case.not_checked, *_left_out(case, unfinished)]

    def safe(text: str) -> str:
        return printable(evidence.redact(text))

    def made_safe(model: M) -> M:
        shown = map_text(model.model_dump(), safe)
        return model.model_validate(map_text(shown, without_tokens) if experiments.sees_secrets else shown)

    found.sort(key=lambda finding: (not finding.holds, list(Code).index(Code(finding.code))))
    return Findings(
        tree=assessment.tree,
        findings=[*map(made_safe, found)],
        effects=[*map(made_safe, case.effects)],
        unrun={safe(path): sorted(lines) for path, lines in case.unrun.items() if lines},
        not_checked=[*map(safe, dict.fromkeys(notes))],
        unfinished=unfinished,
        seconds=round(time.monotonic() - began, 3),
    )


def _as_written(trees: Trees, start: str, backported: str, candidate: str) -> str:
    """Return `backported` with the start's own text of each module that was rewritten for its doctests."""
    code = {change.path for change in trees.changes(backported, candidate) if change.path.endswith(".py")}
    return trees.edit(backported, {c.path: c.old for c in trees.changes(start, backported) if c.path in code})


def _left_out(case: Investigation, unfinished: list[str]) -> Iterable[str]:
    if unfinished:
        yield (
            f"The {case.experiments.seconds:.3g} s for findings ran out before the search for "
            f"{some(unfinished, len(Code))} was over. --findings-seconds allows more."
        )
    if needy := sorted(map(str, case.needy)):
        yield (
            f"{count(len(needy), 'test')} ran on no mutant, as they fail with no network and no writes "
            f"outside the tree: {some(needy)}."
        )
    if case.patch.left_out:
        yield f"Too large a change to look for findings in: {some(case.patch.left_out)}."
    if not case.experiments.can_confine and any(hunk.acts for hunk in case.patch.hunks):
        yield (
            "No varied call, mutant or undone hunk was tried, since no sandbox here can discard their writes "
            "and cut the network. --unconfined-findings tries them all the same."
        )
