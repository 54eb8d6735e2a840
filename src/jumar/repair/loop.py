"""The bounded loop: the agent proposes, the gate judges, and the checkpoint moves only on evidence."""

from collections.abc import Callable
from enum import Enum, auto
from itertools import takewhile

from jumar.admission.gate import Gate
from jumar.admission.results import TestOutcome
from jumar.admission.rules import Assessment, Status, losses, takes_checkpoint
from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Action, Agent, Escalate, Keep, Patch, Request
from jumar.errors import Abstention, Escalation, Halt
from jumar.repair.briefing import Briefing, write_prompt
from jumar.repair.challenge import mending
from jumar.repair.endings import Endings
from jumar.repair.events import Progress, Refuted, Step, revisions_of
from jumar.repair.kinds.asking import kind_of_goal
from jumar.repair.next_step import needs_person
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import check_providers
from jumar.runs.lifecycle import ActiveRun, Ending
from jumar.store import Decided, Decision, Result
from jumar.text import count
from jumar.verdict import Reason
from jumar.workspace.dropped import Dropped, record_dropped
from jumar.workspace.notices import Notice

_MOST_LOSSES = 50


class Rollback(Enum):
    """When an attempt that does not become the checkpoint is taken back."""

    AFTER_DONE = auto()  # until then the agent goes on from it, so the guard costs no repair
    ALWAYS = auto()
    NEVER = auto()  # a plain loop, to measure the others against


