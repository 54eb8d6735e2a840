"""Where a run belongs, and where its change has gone."""

from dataclasses import dataclass, replace
from pathlib import Path

from jumar.project import Project
from jumar.repair.applied import Applied, Declined
from jumar.repair.attempts.attempt import attempts_of
from jumar.repair.attempts.method import ATTEMPTS
from jumar.runs import commands
from jumar.runs.registry import method_of
from jumar.store import Run
from jumar.verdict import Verdict
from jumar.workspace.checkout import Checkout


@dataclass(frozen=True)
class Worktree:
    """The worktree in which a run began. Worktrees share one ledger, so a console lists the runs of all."""

    path: Path
    is_here: bool
    is_gone: bool = False

    @classmethod
    def of(cls, project: Project, run: Run) -> "Worktree":
        if commands.is_here(project, run):
            return cls(project.root, True)
        path = commands.checkout_of(project, run)
        found = Checkout.around(path) if path.is_dir() else None
        return cls(
            path, False, not (found and (found.root, found.store_folder) == (path, project.store.folder))
        )


@dataclass(frozen=True)
class Place:
    text: str
    address: str = ""  # a pull request's
    attempt: int | None = None  # whose change it has, if not the run's own


def has_change(run: Run) -> bool:
    """Return whether the run has an admitted change to the work tree."""
    changed = run.result and run.result.tree != run.started.plan.get("start")
    return bool(run.state == Verdict.ADMITTED and changed and method_of(run).applies)


def places_of(project: Project, run: Run) -> list[Place]:
    """Return where the run's change was written, each place once, oldest first."""
    runs, whole = project.store.runs, run.started.plan.get("attempt_of")  # which records its attempts' too
    latest = {_key(each): each for each in runs.journal(whole or run.id).read(Applied)}.values()
    tree = run.result.tree if run.result else None
    if whole:
        return [_place(project, each) for each in latest if each.delivered == tree]
    attempts = attempts_of(project, run.id) if latest and method_of(run) is ATTEMPTS else {}
    numbers = {part.result.tree: number for number, part in attempts.items() if part.result}
    if run.state == Verdict.ADMITTED:
        numbers.pop(tree, None)  # the change that the run's page shows needs no name
    return [replace(_place(project, each), attempt=numbers.get(each.delivered)) for each in latest]


def declined_by(project: Project, run: Run) -> str:
    """Return who rejected the run's admitted change, unless it was applied after that."""
    last = project.store.runs.journal(run.id).last(Applied, Declined)
    return last.by if isinstance(last, Declined) else ""


def _key(applied: Applied) -> tuple[str | None, str | None]:
    return (applied.branch, None) if applied.branch else (None, applied.checkout)


def _place(project: Project, applied: Applied) -> Place:
    if (address := applied.pull_request or "").startswith(("https://", "http://")):
        return Place(f"pull request {address.rpartition('/')[2]}", address)
    if applied.branch:
        return Place(f"branch {applied.branch}")
    folder = Path(applied.checkout or project.root)
    elsewhere = (
        "" if folder == project.root else f"{'worktree' if applied.judged else 'folder'} {folder.name}"
    )
    if applied.commit:
        return Place(f"commit {applied.commit[:10]}" + (f" in {elsewhere}" if elsewhere else ""))
    return Place(elsewhere or "this work tree")
