"""How a run or a `verify` ends: the verdict, the receipt and the result."""

from dataclasses import dataclass
from typing import Any

from jumar.admission.approval import ask_approval, verdict_on
from jumar.admission.claims import claims_about
from jumar.admission.evidence import Evidence
from jumar.admission.gate import Gate
from jumar.admission.receipts import conclude
from jumar.admission.rules import Assessment, Status
from jumar.agents.calls import AgentCalled, total_usage
from jumar.errors import Halt
from jumar.repair.plan import Plan
from jumar.store.inbox import Decision, Inbox
from jumar.store.runs import Journal, Result
from jumar.text import redact
from jumar.verdict import Reason, Verdict

_ONLY_IN_RECEIPT = ("executions", "abstentions", "decisions")


@dataclass(frozen=True)
class Ending:
    plan: Plan
    journal: Journal
    inbox: Inbox
    gate: Gate

    def certified(self, tree: str, *setbacks: Reason) -> Result:
        """Certify `tree` and give it the verdict that it earns. `setbacks` are for the receipt to mention."""
        assessment = self.gate.certify(tree)
        decision = None
        if assessment.status not in (Status.RED, Status.DONE):
            goal = None if self.plan.candidate else redact(self.plan.goal)
            decision = ask_approval(self.inbox, self.journal, self.gate, assessment, goal)
        return self._end(*verdict_on(assessment, decision), assessment, decision, setbacks)

    def verified(self) -> Result:
        """The whole of `verify`."""
        tree = self.plan.candidate or self.plan.start
        try:
            return self.certified(tree)
        except Halt as halt:
            return self.halted(halt, tree)

    def short(self, reason: Reason, checkpoint: Assessment) -> Result:
        """The run is rejected, and offers its best checkpoint as partial."""
        return self._end(Verdict.REJECTED, reason, checkpoint, None, ())

    def halted(self, halt: Halt, tree: str) -> Result:
        pending = self.inbox.pending(self.journal.run)
        details = {"start": self.plan.start, "decision": pending[-1].id if pending else None}
        return conclude(self.journal, self._result(halt.verdict, halt.reason, tree, details), details)

    def seconds(self) -> float:
        """The time that the agent and the checks have taken, over every sitting of the run."""
        kinds: tuple[type[AgentCalled | Evidence], ...] = (AgentCalled, Evidence)
        return sum(event.seconds for event in self.journal.read(*kinds))

    def _end(
        self,
        verdict: Verdict,
        reason: Reason,
        assessment: Assessment,
        decision: Decision | None,
        setbacks: tuple[Reason, ...],
    ) -> Result:
        earlier = [
            result.reason for result in self.journal.read(Result) if result.verdict is Verdict.ABSTAINED
        ]
        decisions = {
            each.id: each.answer for each in [*self.inbox.of_run(self.journal.run), decision] if each
        }
        claims: dict[str, Any] = claims_about(assessment, self.gate) | {
            "goal": redact(self.plan.goal),
            "agents": list(dict.fromkeys(call.agent for call in self.journal.read(AgentCalled))),
            "abstentions": [{"code": each.code, "message": each.message} for each in [*earlier, *setbacks]],
            "decisions": [answer.model_dump() for answer in decisions.values() if answer],
        }
        claims["risks"] += [*self.plan.risks, *(f"The run was cut short: {s.message}" for s in setbacks)]
        details = {name: claim for name, claim in claims.items() if name not in _ONLY_IN_RECEIPT}
        details["decision"] = decision.id if decision else None
        details["partial"] = (
            verdict is Verdict.REJECTED and reason.code != "refused" and self._offers(assessment)
        )
        return conclude(self.journal, self._result(verdict, reason, assessment.tree, details), claims)

    def _offers(self, assessment: Assessment) -> bool:
        return self.plan.candidate is None and assessment.tree != self.plan.start

    def _result(self, verdict: Verdict, reason: Reason, tree: str, details: dict[str, Any]) -> Result:
        calls = self.journal.read(AgentCalled)
        return Result(
            run=self.journal.run,
            verdict=verdict,
            reason=Reason(reason.code, redact(reason.message)),
            tree=tree,
            usage=total_usage(calls),
            seconds=round(self.seconds(), 3),
            details={"revisions": len(calls), **details},
        )
