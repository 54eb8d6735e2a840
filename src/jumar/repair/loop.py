"""The bounded loop: the agent proposes, the gate judges, and the checkpoint moves only on evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from jumar.admission.gate import Gate
from jumar.admission.results import TestOutcome
from jumar.admission.rules import Assessment, Status, losses, takes_checkpoint
from jumar.agents.calls import AgentCalled, call_agent, total_usage
from jumar.agents.protocol import Action, Agent, Escalate, Keep, Patch, Request
from jumar.errors import Abstention, Escalation, Halt
from jumar.repair.briefing import Briefing, write_prompt
from jumar.repair.ending import Ending
from jumar.repair.plan import Plan
from jumar.repair.steps import Progress, Refuted, Step
from jumar.store.inbox import Inbox
from jumar.store.runs import Journal, Result
from jumar.text import count
from jumar.verdict import Reason

_MOST_LOSSES = 50


class Rollback(Enum):
    """When an attempt that does not become the checkpoint is taken back."""

    AFTER_DONE = auto()  # until then the agent goes on from it, so the guard costs no repair
    ALWAYS = auto()
    NEVER = auto()  # a plain loop, to measure the others against


@dataclass(frozen=True)
class Repair:
    """Its whole state is in the journal, so `run` goes on from wherever it was stopped."""

    plan: Plan
    journal: Journal
    inbox: Inbox
    gate: Gate
    agent: Agent
    rollback: Rollback = Rollback.AFTER_DONE
    prompt: Callable[[Briefing], str] = write_prompt
    call: Callable[..., AgentCalled] = call_agent

    def run(self) -> Result:
        ending = Ending(self.plan, self.journal, self.inbox, self.gate)
        try:
            return self._loop(ending)
        except Halt as halt:
            progress = Progress.of(self.journal)
            return ending.halted(halt, progress.checkpoint.tree if progress.steps else self.plan.start)

    def _loop(self, ending: Ending) -> Result:
        if not self.journal.last(Step):
            self._record(0, Keep(), self.gate.judge(self.plan.start), [], True, self.plan.start)
        while True:
            progress = Progress.of(self.journal)
            enough = progress.last.revision >= self.plan.run.min_revisions
            if not progress.checkpoint.done:
                self._hear_question(progress)
            spent = self._spent(progress, ending)
            if progress.checkpoint.done and (enough or spent):
                if result := self._deliver(progress.checkpoint.tree, ending):
                    return result
            elif spent or (enough and _stands_by(progress.last)):
                return self._end_short(progress, spent, ending)
            elif result := self._try_revision(progress, ending):
                return result

    def _try_revision(self, progress: Progress, ending: Ending) -> Result | None:
        try:
            self._revise(progress)
        except Abstention as setback:
            # Work that is done is not held back by a spent quota.
            if progress.checkpoint.done and (
                result := self._deliver(progress.checkpoint.tree, ending, setback.reason)
            ):
                return result
            raise
        return None

    def _revise(self, progress: Progress) -> None:
        revision, given, checkpoint = progress.last.revision + 1, progress.last.next, progress.checkpoint
        call = self._call(revision, given, progress)
        tree = self.gate.withheld.returned_to(call.tree) if isinstance(call.action, Patch) else given
        assessment = self._judge(tree, progress)
        lost = losses(self.gate.screen(checkpoint.tree).evidence, self.gate.screen(tree).evidence)
        # Where the full checks refuse what the quick ones passed, the quick ones missed a loss.
        refused_later = assessment.status is Status.RED is not self.gate.screen(tree).status
        kept = (
            isinstance(call.action, Patch | Keep)
            and not refused_later
            and takes_checkpoint(assessment, lost, checkpoint_done=checkpoint.done)
        )
        guarded = self.rollback is Rollback.ALWAYS or (
            self.rollback is Rollback.AFTER_DONE and checkpoint.done
        )
        self._record(
            revision, call.action, assessment, lost, kept, checkpoint.tree if guarded and not kept else tree
        )

    def _call(self, revision: int, given: str, progress: Progress) -> AgentCalled:
        changes = self.gate.workspaces.trees.changes(self.plan.start, given)
        answers = [(d.raised.summary, d.answer.text) for d in self.inbox.of_run(self.journal.run) if d.answer]
        briefing = Briefing(
            self.plan, progress.last, self._judge(given, progress), [c.path for c in changes], answers
        )
        self.journal.note(f"Revision {revision}: waiting for the agent")
        request = Request(
            self.journal.run,
            "repair",
            revision,
            self.prompt(briefing),
            briefing.focus,
            progress=self.journal.note,
        )
        check, repair = map(self.gate.check_runner.purpose, ("check", "repair"))
        return self.call(
            self.agent,
            request,
            self.gate.withheld.removed_from(given),
            self.gate.workspaces,
            self.journal,
            purpose=repair,
            forget=False,
            next_uses=(check, repair),
        )

    def _judge(self, tree: str, progress: Progress) -> Assessment:
        return self.gate.certify(tree) if tree in progress.refuted else self.gate.judge(tree)

    def _record(
        self, revision: int, action: Action, assessment: Assessment, lost: list[str], kept: bool, pointer: str
    ) -> None:
        own = assessment.evidence.own
        counted = [o for item, o in own.outcomes.items() if item.test or not own.results[item.check].report]
        self.journal.record(
            Step(
                revision=revision,
                action=action,
                tree=assessment.tree,
                standing=assessment.status,
                reason=assessment.reason,
                passed=counted.count(TestOutcome.PASSED),
                total=len(counted),
                lost=lost[:_MOST_LOSSES],
                checkpoint=kept,
                next=pointer,
                executions=[evidence.execution for evidence in own.executions],
            )
        )

    def _hear_question(self, progress: Progress) -> None:
        """Stop for a person where the last revision needs one who has not yet answered."""
        last, limits = progress.last, self.plan.run
        if isinstance(last.action, Escalate):
            halt = Escalation(
                "agent-escalated", f"The agent asks: {last.action.reason or '(it gave no question)'}"
            )
        elif (earlier := progress.repeated) and limits.min_revisions <= last.revision < limits.max_revisions:
            circles = (
                f"Revision {last.revision} brought back the rejected tree of revision {earlier.revision}."
            )
            halt = Escalation("going-in-circles", f"{circles} What should the agent try?")
        else:
            return
        details = {"goal": self.plan.goal, "revision": last.revision, "evidence": last.reason.message}
        if not self.inbox.ask(self.journal, "question", str(last.revision), str(halt), details).answer:
            raise halt

    def _spent(self, progress: Progress, ending: Ending) -> str | None:
        """The budget that has run out. An answered question is always worth one more revision."""
        limits, last = self.plan.run, progress.last
        if isinstance(last.action, Escalate) and not progress.checkpoint.done:
            return None
        if last.revision - self._written_off() >= limits.max_revisions:
            return count(limits.max_revisions, "revision")
        if limits.max_tokens and total_usage(self.journal.read(AgentCalled)).tokens >= limits.max_tokens:
            return count(limits.max_tokens, "token")
        if limits.max_seconds and ending.seconds() >= limits.max_seconds:
            return f"{limits.max_seconds:g} s"
        return None

    def _written_off(self) -> int:
        """Revisions of an agent that never worked, which do not count once the run is resumed."""
        failed = (result for result in self.journal.read(Result) if result.reason.code == "agent-failed")
        return max((result.details["revisions"] for result in failed), default=0)

    def _deliver(self, tree: str, ending: Ending, *setbacks: Reason) -> Result | None:
        certified = self.gate.certify(tree)
        if certified.status is not Status.RED:
            return ending.certified(tree, *setbacks)
        self.journal.record(Refuted(tree=tree, reason=certified.reason))
        return None

    def _end_short(self, progress: Progress, spent: str | None, ending: Ending) -> Result:
        calls = self.journal.read(AgentCalled)
        attempt, checkpoint = progress.last_attempt, progress.checkpoint
        if calls and not attempt and all(call.crashed for call in calls):
            raise Abstention("agent-failed", f"Every call of the agent failed. {calls[-1].action.reason}")
        for step in (attempt, checkpoint if checkpoint.tree != self.plan.start else None):
            if step and step.standing is not Status.RED and step.tree not in progress.refuted:
                if result := self._deliver(step.tree, ending):
                    return result
                progress = Progress.of(self.journal)
        why = (
            progress.refuted.get(attempt.tree, attempt.reason).message
            if attempt
            else progress.last.action.reason
        )
        reason = Reason(
            "budget-spent", f"Not done after {spent or count(len(calls), 'revision')}. {why}".strip()
        )
        return ending.short(reason, self.gate.judge(progress.checkpoint.tree))


def _stands_by(step: Step) -> bool:
    """The agent was told what its tree lacks, and kept it: only a person can take it further."""
    needs_person = step.standing in (Status.SUITE_CHANGE, Status.UNPROVEN)
    return step.revision > 0 and isinstance(step.action, Keep) and needs_person
