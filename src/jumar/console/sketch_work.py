"""What is under way on a sketch, and the start of the work that a decision allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from jumar.agents.calls import AgentCalled
from jumar.console.background import Job
from jumar.console.request import PageRequest
from jumar.sketch.decisions.approvals import case_of
from jumar.sketch.events import ADOPT, ADVANCE, CycleOpened, open_cycle
from jumar.sketch.history import History
from jumar.store import Decision, Run

_LONG_METHODS = (ADVANCE, ADOPT, f"{ADVANCE}-regenerate", f"{ADVANCE}-holes")


@dataclass(frozen=True)
class SketchWork:
    """The state of a sketch of this worktree. `sketch_work.html` draws it."""

    request: PageRequest
    name: str

    @cached_property
    def history(self) -> History:
        return self.request.project.workshop.history(self.name)

    @cached_property
    def latest(self) -> Run | None:
        return next(self.history.advances(), None)

    @cached_property
    def running(self) -> Run | None:
        newest = (next(self.history.runs(method), None) for method in _LONG_METHODS)
        return next((run for run in newest if run and run.running), None)

    @cached_property
    def job(self) -> Job | None:
        return next(filter(None, map(self.request.background.under_way, self._runs)), None)

    @cached_property
    def problem(self) -> str:
        """Why the work that was last asked for here could not be done."""
        ended = (self.request.background.ended(self.request.project.store, run) for run in self._runs)
        return next((job.problem for job in ended if job and job.problem), "")

    @cached_property
    def cycle(self) -> CycleOpened | None:
        runs = self.request.project.store.runs
        return open_cycle(runs.journal(self.latest.id)) if self.latest else None

    @property
    def calls(self) -> int:
        """How often the Developer has answered in the open cycle."""
        if not (self.latest and self.cycle):
            return 0
        last = self.request.project.store.runs.journal(self.latest.id).last(AgentCalled)
        return max(last.revision + 1 - self.cycle.first_revision, 0) if last else 0

    @cached_property
    def pending(self) -> list[Decision]:
        """The decisions that wait, with any that holds up a cycle first."""
        return sorted(self.history.pending(), key=_can_wait)

    @cached_property
    def rulings(self) -> list[tuple[str, Decision]]:
        """The cases that a person has ruled on, and that have not reached the sketch's files."""
        return list(
            {
                case_of(each).claim: (case_of(each).id, each) for each in self._failures() if each.answer
            }.values()
        )

    @property
    def has_stopped(self) -> bool:
        """Whether the latest run ended on neither a green gate nor a question."""
        result = self.latest and self.latest.result
        return bool(self.latest) and not (result and result.reason.code in ("green", "needs-decision"))

    @property
    def can_go_on(self) -> bool:
        if self.has_stopped or (self.rulings and all(map(_can_wait, self.pending))):
            return True
        return bool(self.latest and not (self.latest.finished or self.pending))

    def go_on(self) -> None:
        """Advance the sketch in the background, unless that is under way or there is nothing to do."""
        if self._runs and self.can_go_on and not (self.running or self.job):
            self.request.begin(self.request.project.find_run(self._runs[0]), "advance", {"name": self.name})

    def _failures(self) -> Iterator[Decision]:
        inbox, cycle = self.request.project.store.inbox, self.cycle
        yield from (inbox.find(each.decision) for each in self.history.proposals())
        if self.latest and cycle and cycle.case and not cycle.proposal:
            own = (each for each in inbox.of_run(self.latest.id) if each.raised.kind == "failure")
            yield from [each for each in own if case_of(each).claim == cycle.case.claim][-1:]

    @cached_property
    def _runs(self) -> list[str]:
        """The runs that a job on this sketch can be about."""
        latest = [self.latest.id] if self.latest else []
        return list(dict.fromkeys([*latest, *(each.run for each in self._failures())]))


def _can_wait(decision: Decision) -> bool:
    """Say whether other cases can be worked on first. They cannot while an attempt is being judged."""
    return decision.raised.kind == "failure" and "revision" not in decision.raised.details