class RepairLoop:
    """All its state is in the journal, so `run` goes on from wherever it was stopped."""

    def __init__(
        self,
        run: ActiveRun[RepairPlan],
        gate: Gate,
        agent: Agent,
        rollback: Rollback,
        prompt: Callable[[Briefing], str] = write_prompt,
        call: Callable[..., AgentCalled] = call_agent,
    ) -> None:
        self.context, self.plan, self.journal, self.budget = run.context, run.plan, run.journal, run.budget
        self.inbox, self.endings = run.context.store.inbox, Endings(run, gate)
        self.gate, self.agent, self.rollback, self.prompt, self.call = gate, agent, rollback, prompt, call

    def run(self) -> Ending:
        if not self.journal.last(Step):
            plan = self.plan
            for tree in (plan.start, plan.first_tree):
                self.gate.workspaces.trees.keep(self.journal.run, tree)
            if plan.revises and plan.has_challenger:
                mending.carry_over(self.gate, self.context.store.runs, plan.revises)
            self._record(
                0, Keep(), self.gate.judge(plan.last_admitted or plan.start), [], True, plan.first_tree
            )
        while True:
            if ending := self._advance(Progress.of(self.journal)):
                return ending

    def halted(self, halt: Halt) -> Ending:
        progress = Progress.of(self.journal)
        return self.endings.halted(halt, progress.checkpoint.tree if progress.steps else self.plan.start)

    def _advance(self, progress: Progress) -> Ending | None:
        """Take the next step, and return the run's ending if that was the last."""
        if isinstance(progress.unseen, Decided):  # a person's `revise` gets a revision, whatever is spent
            self._revise(progress, self.inbox.find(progress.unseen.id).raised.details["tree"])
            return None
        checkpoint, spent = progress.checkpoint.tree, self._spent(progress)
        enough = progress.last.revision >= self.plan.run.min_revisions
        if progress.held and self._person_was_asked(checkpoint):
            return self._deliver(checkpoint)
        if progress.asks_midway:
            self._require_answer(progress)
            return self._try_revision(progress)
        if progress.done or progress.at_held_tree:
            over = spent or (enough if progress.done else progress.kept_held_tree)
            return self._deliver(checkpoint) if over else self._try_revision(progress)
        self._require_answer(progress)
        if spent or (enough and _is_for_person(progress.last)):
            return self._end_short(progress, spent)
        return self._try_revision(progress)

    def _try_revision(self, progress: Progress) -> Ending | None:
        """Make one revision. If the agent cannot be called, deliver a checkpoint that is done or held."""
        try:
            self._revise(progress, progress.given)
        except Abstention as fault:
            deliverable = progress.done or progress.held
            if deliverable and (ending := self._deliver(progress.checkpoint.tree, fault.reason)):
                return ending
            raise
        return None

    def _revise(self, progress: Progress, given: str) -> None:
        revision, checkpoint = progress.last.revision + 1, progress.checkpoint
        call = self._call(revision, given, progress)
        asks_midway = isinstance(call.action, Escalate) and call.tree != call.given
        has_edits = asks_midway or isinstance(call.action, Patch)
        tree = mending.restored(self.gate, self.gate.withheld.returned_to(call.tree)) if has_edits else given
        record_dropped(self.journal, revision, Dropped(withheld=self.gate.withheld.written_in(call.tree)))
        assessment = self._judge(tree, progress)
        lost = losses(self.gate.screen(checkpoint.tree).evidence, self.gate.screen(tree).evidence)
        # Where the full checks refuse what the quick ones passed, the quick ones missed a loss.
        refused_later = assessment.status is Status.RED is not self.gate.screen(tree).status
        if progress.held:  # to mend a finding, the agent may have to give up tests of its own
            better, guarded = assessment.status is Status.DONE, self._falls_short(assessment, checkpoint)
        else:
            better = takes_checkpoint(assessment, lost, checkpoint_done=checkpoint.done)
            guarded = self.rollback is Rollback.ALWAYS or (
                self.rollback is Rollback.AFTER_DONE and checkpoint.done
            )
        kept = better and isinstance(call.action, Patch | Keep) and not refused_later
        fallback = checkpoint.tree if checkpoint.revision else self.plan.first_tree
        pointer = fallback if guarded and not (kept or asks_midway) else tree
        self._record(revision, call.action, assessment, lost, kept, pointer)

    def _falls_short(self, attempt: Assessment, held: Step) -> bool:
        """Return whether an attempt that is not done is taken back, in favour of the held checkpoint.

        One that only needs an approval stays if the held tree needed one too, or a person asked for a change.
        """
        requested = any(decision.choice == "revise" for decision in self._decisions)
        return attempt.status is Status.RED or (held.done and not requested)

    @property
    def _decisions(self) -> list[Decision]:
        return self.inbox.of_run(self.journal.run)

    @property
    def _last_seen(self) -> str | None:
        """The last tree that passed its checks, and that a person asked to have revised."""
        sent_back = (each.raised.details["tree"] for each in self._decisions[::-1] if each.choice == "revise")
        return next(sent_back, self.plan.last_admitted)

    def _person_was_asked(self, tree: str) -> bool:
        """Return whether the tree's findings are with a person, who has not sent them back to the agent."""
        asked = (each.raised for each in self._decisions if each.choice != "revise")
        return any(raised.kind == "finding" and raised.details["tree"] == tree for raised in asked)

    def _call(self, revision: int, given: str, progress: Progress) -> AgentCalled:
        changes = self.gate.workspaces.trees.changes(self.plan.start, given)
        briefing = Briefing(
            self.plan,
            progress.last,
            self._judge(given, progress),
            [change.path for change in changes],
            [decision for decision in self._decisions if decision.answer],
            progress.holding.get(given),
            kind_of_goal(self.plan, self.journal),
            sent_back=isinstance(progress.unseen, Decided),
            dropped=[each.message for each in self.journal.read(Notice) if each.revision == revision - 1],
            guidance=[
                line for each in check_providers() for line in each.guidance(self.context, self.plan.start)
            ],
        )
        self.journal.note(f"Revision {revision}: waiting for the agent")
        request = Request(
            self.journal.run,
            "repair",
            revision,
            self.prompt(briefing),
            briefing.focus,
            progress=self.journal.note,
            may_keep=revision > 1 and briefing.current.status is not Status.RED,
            checks=[check for check in self.plan.checks if not check.withheld],
        )
        offered = mending.offered(self.gate, given) if briefing.found and not briefing.sent_back else given
        check, repair = map(self.gate.check_runner.purpose, ("check", "repair"))
        return self.call(
            self.agent,
            request,
            self.gate.withheld.removed_from(offered),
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
        is_attempt = self.plan.judges_by_kind and isinstance(action, Patch)
        kind = kind_of_goal(self.plan, self.journal)
        self.journal.record(
            Step(
                revision=revision,
                action=action,
                tree=assessment.tree,
                status=assessment.status,
                reason=assessment.reason,
                passed=counted.count(TestOutcome.PASSED),
                total=len(counted),
                lost=lost[:_MOST_LOSSES],
                checkpoint=kept,
                next=pointer,
                executions=[evidence.execution for evidence in own.executions],
                needs_person=is_attempt and needs_person(self.gate, assessment, kind, self._last_seen),
            )
        )

    def _require_answer(self, progress: Progress) -> None:
        """Raise `Escalation` if the last revision needs a person who has not yet answered."""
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

    def _spent(self, progress: Progress) -> str | None:
        """Return the limit that has been reached. An answered question always gets one more revision."""
        limit, last = self.plan.run.max_revisions, progress.last
        if isinstance(last.action, Escalate) and not progress.done:
            return None
        if last.revision - self._uncounted() >= limit:
            return count(limit, "revision")
        cap = self.budget.exhausted()
        return cap.amount if cap else None

    def _uncounted(self) -> int:
        """Return the revisions of an agent that never worked at all, which a resume does not count."""
        crashes = len(list(takewhile(_only_crashed, revisions_of(self.journal))))
        stops = [r.details["revisions"] for r in self.journal.read(Result) if r.reason.code == "agent-failed"]
        return max((revisions for revisions in stops if revisions <= crashes), default=0)

    def _deliver(self, tree: str, *failures: Reason) -> Ending | None:
        """End the run on `tree`. Or return None, and record that it is refuted or that a finding holds it."""
        certified = self.gate.certify(tree)
        if certified.status is Status.RED:
            self.journal.record(Refuted(tree=tree, reason=certified.reason))
            return None
        if not failures and self.endings.is_newly_held(certified):  # the agent hears of it first
            return None
        return self.endings.certified(tree, *failures)

    def _is_new(self, tree: str) -> bool:
        return tree not in (self.plan.start, self.plan.first_tree, self.plan.last_admitted)

    def _end_short(self, progress: Progress, spent: str | None) -> Ending | None:
        calls = revisions_of(self.journal)
        attempt, checkpoint = progress.last_attempt, progress.checkpoint
        if calls and not attempt and all(call.crashed for call in calls):
            raise Abstention("agent-failed", f"Every call of the agent failed. {calls[-1].action.reason}")
        for step in (attempt, checkpoint if self._is_new(checkpoint.tree) else None):
            if step and step.status is not Status.RED and step.tree not in progress.refuted:
                return self._deliver(step.tree)
        why = (
            progress.refuted.get(attempt.tree, attempt.reason).message
            if attempt
            else progress.last.action.reason
        )
        reason = Reason(
            "budget-spent", f"Not done after {spent or count(len(calls), 'revision')}. {why}".strip()
        )
        return self.endings.short(reason, self.gate.judge(progress.checkpoint.tree))


def _only_crashed(call: AgentCalled) -> bool:
    return call.crashed and not isinstance(call.action, Patch)


def _is_for_person(step: Step) -> bool:
    """Return whether a tree lacks what the agent cannot give, or was told of and did not give."""
    undecided = step.status in (Status.SUITE_CHANGE, Status.UNPROVEN)
    return step.needs_person or (step.revision > 0 and isinstance(step.action, Keep) and undecided)
