"""`accept` and `apply`: from a run that waits, or is admitted, to its change in the user's hands."""

from dataclasses import dataclass
from typing import Any

from jumar.errors import Escalation, Halt, Rejection, UsageError
from jumar.repair import certification, committing
from jumar.repair.applied import Applied, Declined
from jumar.repair.delivery import Delivery, receipt_of, require_change, to_folder
from jumar.repair.method import VERIFY
from jumar.repair.pull_request import propose
from jumar.repair.report import NO_FINDINGS
from jumar.runs import commands
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.runs.registry import method_of
from jumar.store import Decision, Result, Run, Watcher
from jumar.verdict import Reason, Verdict
from jumar.workspace.commit import branch_tip
from jumar.workspace.remote import Remote

_SHOWN = ("paths", "deleted", "copies", "certified", "commit", "branch", "pull_request")


@dataclass(frozen=True)
class Destination:
    """Where a change goes. The default is the work tree, uncommitted."""

    commit: bool = False
    branch: str | None = None
    remote: Remote | None = None  # for a pull request

    @classmethod
    def of(cls, context: Context, *, commit: bool, branch: str | None, pr: bool) -> "Destination":
        """Return the destination that the flags name. Raise for one that cannot be reached."""
        if commit and (pr or branch is not None):
            raise UsageError("bad-usage", "--commit commits here, so give it without --branch and --pr.")
        if branch is not None:
            branch_tip(context.repository, branch)
        return cls(commit, branch, Remote.for_pull_requests(context.repository) if pr else None)

    @property
    def commits(self) -> bool:
        return self != Destination()


@dataclass(frozen=True)
class Accepted:
    """What `accept` came to. If the change could not be delivered, `result` has that verdict and reason."""

    result: Result
    applied: Applied | None = None

    @property
    def outcome(self) -> dict[str, Any]:
        """The keys that join the result's JSON: whether the change was applied, and where."""
        where = {key: getattr(self.applied, key, None) for key in _SHOWN}
        return {"applied": self.applied is not None, **where}


def accept(
    context: Context, prefix: str | None, to: Destination, by: str, watch: Watcher, tree: str | None = None
) -> Accepted:
    """Approve the decisions that the run has raised, finish it, and deliver its change if it is admitted.

    With `tree`, no other is delivered, though the run may come to one as it finishes.
    """
    own = commands.find_to_go_on(context, prefix, lambda run: _is_acceptable(context, run))
    if own and not (to.commits and prefix is None and method_of(_find_to_apply(context, None)).applies):
        if to.commits:
            problem = f"Run {own.id} ({own.started.goal}) writes to the work tree as it goes"
            raise UsageError("nothing-to-apply", f"{problem}. Accept it with no flag, and commit with git.")
        return Accepted(method_of(own).accept(context, own, by, watch))
    run = _find_to_accept(context, prefix, to)
    if to.commits or method_of(run) is not VERIFY:
        require_change(run)
    require_intact(context, run.id)
    waiting = _waiting(context, run) + (_waiting_on_commit(context, run) if to.commits else [])
    if run.result and any("approve" not in decision.choices for decision in waiting):
        return Accepted(run.result)
    for decision in waiting:
        if "approve" in decision.choices:
            commands.decide(context, decision.id, "approve", by=by, text="", expected=None)
    result = commands.resume(context, run, watch, {})
    result = result.model_copy(update={"details": {**NO_FINDINGS, **result.details}})
    if result.verdict is not Verdict.ADMITTED or not method_of(run).applies:
        return Accepted(result)
    try:
        applied = _deliver(context, run.id, to, watch, tree)
    except Halt as halt:
        reason = Reason(halt.reason.code, f"The change is admitted, but could not be delivered. {halt}")
        return Accepted(result.model_copy(update={"verdict": halt.verdict, "reason": reason}))
    if applied.verified_by:
        path, _ = receipt_of(context, context.store.runs.find(applied.verified_by))
        result = result.model_copy(update={"tree": applied.tree, "receipt": path})
    return Accepted(result, applied)


