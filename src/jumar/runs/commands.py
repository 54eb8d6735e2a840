"""What can be done with a run of any method: find it, resume it, show its change, decide, collect it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.runs.method import Method
from jumar.runs.registry import method_named, method_of
from jumar.runs.report import Report
from jumar.runs.settings import Flags
from jumar.store import Decision, Result, Run, RunStarted, Watcher
from jumar.text import one_line
from jumar.verdict import Verdict

_SEARCHED = 20  # how many of each method's newest runs a default is chosen from


def find(context: Context, prefix: str | None, prefer: Callable[[Method[Any]], bool] | None = None) -> Run:
    """Return the run whose id begins with `prefix`.

    The default is this worktree's latest run, of a preferred method where there is one. With `prefer`, the
    caller acts on the run, so `UsageError` is raised if only other worktrees have one.
    """
    runs = context.existing_store.runs
    if prefix is not None:
        return runs.find(prefix)
    if here := _recent(context, prefer) if prefer else list(islice(_runs_here(context), 1)):
        return here[0]
    preferred = [runs.newest(1, method=name)[0] for name in _methods(context, prefer)] if prefer else []
    if not preferred:
        return runs.find()
    other = max(preferred, key=lambda run: run.started_at)
    raise UsageError(
        "no-run",
        f"This worktree has no run of its own. The latest, {other.id}, is that of "
        f"{one_line(str(checkout_of(context, other)))}. To use it here, give its id.",
    )


def find_to_resume(
    context: Context, prefix: str | None, prefer: Callable[[Method[Any]], bool] = lambda method: True
) -> Run:
    """Return the run as `find` does, but by default this worktree's latest that waits, if one does.

    A run that can go on now comes before one whose decision is still open. One that abstained or was
    interrupted no longer waits once its method has been run again.
    """
    here = _recent(context, prefer) if prefix is None else []
    latest = {run.started.method: run for run in reversed(here)}
    waiting = [
        run
        for run in here
        if run.state == Verdict.ESCALATED
        or (run is latest[run.started.method] and not (run.finished or run.running))
        if method_of(run).waits(context, run)
    ]
    if waiting:
        return min(waiting, key=lambda run: bool(context.store.inbox.pending(run.id)))
    return find(context, prefix, prefer)


def find_to_go_on(context: Context, prefix: str | None, rival: Callable[[Run], bool]) -> Run | None:
    """Return the run for `accept`, if its method accepts by itself.

    By default that is this worktree's run that stopped last, unless one that `rival` picks has stopped since.
    """
    store = context.existing_store
    if prefix is not None:
        return run if method_of(run := store.runs.find(prefix)).accepts else None
    ended = store.ledger.entries(Result, newest_first=True, limit=10 * _SEARCHED)
    runs = (store.runs.find(run) for run in dict.fromkeys(entry.run for entry in ended))
    for run in (run for run in runs if type(run.started) is RunStarted and is_here(context, run)):
        if rival(run):
            break
        if method_of(run).accepts and method_of(run).waits(context, run):
            return None if run.finished and _recent(context, lambda method: method.applies) else run
    return None


def find_with_patch(context: Context, prefix: str | None) -> Run:
    return find_with_change(context, prefix, lambda method: method.has_patch)


def find_with_change(context: Context, prefix: str | None, prefer: Callable[[Method[Any]], bool]) -> Run:
    """Return the run as `find` does, unless by default a later one has a change to a folder."""
    if prefix is None:
        for run in _recent(context, lambda method: prefer(method) or method.changes_folders):
            if prefer(method_of(run)) or changed_folder(context, run):
                return run
    return find(context, prefix, prefer)


def changed_folder(context: Context, run: Run) -> Path | None:
    folder = method_of(run).changed_folder(context.store.runs.journal(run.id))
    return folder and context.root / folder


def is_here(context: Context, run: Run) -> bool:
    """Return whether the run is this worktree's. The main worktree keeps its runs when it is moved."""
    return context.checkout is None or context.checkout.was_at(checkout_of(context, run))


