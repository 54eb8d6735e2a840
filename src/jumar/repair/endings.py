"""The ways in which a `run` or a `verify` ends, each with its verdict, details and claims."""

from dataclasses import dataclass
from typing import Any

from jumar.admission.approval import ask_approval, verdict_on
from jumar.admission.claims import claims_about
from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, Status
from jumar.agents.calls import AgentCalled
from jumar.errors import Halt
from jumar.repair.plan import RepairPlan
from jumar.repair.report import RepairDetails
from jumar.runs.lifecycle import ActiveRun, Ending, require_intact
from jumar.store import Decision, Result
from jumar.text import redact
from jumar.verdict import Reason, Verdict


@dataclass(frozen=True)
class Endings:
    run: ActiveRun[RepairPlan]
    gate: Gate

    def certified(self, tree: str, *failures: Reason) -> Ending:
        """Certify `tree` and give it the verdict that it earns. `failures` cut the run short."""
        run, assessment, decision = self.run, self.gate.certify(tree), None
        if assessment.status not in (Status.RED, Status.DONE):
            goal = None if run.plan.candidate else redact(run.plan.goal)
            decision = ask_approval(run.context.store.inbox, run.journal, self.gate, assessment, goal)
            if decision.answer:  # it may have been made for an earlier `verify`
                require_intact(run.context, decision.run)
        return self._end(*verdict_on(assessment, decision), assessment, decision, failures)

    def verified(self, tree: str) -> Ending:
        """Do the whole of `verify`."""
        for kept in (self.gate.start, tree):
            self.run.context.trees.keep(self.run.journal.run, kept)
        return self.certified(tree)

    def short(self, reason: Reason, checkpoint: Assessment) -> Ending:
        """Reject the run, and offer its best checkpoint as a partial change."""
        return self._end(Verdict.REJECTED, reason, checkpoint, None, ())

    def halted(self, halt: Halt, tree: str) -> Ending:
        journal = self.run.journal
        pending = self.run.context.store.inbox.pending(journal.run)
        claims = {"start": self.gate.start, "decision": pending[-1].id if pending else None}
        details = RepairDetails.model_validate(claims | {"revisions": len(journal.read(AgentCalled))})
        return Ending(halt.verdict, halt.reason, details, tree, claims)

    def _end(
        self,
        verdict: Verdict,
        reason: Reason,
        assessment: Assessment,
        decision: Decision | None,
        failures: tuple[Reason, ...],
    ) -> Ending:
        plan, journal, inbox = self.run.plan, self.run.journal, self.run.context.store.inbox
        calls = journal.read(AgentCalled)
        earlier = [result.reason for result in journal.read(Result) if result.verdict is Verdict.ABSTAINED]
        answers = {each.id: each.answer for each in [*inbox.of_run(journal.run), decision] if each}
        claims: dict[str, Any] = claims_about(assessment, self.gate) | {
            "goal": plan.goal,
            "agents": list(dict.fromkeys(call.agent for call in calls)),
            "abstentions": [{"code": each.code, "message": each.message} for each in [*earlier, *failures]],
            "decisions": [answer.model_dump() for answer in answers.values() if answer],
        }
        claims["risks"] += [*plan.risks, *(f"The run was cut short: {each.message}" for each in failures)]
        changed = plan.candidate is None and assessment.tree != plan.start
        own = {
            "revisions": len(calls),
            "decision": decision.id if decision else None,
            "partial": verdict is Verdict.REJECTED and reason.code != "refused" and changed,
        }
        return Ending(verdict, reason, RepairDetails.model_validate(claims | own), assessment.tree, claims)
