"""The events of a repair, and the state that follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jumar.admission.rules import Status
from jumar.agents.calls import AgentCalled
from jumar.agents.protocol import Action, Escalate, Keep, Patch
from jumar.findings.finding import Findings
from jumar.store import Decided, Event, Journal, Run
from jumar.store.ledger import stored_as
from jumar.verdict import Reason


class Step(Event):
    """One revision, judged. Revision 0 is the starting tree."""

    type = "repair.step"

    revision: int
    action: Action = Keep()
    tree: str
    status: Status = stored_as("standing")
    reason: Reason
    passed: int  # tests, or checks where they name none
    total: int
    lost: list[str] = []  # what the checkpoint has and this tree lacks
    checkpoint: bool  # whether this tree became the checkpoint
    next: str  # the tree that the agent goes on from
    executions: list[str]
    needs_person: bool = False  # it waits for an approval, and a further call could not be expected to help

    @property
    def done(self) -> bool:
        """Whether the tree meets the goal. The start never does, even if green: the agent is called first."""
        return self.status is Status.DONE and self.revision > 0

    @property
    def rolled_back(self) -> bool:
        return self.revision > 0 and self.next != self.tree


class Refuted(Event):
    """A checkpoint failed certification, and no longer counts as one."""

    type = "repair.refuted"

    tree: str
    reason: Reason


@dataclass(frozen=True)
class Progress:
    steps: Sequence[Step]
    refuted: Mapping[str, Reason]
    holding: Mapping[str, Findings] = field(default_factory=dict)  # by tree, where a finding holds
    unseen: Event | None = None  # findings that hold, or a person's `revise`, since the last revision

    @classmethod
    def of(cls, journal: Journal) -> "Progress":
        steps: list[Step] = []
        holding: dict[str, Findings] = {}
        unseen: Event | None = None
        for event in journal.read(Step, Findings, Decided):
            match event:
                case Step():
                    steps.append(event)
                    unseen = None
                case Findings(tree=tree) if event.holding and steps:
                    # Only a tree that is otherwise done or approved is searched, so it is the one to keep.
                    latest = max(number for number, step in enumerate(steps) if step.tree == tree)
                    steps[latest] = steps[latest].model_copy(update={"checkpoint": True})
                    holding[tree] = unseen = event
                case Decided(choice="revise"):
                    unseen = event
        return cls(steps, {event.tree: event.reason for event in journal.read(Refuted)}, holding, unseen)

    @property
    def last(self) -> Step:
        return self.steps[-1]

    @property
    def checkpoint(self) -> Step:
        valid = (step for step in reversed(self.steps) if step.checkpoint and step.tree not in self.refuted)
        return next(valid, self.steps[0])

    @property
    def held(self) -> bool:
        """Whether a finding holds the checkpoint."""
        return self.checkpoint.tree in self.holding

    @property
    def done(self) -> bool:
        """Whether the checkpoint meets the goal, as far as is known."""
        return self.checkpoint.done and not self.held

    @property
    def given(self) -> str:
        """The tree that the agent goes on from."""
        return self.checkpoint.tree if self.held and self.unseen else self.last.next

    @property
    def at_held_tree(self) -> bool:
        return self.held and self.given == self.checkpoint.tree

    @property
    def kept_held_tree(self) -> bool:
        """Whether the agent was told what holds the checkpoint, and left it as it is."""
        return self.at_held_tree and not self.unseen and isinstance(self.last.action, Keep | Escalate)

    @property
    def asks_midway(self) -> bool:
        """Whether the agent edited its tree and then asked a question, so that its work is unfinished."""
        last = self.last
        return isinstance(last.action, Escalate) and last.next == last.tree != self.steps[-2].next

    @property
    def last_attempt(self) -> Step | None:
        """The newest revision in which the agent changed the tree, or chose to keep it."""
        return next((s for s in reversed(self.steps[1:]) if isinstance(s.action, Patch | Keep)), None)

    @property
    def repeated(self) -> Step | None:
        """The earlier revision whose rejected tree the last one brought back."""
        patches = [step for step in self.steps if isinstance(step.action, Patch)]
        if not patches or patches[-1] is not self.last or self.last.status is not Status.RED:
            return None
        return next((step for step in patches[:-1] if step.tree == self.last.tree), None)


def revisions_of(journal: Journal) -> list[AgentCalled]:
    """Return the calls in which the agent worked, without the one that asked for the goal's kind."""
    return [call for call in journal.read(AgentCalled) if call.role == "repair"]


def tree_reached(run: Run, journal: Journal) -> str:
    """Return the tree of the run's result, or else the best that it has so far."""
    if run.result and run.result.tree:
        return run.result.tree
    progress, plan = Progress.of(journal), run.started.plan
    return progress.checkpoint.tree if progress.steps else str(plan.get("candidate") or plan["start"])


def tree_shown(run: Run, journal: Journal) -> str:
    """Return the tree that a person reads: the one reached, or the one that a question is about."""
    progress = Progress.of(journal)
    asks = progress.steps and progress.asks_midway and not run.finished
    return progress.last.tree if asks else tree_reached(run, journal)
