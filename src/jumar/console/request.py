"""What a view is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jumar.console.background import Background, Job
from jumar.console.places import Worktree
from jumar.errors import UsageError
from jumar.project import Project
from jumar.runs.blocks import Paging
from jumar.runs.commands import can_go_on
from jumar.runs.registry import method_of
from jumar.store import Run


@dataclass(frozen=True)
class View:
    template: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Redirect:
    path: str
    notice: str = ""  # shown until the page is left, so it must stay true


@dataclass(frozen=True)
class PageRequest:
    project: Project
    query: Mapping[str, str] = field(default_factory=dict)
    form: Mapping[str, str] = field(default_factory=dict)
    background: Background = field(default_factory=Background)
    whole: bool = False  # a report has no pages

    @property
    def paging(self) -> Paging:
        given = self.query.get("page", "")
        return Paging(
            max(int(given), 1) if given.isascii() and given.isdigit() and len(given) < 10 else 1, self.whole
        )

    def go_on(self, run: str) -> None:
        """Resume a run in the background, if no decision of its own is left open. Call it after deciding."""
        found = self.project.find_run(run)
        if can_go_on(self.project, found) and not Worktree.of(self.project, found).is_gone:
            self.begin(found, "go_on", {"run": found.id, "unless_stopped": True})

    def begin(self, run: Run, action: str, options: Mapping[str, Any]) -> Job:
        """Begin an action of `worker.py` on a run, in the worktree that the run belongs to."""
        worktree = Worktree.of(self.project, run)
        if worktree.is_gone and "here" not in self.form:
            raise UsageError("bad-usage", f"Run {run.id} belongs to {worktree.path}, which is gone.")
        folder = self.project.root if worktree.is_gone else worktree.path
        queue = folder if method_of(run).accepts else run.id  # such runs write to the work tree as they go
        return self.background.begin(self.project.store, folder, Job(action, options, run.id), queue)