def apply(
    context: Context,
    prefix: str | None,
    to: Destination,
    partial: bool,
    watch: Watcher,
    tree: str | None = None,
) -> Applied:
    """Deliver a run's admitted change. A run that only waited for an approval is finished first."""
    run = commands.find_with_change(context, prefix, lambda method: method.applies)
    if folder := commands.changed_folder(context, run):
        if to.commits:
            problem = f"No check has judged the change of run {run.id} ({run.started.method})"
            raise UsageError("bad-usage", f"{problem}. Apply it with no flag, and commit with git.")
        _require_tree(run.id, method_of(run).change(run, context.store.runs.journal(run.id), None)[1], tree)
        return to_folder(context, run, folder, partial=partial)
    run = _find_to_apply(context, prefix)
    require_change(run)
    finish_if_decided(context, run, watch)
    return _deliver(context, run.id, to, watch, tree, partial=partial)


def finish_if_decided(context: Context, run: Run, watch: Watcher) -> Run:
    """Return the run, after resuming it if a person has approved, rejected or chosen where it stopped."""
    last = _last_asked(context, run) if run.state == Verdict.ESCALATED else None
    if last and last.choice and (last.choice in ("approve", "reject") or last.choice.isdigit()):
        commands.resume(context, run, watch, {})
    return context.store.runs.find(run.id)


def reject(context: Context, run: Run, by: str, watch: Watcher) -> Result:
    """Reject what the run waits for, and end it. An admitted run keeps its verdict, and is declined."""
    if run.result and run.state == Verdict.ADMITTED:
        context.store.runs.journal(run.id).record(Declined(by=by))
        reason = Reason("refused", f"{by} rejected the change, so nothing was applied.")
        return run.result.model_copy(update={"verdict": Verdict.REJECTED, "reason": reason})
    for decision in _waiting(context, run):
        commands.decide(context, decision.id, "reject", by=by, text="", expected=None)
    return commands.resume(context, run, watch, {})


def _deliver(
    context: Context, run: str, to: Destination, watch: Watcher, tree: str | None, partial: bool = False
) -> Applied:
    with context.repository.trees.in_use():
        delivery = Delivery.of(context, context.store.runs.find(run), partial=partial)
        _require_tree(run, delivery.tree, tree)
        if to.remote:
            return propose(delivery, to.remote, to.branch, watch)
        if to.branch is not None:
            return committing.to_branch(delivery, to.branch, watch)
        return committing.to_head(delivery, watch) if to.commit else delivery.to_work_tree()


def _require_tree(run: str, reached: str, seen: str | None) -> None:
    if seen not in (None, reached):
        problem = f"Run {run} has come to another change than the one you saw, so nothing was applied."
        raise Escalation("change-differs", f"{problem} Review it, and apply it then.")


def _find_to_apply(context: Context, prefix: str | None) -> Run:
    run = commands.find(context, prefix, lambda method: method.applies)
    if prefix is None and (declined := context.store.runs.journal(run.id).last(Declined)):
        problem = f"{declined.by} rejected the change of run {run.id}. To apply it anyway, name the run."
        raise Rejection("refused", problem)
    return run


def _is_acceptable(context: Context, run: Run) -> bool:
    method = method_of(run)
    return method.applies or (method is VERIFY and bool(_waiting(context, run)))


def _find_to_accept(context: Context, prefix: str | None, to: Destination) -> Run:
    """Return the run as `apply` finds it, unless the user's own `verify` is later and waits."""
    if prefix is None and not to.commits:
        latest = commands.find(context, None, lambda method: method.applies or method is VERIFY)
        is_own = method_of(latest) is VERIFY and not latest.started.goal.startswith(certification.GOAL)
        if is_own and _waiting(context, latest):
            return latest
    return _find_to_apply(context, prefix)


def _last_asked(context: Context, run: Run) -> Decision | None:
    asked = run.result and run.result.details.get("decision")
    return context.store.inbox.find(asked) if asked else None


def _waiting(context: Context, run: Run) -> list[Decision]:
    """Return the open decisions of a run that is stopped. A `verify` may wait for an earlier one's."""
    if run.finished or run.running:
        return []
    if asked := _last_asked(context, run):
        return [] if asked.closed else [asked]
    return context.store.inbox.pending(run.id)


def _waiting_on_commit(context: Context, run: Run) -> list[Decision]:
    """Return the open decisions that the certification of the run's commit raised."""
    store, goal = context.store, certification.GOAL + run.id
    return [each for each in store.inbox.pending() if store.runs.find(each.run).started.goal == goal]
