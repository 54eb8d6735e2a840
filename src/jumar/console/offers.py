"""What a person can do with a run now. `actions.html` draws it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jumar.console.background import Background, Job
from jumar.console.places import Place, Worktree, declined_by, has_change, places_of
from jumar.project import Project
from jumar.repair.report import RepairReport
from jumar.runs import commands
from jumar.runs.registry import method_of
from jumar.runs.report import Report
from jumar.store import Decision, Run, RunStarted
from jumar.verdict import Verdict


@dataclass(frozen=True)
class Offers:
    project: Project
    report: Report[Any]
    background: Background

    @property
    def run(self) -> Run:
        return self.report.run

    @cached_property
    def job(self) -> Job | None:
        return self.background.under_way(self.run.id)

    @cached_property
    def last_job(self) -> Job | None:
        return self.background.ended(self.project.store, self.run.id)

    @property
    def untold(self) -> Job | None:
        """The last job, if it ended after its form was answered."""
        return self.last_job if self.last_job and not self.last_job.told else None

    @property
    def busy(self) -> bool:
        return self.run.running or self.job is not None

    @cached_property
    def worktree(self) -> Worktree:
        return Worktree.of(self.project, self.run)

    @cached_property
    def places(self) -> list[Place]:
        return places_of(self.project, self.run)

    @cached_property
    def declined_by(self) -> str:
        return declined_by(self.project, self.run)

    @cached_property
    def waiting(self) -> Decision | None:
        return next(iter(commands.open_decisions(self.project, self.run)), None)

    @cached_property
    def tree(self) -> str:
        """The tree that the run has stopped with, if it has a change that could be applied."""
        if not (self.run.result and (self._repair or self.can_apply_to_folder)):
            return ""
        return method_of(self.run).change(self.run, self.report.journal, None)[1]

    def tree_of(self, attempt: int | None) -> str:
        """Return the tree that the page shows for one of its attempts, or else the run's own."""
        review = self.report.review() if attempt else None
        attempts = review.attempts if review else ()
        return next((each.tree for each in attempts if each.number == attempt), self.tree)

    @property
    def shown(self) -> str:
        """Names the tree and the decision on the page, so that no action approves what nobody has seen."""
        return f"{self.tree} {self.waiting.id if self.waiting else ''}"

    @property
    def can_stop(self) -> bool:
        return self.report.journal.process() is not None

    @property
    def can_go_on(self) -> bool:
        return not self.run.running and commands.can_go_on(self.project, self.run)

    @property
    def can_approve(self) -> bool:
        return bool(self._repair and self.waiting and "approve" in self.waiting.choices)

    @property
    def can_apply(self) -> bool:
        return has_change(self.run)

    @property
    def can_apply_to_folder(self) -> bool:
        return self.run.state == Verdict.ADMITTED and bool(commands.changed_folder(self.project, self.run))

    @property
    def can_take_checkpoint(self) -> bool:
        return bool(self._repair and self._repair.details.partial)

    @property
    def can_reject(self) -> bool:
        return self.can_approve or bool(self._repair and self._repair.offers_change and not self.places)

    @property
    def can_revise(self) -> bool:
        result = self.run.result
        return bool(self._repair) and not (result and result.reason.code == "manual-turn")

    @property
    def attempts(self) -> list[str]:
        """The numbers of the attempts among which a person must choose."""
        return [choice for choice in self.waiting.choices if choice.isdigit()] if self.waiting else []

    @cached_property
    def followers(self) -> list[str]:
        """The runs in which the work went on."""
        store, job = self.project.store, self.job or self.last_job
        own = [self.run.id, *(part.id for part in store.runs.parts(self.run.id))] if self._repair else []
        sql = "SELECT run FROM events WHERE type = ? AND at > ? AND instr(body, ?) ORDER BY seq"
        since = [RunStarted.type, self.run.started_at.isoformat()]
        found = [run for each in own for (run,) in store.ledger.query(sql, [*since, f'"revises":"{each}"'])]
        found += [job.run] if job and job.run not in ("", self.run.id) else []
        return list(dict.fromkeys(found))

    @property
    def _repair(self) -> RepairReport | None:
        applies = method_of(self.run).applies
        return self.report if applies and isinstance(self.report, RepairReport) else None
