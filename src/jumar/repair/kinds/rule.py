"""Decides whether a candidate that passes its checks agrees with the kind of its goal."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, CandidateEvidence, Status
from jumar.config import GoalKind
from jumar.repair.kinds.asking import answered_kind, ask_kind, can_ask
from jumar.repair.kinds.files import ChangedFiles, Part
from jumar.repair.kinds.wording import WITHOUT_PROOF
from jumar.repair.plan import RepairPlan
from jumar.runners.invocation import PASSED
from jumar.runs.lifecycle import ActiveRun
from jumar.text import some
from jumar.verdict import Reason

_AGREES = {
    "docs": "only prose, comments and docstrings changed",
    "chore": "no product code changed",
    "refactor": "the changed code was compared with the start, or is run by a test",
}
_RELEASE = "Every check passes, no product code changed, and the tests only expect the new version number."
_NO_CHANGE = "Nothing was changed, so the goal is unproven."
_NO_CODE = (
    "Nothing broke, and no product code changed, but no test shows that the goal is met. "
    "If no more was meant, approve it. `--kind {0}`, or a goal that begins with `{0}:`, says so beforehand."
)


@dataclass
class KindRule:
    """A refinement of the gate. A kind that was not given with `--kind` can only let more through."""

    run: ActiveRun[RepairPlan]
    may_ask: bool
    _unverified: dict[str, list[str]] = field(default_factory=dict)  # by tree

    def __call__(self, gate: Gate, assessment: Assessment) -> Assessment:
        plan, status = self.run.plan, assessment.status
        if status is Status.SUITE_CHANGE:
            is_release = "chore" in _kinds(plan) and _only_bumps_version(gate, assessment.evidence)
            return _with(assessment, Status.DONE, "chore", _RELEASE) if is_release else assessment
        if assessment.reason.code == "no-tests":
            return assessment
        given = plan.start if plan.certifies else plan.first_tree
        if assessment.tree in (plan.start, given) and not plan.candidate:
            return _with(assessment, Status.UNPROVEN, "unproven", _NO_CHANGE)
        if plan.run.kind:
            return self._judged_as(plan.run.kind, gate, assessment)
        return self._waived(gate, assessment) if status is Status.UNPROVEN else assessment

    def _waived(self, gate: Gate, unproven: Assessment) -> Assessment:
        """Judge a candidate by each kind that its goal suggests, and ask for one if that could admit it."""
        files = changed_files(gate, unproven.evidence)
        has_code, suggested = bool(files.beyond(Part.UPKEEP)), self.run.plan.suggested_kinds
        judged = [self._judged_as(kind, gate, unproven) for kind in suggested]
        if done := [each for each in judged if each.status is Status.DONE]:
            return done[0]
        if not (suggested and has_code):  # no answer overrules what a prefix says of a change to the code
            if (
                self.may_ask
                and can_ask(self.run)
                and not self._objection("refactor", gate, unproven.evidence)
            ):
                ask_kind(self.run, gate)
            if answer := answered_kind(self.run.journal):
                judged.append(self._judged_as(answer, gate, unproven))
        if judged or has_code:
            return next((each for each in reversed(judged) if each is not unproven), unproven)
        fitting = "chore" if files.beyond(Part.PROSE) else "docs"
        return _with(unproven, Status.UNPROVEN, "unproven", _NO_CODE.format(fitting))

    def _judged_as(self, kind: GoalKind, gate: Gate, assessment: Assessment) -> Assessment:
        if kind not in WITHOUT_PROOF:
            return assessment
        if objection := self._objection(kind, gate, assessment.evidence):
            return _with(assessment, Status.UNPROVEN, "unproven", f"Nothing broke, but {objection}.")
        passes = "What must pass does" if gate.criteria.must_pass else "Every check passes"
        return _with(assessment, Status.DONE, kind, f"{passes}, and {_AGREES[kind]}.")

    def _objection(self, kind: GoalKind, gate: Gate, evidence: CandidateEvidence) -> str | None:
        """Return how the change disagrees with a kind that needs no proof, if it does."""
        paths = changed_files(gate, evidence).beyond(Part.PROSE if kind == "docs" else Part.UPKEEP)
        if not paths:
            return None
        if kind == "docs":
            return f"the goal is of the kind docs, and more than prose and comments changed in {some(paths)}"
        if kind == "chore":
            return f"the goal is a chore, and the product changed in {some(paths)}"
        from jumar.repair.kinds.refactor import unverified  # the search is slow to import

        if (tree := evidence.own.tree) not in self._unverified:
            self._unverified[tree] = unverified(gate, evidence, paths, self.run.plan.policy)
        gaps = self._unverified[tree]
        return f"the refactor is unproven: {some(gaps)}" if gaps else None


def _kinds(plan: RepairPlan) -> list[GoalKind]:
    return [plan.run.kind] if plan.run.kind else plan.suggested_kinds


def _only_bumps_version(gate: Gate, evidence: CandidateEvidence) -> bool:
    """Return whether the product is as it was, and the edited tests only expect its new version."""
    files, change = changed_files(gate, evidence), evidence.change
    keeps_tests = {*evidence.start.having(PASSED)} <= {*evidence.own.having(PASSED)}
    if not (keeps_tests and 0 < len(change.scoped) == len(change.edits)) or files.beyond(Part.UPKEEP):
        return False
    return {edit.path for edit in change.scoped} <= files.restating_version()


def changed_files(gate: Gate, evidence: CandidateEvidence, since: str | None = None) -> ChangedFiles:
    """Return the candidate's change from `since`, by default the gate's start."""
    start = since or gate.start
    return _changed_files(gate.workspaces.trees, start, evidence.own.tree, evidence.change.backported)


_changed_files = lru_cache(maxsize=4)(ChangedFiles)


def _with(assessment: Assessment, status: Status, code: str, message: str) -> Assessment:
    return replace(assessment, status=status, reason=Reason(code, assessment.evidence.redact(message)))