def checkout_of(context: Context, run: Run) -> Path:
    """Return the worktree in which the run began."""
    return Path(run.started.revealed_plan().get("checkout") or context.root)


def open_decisions(context: Context, run: Run) -> list[Decision]:
    """Return what a run waits for. The one that it stopped for is first, and may be another run's."""
    inbox, asked = context.store.inbox, run.result and run.result.details.get("decision")
    found = [*([inbox.find(asked)] if asked and not run.finished else []), *inbox.pending(run.id)]
    return list({decision.id: decision for decision in found if not decision.closed}.values())


def can_go_on(context: Context, run: Run) -> bool:
    """Return whether resuming the run, once it has stopped, would do more than ask the same again."""
    if run.finished or open_decisions(context, run):
        return False
    return run.state != Verdict.ESCALATED or method_of(run).waits(context, run)


def resume(context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
    """Go on with a run. A finished run repeats its result."""
    require_intact(context, run.id)
    return run.result if run.result and run.finished else method_of(run).resume(context, run, watch, flags)


def report(context: Context, run: Run) -> Report[Any]:
    return method_of(run).report(context, run)


def diff(context: Context, run: Run, revision: int | None) -> str:
    before, after = method_of(run).change(run, context.store.runs.journal(run.id), revision)
    require_trees(context, run, before, after)
    return context.trees.diff(before, after, binary=True)


def require_trees(context: Context, run: Run, *trees: str) -> None:
    if not all(map(context.trees.has, trees)):
        raise UsageError("trees-removed", f"`jumar gc` has removed the trees of run {run.id}.")


def pending_decisions(context: Context) -> list[Decision]:
    """Return the decisions that wait, oldest first, after withdrawing those whose subject has changed."""
    store = context.existing_store
    askers = {decision.run for decision in store.inbox.pending()}
    for name in {store.runs.find(run).started.method for run in askers}:
        method_named(name).lapse_stale(context)
    return store.inbox.pending()


def decide(
    context: Context, prefix: str, choice: str, *, by: str, text: str, expected: Any, tempting: Any = None
) -> Decision:
    """Record a decision, provided that its subject is unchanged and the method can act on the answer."""
    inbox = context.existing_store.inbox
    decision = inbox.find(prefix)
    method = method_of(context.store.runs.find(decision.run))
    method.lapse_stale(context)
    if not inbox.find(decision.id).closed and choice in decision.choices:
        method.check_answer(decision, choice, text, expected)
        if tempting is not None:
            method.check_tempting(decision, choice, expected, tempting)
    return inbox.decide(decision.id, choice, by=by, text=text, expected=expected, tempting=tempting)


def collect_garbage(context: Context, keep_days: float) -> int:
    """Remove old slots and the trees of old, disposable runs. Return the number of bytes freed."""
    from jumar.workspace.garbage import collect

    runs, cutoff = context.existing_store.runs, datetime.now(UTC) - timedelta(days=keep_days)
    old = (run for run in runs.newest(-1) if run.finished and run.started_at < cutoff)
    released = [run.id for run in old if method_of(run).is_disposable(run, runs.journal(run.id))]
    released += [part.id for run in released for part in runs.parts(run)]
    return collect(context.trees, released, keep_days)


def _methods(context: Context, prefer: Callable[[Method[Any]], bool]) -> list[str]:
    return [name for name in context.existing_store.runs.methods() if prefer(method_named(name))]


def _recent(context: Context, prefer: Callable[[Method[Any]], bool]) -> list[Run]:
    """Return this worktree's newest runs of each preferred method, newest first."""
    names = _methods(context, prefer)
    found = [run for name in names for run in islice(_runs_here(context, name), _SEARCHED)]
    return sorted(found, key=lambda run: run.started_at, reverse=True)


def _runs_here(context: Context, method: str | None = None) -> Iterator[Run]:
    """Yield this worktree's runs, newest first. The ledger is read only as far as they are asked for."""
    pages = (context.store.runs.newest(_SEARCHED, offset, method) for offset in count(0, _SEARCHED))
    return (run for page in takewhile(bool, pages) for run in page if is_here(context, run))
