"""What can be done with a run of any method: find it, resume it, show its change, decide, collect it."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.runs.method import Method
from jumar.runs.registry import method_named, method_of
from jumar.runs.report import Report
from jumar.runs.settings import Flags
from jumar.store import Decision, Result, Run, Watcher
from jumar.verdict import Verdict

_SEARCHED = 20  # how many of each method's newest runs a default is chosen from


def find(context: Context, prefix: str | None, prefer: Callable[[Method[Any]], bool] | None = None) -> Run:
    """Return the run whose id begins with `prefix`.

    The default is the latest run, of this worktree and of a preferred method where there is one.
    """
    runs = context.existing_store.runs
    if prefix is None and (recent := _recent(context, prefer) if prefer else runs.newest(_SEARCHED)):
        return next((run for run in recent if is_here(context, run)), recent[0])
    return runs.find(prefix)


def find_to_resume(
    context: Context, prefix: str | None, prefer: Callable[[Method[Any]], bool] = lambda method: True
) -> Run:
    """Return the run as `find` does, but by default this worktree's latest that waits, if one does.

    A run that can go on now comes before one whose decision is still open. One that abstained or was
    interrupted no longer waits once its method has been run again.
    """
    here = [run for run in _recent(context, prefer) if is_here(context, run)] if prefix is None else []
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


def find_with_patch(context: Context, prefix: str | None) -> Run:
    return find(context, prefix, lambda method: method.has_patch)


def is_here(context: Context, run: Run) -> bool:
    """Return whether the run is this worktree's, or that of one that is gone, as after a move."""
    checkout = Path(run.started.revealed_plan().get("checkout") or context.root)
    return checkout == context.root or not checkout.exists()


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


def decide(context: Context, prefix: str, choice: str, *, by: str, text: str, expected: Any) -> Decision:
    """Record a decision, provided that its subject is unchanged and the method can act on the answer."""
    inbox = context.existing_store.inbox
    decision = inbox.find(prefix)
    method = method_of(context.store.runs.find(decision.run))
    method.lapse_stale(context)
    if not inbox.find(decision.id).closed and choice in decision.choices:
        method.check_answer(decision, choice, text, expected)
    return inbox.decide(decision.id, choice, by=by, text=text, expected=expected)


def collect_garbage(context: Context, keep_days: float) -> int:
    """Remove old slots and the trees of old, disposable runs. Return the number of bytes freed."""
    from jumar.workspace.garbage import collect

    runs, cutoff = context.existing_store.runs, datetime.now(UTC) - timedelta(days=keep_days)
    old = (run for run in runs.newest(-1) if run.finished and run.started_at < cutoff)
    released = [run.id for run in old if method_of(run).is_disposable(run, runs.journal(run.id))]
    return collect(context.trees, released, keep_days)


def _recent(context: Context, prefer: Callable[[Method[Any]], bool]) -> list[Run]:
    """Return the newest runs of each preferred method, newest first."""
    runs = context.existing_store.runs
    names = [name for name in runs.methods() if prefer(method_named(name))]
    found = [run for name in names for run in runs.newest(_SEARCHED, method=name)]
    return sorted(found, key=lambda run: run.started_at, reverse=True)
