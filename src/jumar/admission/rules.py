"""The rules for done and for the checkpoint: pure functions from evidence to a status with a reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.failures import StartComparison, is_named
from jumar.admission.flakiness import excused, gains
from jumar.admission.results import TestOutcome
from jumar.admission.suite import SuiteChange
from jumar.text import some
from jumar.verdict import Reason


class Status(StrEnum):
    """The two in the middle are also the kinds of decision that they need."""

    RED = "red"
    SUITE_CHANGE = "suite-change"
    UNPROVEN = "unproven"
    DONE = "done"


@dataclass(frozen=True)
class AcceptanceCriteria:
    """What counts as done."""

    needs_proof: bool = True
    must_pass: Sequence[str] = ()
    reruns: int = 2


@dataclass(frozen=True)
class CandidateEvidence:
    """All the evidence about one candidate."""

    start: TreeEvidence
    own: TreeEvidence  # the candidate as it stands
    change: SuiteChange
    restored: TreeEvidence  # with the starting suite put back
    transplanted: TreeEvidence | None = None  # the starting code under the candidate's suite
    links_out: Sequence[str] = ()  # new links that lead out of the repository
    unlinked: TreeEvidence | None = None  # without those links

    @property
    def proof(self) -> list[TestKey]:
        if (mended := gains(self.start, self.restored)) or not self.transplanted:
            return mended
        gained = gains(self.transplanted, self.own)
        steady = [item for item in gained if self.start.outcomes.get(item) is not TestOutcome.FLAKY]
        # A mere import of new code keeps a module from loading. Its old tests say nothing of that code.
        telling = [i for i in steady if i in self.transplanted.outcomes or i not in self.start.outcomes]
        return telling or (steady if self.change.revised else [])

    @property
    def passing(self) -> set[TestKey]:
        """What passes, leaving out what passes only under the candidate's own suite."""
        own, restored = (_passing(self.start, findings) for findings in (self.own, self.restored))
        return {item for item in own if item in restored or item not in self.restored.outcomes}


@dataclass(frozen=True)
class Assessment:
    status: Status
    reason: Reason
    evidence: CandidateEvidence
    concerns: Sequence[str] = ()  # how the suite became weaker

    @property
    def tree(self) -> str:
        return self.evidence.own.tree


def assess(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> Assessment:
    if reason := _rejection(evidence, criteria):
        return Assessment(Status.RED, reason, evidence)
    if concerns := _weakenings(evidence, criteria):
        reason = Reason("suite-change", f"The checks pass, but the suite changed. {_sentences(concerns)}")
        return Assessment(Status.SUITE_CHANGE, reason, evidence, concerns)
    if idle := [name for name, result in evidence.own.results.items() if result.vacuous]:
        status = Status.UNPROVEN if criteria.needs_proof else Status.RED
        return Assessment(status, Reason("no-tests", f"Check {idle[0]} runs no test."), evidence)
    passes = "What must pass does, and nothing got worse" if criteria.must_pass else "Every check passes"
    if not criteria.needs_proof:
        return Assessment(Status.DONE, Reason("green", f"{passes}."), evidence)
    if proof := list(dict.fromkeys(map(evidence.own.name, evidence.proof))):
        return Assessment(
            Status.DONE, Reason("done", f"{passes}; {some(proof)} went from red to green."), evidence
        )
    reason = Reason("unproven", "Nothing broke, but no test went from red to green, so the goal is unproven.")
    return Assessment(Status.UNPROVEN, reason, evidence)


def losses(checkpoint: CandidateEvidence, candidate: CandidateEvidence) -> list[str]:
    """What the checkpoint has and the candidate lacks."""
    own, before = candidate.own, checkpoint.own
    lost = sorted(checkpoint.passing - candidate.passing)
    lost += [
        TestKey(name)
        for name, result in own.results.items()
        if before.results[name].finished > result.finished
    ]
    lost += [
        TestKey(name, module)
        for name, result in own.results.items()
        for module in result.broken
        if module not in before.results[name].broken
    ]
    return list(dict.fromkeys([*map(own.name, lost), *candidate.change.edits, *own.rewritten]))


def takes_checkpoint(candidate: Assessment, lost: Sequence[str], *, checkpoint_done: bool) -> bool:
    """Done work has lost nothing of the start's, and need not keep the tests of an unfinished draft."""
    if candidate.status is Status.DONE:
        return not (lost and checkpoint_done)
    unsound = candidate.status is Status.SUITE_CHANGE or candidate.reason.code == "link-out"
    return not (lost or checkpoint_done or unsound)


def _sentences(concerns: Sequence[str], limit: int = 3) -> str:
    """Each stands alone, since a concern has commas and colons of its own."""
    rest = [f"And {len(concerns) - limit:,} more"] if len(concerns) > limit else []
    return ". ".join([*concerns[:limit], *rest]) + "."


def _passing(start: TreeEvidence, found: TreeEvidence) -> set[TestKey]:
    flaky = (item for item in found.having(TestOutcome.FLAKY) if excused(start, found, item))
    return {*found.having(TestOutcome.PASSED), *flaky}


def _against_start(
    evidence: CandidateEvidence, found: TreeEvidence, must_pass: Sequence[str] | None
) -> StartComparison:
    return StartComparison(evidence.start, found, must_pass, evidence.change.allowed)


def _rejection(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> Reason | None:
    own = _against_start(evidence, evidence.own, criteria.must_pass or None)
    if reason := own.failure():
        return reason
    if (owed := own.owed()) and not evidence.change.paths:
        return Reason("tests-missing", f"Failed at the start, and now skipped or gone: {some(owed)}.")
    if evidence.unlinked:
        unlinked = _against_start(evidence, evidence.unlinked, criteria.must_pass or None)
        if unlinked.failure() or (unlinked.owed(), unlinked.dropped()) != (owed, own.dropped()):
            links = some(evidence.links_out)
            return Reason("link-out", f"The checks pass only through {links}, a link out of the repository.")
    return None


def _weakenings(evidence: CandidateEvidence, criteria: AcceptanceCriteria) -> list[str]:
    own = _against_start(evidence, evidence.own, criteria.must_pass or None)
    absent = [f"{name} is skipped or gone" for name in own.owed() + own.dropped()]
    concerns = list(evidence.change.edits) or absent  # an edit is the cause of what is absent
    if evidence.restored is not evidence.own:
        # A named test that the candidate adds cannot be asked of the starting suite.
        known = [
            name for name in criteria.must_pass if any(is_named(i, name) for i in evidence.restored.outcomes)
        ]
        restored = _against_start(evidence, evidence.restored, known if criteria.must_pass else None)
        if restored.failure() or restored.owed() or restored.dropped():
            concerns.append("The code does not pass the starting suite")
    return concerns
