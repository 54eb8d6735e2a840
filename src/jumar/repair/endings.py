"""The ways in which a `run` or a `verify` ends, each with its verdict, details and claims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jumar.admission.approval import Objection, ask_approval, verdict_on
from jumar.admission.claims import claims_about
from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment
from jumar.errors import Halt
from jumar.findings.finding import Finding, Findings, Policy
from jumar.repair.challenge.challenge import Challenge
from jumar.repair.challenge.events import ChallengeBegan, ChallengeSummary
from jumar.repair.events import Step, revisions_of
from jumar.repair.kinds.asking import kind_of_goal
from jumar.repair.plan import RepairPlan
from jumar.repair.report import NO_FINDINGS, RepairDetails
from jumar.runs.lifecycle import ActiveRun, Ending, require_intact
from jumar.store import Decision, Result
from jumar.text import count, redact
from jumar.verdict import Reason, Verdict
from jumar.workspace.notices import Notice

_NOT_SEARCHED = "No finding was looked for, as the time for findings is 0. --findings-seconds allows some."


@dataclass(frozen=True)
class Endings:
    run: ActiveRun[RepairPlan]
    gate: Gate

    def certified(self, tree: str, *failures: Reason) -> Ending:
        """Certify `tree` and give it the verdict that it earns. `failures` cut the run short."""
        assessment, found = self.gate.certify(tree), Findings(tree=tree)
        asked = self._ask(assessment, Objection.to(assessment))
        verdict, _ = verdict_on(assessment, asked)
        # A `verify` has no later chance to show its findings, so it looks while a suite change waits too.
        if verdict is Verdict.ADMITTED or (verdict is Verdict.ESCALATED and self.run.plan.candidate):
            found = self._findings(assessment)
        if verdict is Verdict.ADMITTED:
            asked += self._ask(assessment, self._objection_from(found))
        decisions = [decision for _, decision in asked]
        return self._end(*verdict_on(assessment, asked), assessment, found, decisions, failures)

    def is_newly_held(self, assessment: Assessment) -> bool:
        """Search a certified tree, unless it has been searched, and return whether a finding holds it."""
        if self.run.journal.last(Findings, subject=assessment.tree):
            return False
        verdict, _ = verdict_on(assessment, self._ask(assessment, Objection.to(assessment)))
        return verdict is Verdict.ADMITTED and bool(self._findings(assessment).holding)

    def verified(self, tree: str) -> Ending:
        """Do the whole of `verify`."""
        for kept in (self.gate.start, tree):
            self.run.context.trees.keep(self.run.journal.run, kept)
        return self.certified(tree)

    def short(self, reason: Reason, checkpoint: Assessment) -> Ending:
        """Reject the run, and offer its best checkpoint as a partial change."""
        return self._end(Verdict.REJECTED, reason, checkpoint, Findings(tree=checkpoint.tree), (), ())

    def halted(self, halt: Halt, tree: str) -> Ending:
        journal = self.run.journal
        pending = self.run.context.store.inbox.pending(journal.run)
        claims = {"start": self.gate.start, "decision": pending[-1].id if pending else None}
        own = {"revisions": len(revisions_of(journal)), **NO_FINDINGS}
        return Ending(halt.verdict, halt.reason, RepairDetails.model_validate(claims | own), tree, claims)

    def _ask(self, assessment: Assessment, objection: Objection | None) -> list[tuple[Objection, Decision]]:
        """Return the objection, if there is one, with the decision on it."""
        if objection is None:
            return []
        run = self.run
        goal = None if run.plan.candidate else redact(run.plan.goal)
        decision = ask_approval(run.context.store.inbox, run.journal, self.gate, assessment, objection, goal)
        if decision.answer:  # it may have been made for an earlier `verify`
            require_intact(run.context, decision.run)
        return [(objection, decision)]

    def _findings(self, assessment: Assessment) -> Findings:
        """Return the tree's findings. A run searches a tree once, so a person decides on what they saw."""
        plan, journal = self.run.plan, self.run.journal
        policy = (plan.of_kind("refactor") if assessment.reason.code == "refactor" else plan).policy
        if recorded := journal.last(Findings, subject=assessment.tree):
            return recorded
        if not plan.looks_for_findings or assessment.tree == plan.start:
            return Findings(tree=assessment.tree)
        began = journal.last(ChallengeBegan, subject=assessment.tree)
        found = began.found if began else self._search(assessment, policy)
        if plan.has_challenger:
            journal.record_once(ChallengeBegan(found=found))
            found = Challenge(self.run, self.gate, assessment, policy).added_to(found)
        elif policy.seconds == 0:
            return found
        return journal.record(_released(found, plan.approved_findings))

    def _search(self, assessment: Assessment, policy: Policy) -> Findings:
        plan, journal = self.run.plan, self.run.journal
        if plan.time_limit is not None:
            wanted = policy.budget(assessment.evidence.own.executions[0].seconds)
            policy = replace(policy, seconds=min(wanted, max(plan.time_limit - self.run.budget.seconds, 1)))
        if policy.seconds == 0:
            could_hold = policy.by_default or policy.hold
            return Findings(tree=assessment.tree, not_checked=[_NOT_SEARCHED] if could_hold else [])
        from jumar.findings.search import look_for  # its parsers are slow to import

        return look_for(self.gate, assessment, policy, journal.note).after(journal.last(Findings))

    def _objection_from(self, found: Findings) -> Objection | None:
        if not (holding := found.holding):
            return None
        held = count(len(holding), "finding holds", "findings hold")
        message = f"The checks pass, but {held} the change."
        last = next(reversed(revisions_of(self.run.journal)), None)
        step = self.run.journal.last(Step)
        kept = last and step and last.given == last.tree and step.tree == found.tree and not last.crashed
        details = found.model_dump(include={"findings", "effects", "not_checked"})
        details["agent_says"] = last.action.reason if last and kept else ""
        return Objection("finding", Reason("finding", message), details, [f.model_dump() for f in holding])

    def _end(
        self,
        verdict: Verdict,
        reason: Reason,
        assessment: Assessment,
        found: Findings,
        decisions: Sequence[Decision],
        failures: tuple[Reason, ...],
    ) -> Ending:
        plan, journal, inbox = self.run.plan, self.run.journal, self.run.context.store.inbox
        calls = revisions_of(journal)
        earlier = [result.reason for result in journal.read(Result) if result.verdict is Verdict.ABSTAINED]
        answers = {each.id: each.answer for each in [*inbox.of_run(journal.run), *decisions]}
        claims: dict[str, Any] = claims_about(assessment, self.gate) | {
            **found.model_dump(include={"findings", "effects"}),
            "goal": plan.goal,
            "head": plan.head,
            **({"revises": plan.revises} if plan.revises else {}),
            "kind": kind_of_goal(plan, journal),
            "agents": list(dict.fromkeys(call.agent for call in calls)),
            "abstentions": [{"code": each.code, "message": each.message} for each in [*earlier, *failures]],
            "decisions": [answer.model_dump() for answer in answers.values() if answer],
        }
        if plan.has_challenger:
            claims["challenger"] = ChallengeSummary.of(journal, plan.run.challenge_rounds).model_dump()
        claims["not_checked"] += found.not_checked
        claims["risks"] += [*plan.risks, *(f"The run was cut short: {each.message}" for each in failures)]
        claims["risks"] += dict.fromkeys(notice.message for notice in journal.read(Notice))
        changed = plan.candidate is None and assessment.tree != plan.start
        own = {
            "revisions": len(calls),
            "decision": decisions[-1].id if decisions else None,
            "partial": verdict is Verdict.REJECTED and reason.code != "refused" and changed,
            **(NO_FINDINGS if verdict is Verdict.REJECTED else {}),
        }
        return Ending(verdict, reason, RepairDetails.model_validate(claims | own), assessment.tree, claims)


def _released(found: Findings, approved: Sequence[Finding]) -> Findings:
    """Return the findings, of which one that was approved no longer holds, whatever line it has moved to."""
    known = {each.model_copy(update={"line": 0}) for each in approved}
    findings = [
        each.model_copy(update={"holds": False}) if each.model_copy(update={"line": 0}) in known else each
        for each in found.findings
    ]
    return found.model_copy(update={"findings": sorted(findings, key=lambda each: not each.holds)})
