"""Finds the run that a command means, where the user names an attempt or the run has several."""

from jumar.errors import Escalation, UsageError
from jumar.repair.accepting import finish_if_decided
from jumar.repair.attempts.attempt import attempts_of, number_of
from jumar.repair.attempts.events import RuledOut
from jumar.repair.attempts.method import ATTEMPTS
from jumar.runs import commands
from jumar.runs.context import Context
from jumar.runs.registry import method_of
from jumar.store import Run, Watcher
from jumar.verdict import Verdict


def attempt_of(context: Context, run: Run, number: int) -> Run:
    """Return the attempt's own run. For the chosen one, return `run`, which has any test added since."""
    own, source = _own_run(context, run, number), source_of(context, run)
    is_chosen = run.state == Verdict.ADMITTED and (source is run or number_of(source) == number)
    return run if is_chosen else own


def source_of(context: Context, run: Run) -> Run:
    """Return the attempt whose tree a run has ended on, else its first. For any other run, return that."""
    if method_of(run) is not ATTEMPTS:
        return run
    if taken := run.result and run.result.details.get("taken_from"):
        return context.store.runs.find(taken)
    return next(iter(attempts_of(context, run.id).values()), run)


def to_show(context: Context, run: Run, number: int | None, revision: int | None) -> Run:
    """Return the run whose change `diff` shows. Only an attempt's own run has revisions."""
    if revision is None:
        return run if number is None else attempt_of(context, run, number)
    return source_of(context, run) if number is None else _own_run(context, run, number)


def to_apply(context: Context, run: Run, number: int) -> Run:
    """Return the run to apply for that attempt. Raise if it fails a test of another attempt's challenger."""
    if out := context.store.runs.journal(run.id).last(RuledOut, subject=str(number)):
        way_on = f"`jumar accept {run.id} --attempt {number}` applies it all the same."
        raise Escalation("not-admitted", f"{out.message} Nothing was applied. {way_on}")
    return attempt_of(context, run, number)


def to_accept(context: Context, run: Run, number: int, by: str, watch: Watcher) -> Run:
    """Return the run to accept for that attempt. To accept one answers an open disagreement in its favour."""
    attempt = attempt_of(context, run, number)
    for decision in context.store.inbox.of_run(run.id):
        if decision.raised.kind == "disagreement" and str(number) in decision.choices and not run.finished:
            if not decision.closed:
                commands.decide(context, decision.id, str(number), by=by, text="", expected=None)
            if decision.choice in (None, str(number)):
                return run
    asked = attempt.result and attempt.result.details.get("decision")
    withdrawn = context.store.inbox.find(asked) if asked and attempt.state == Verdict.ESCALATED else None
    if withdrawn and withdrawn.closed and not withdrawn.answer and "approve" in withdrawn.choices:
        commands.resume(context, attempt, watch, {})  # which asks again
    return attempt


def to_revise(context: Context, run: Run, watch: Watcher) -> Run:
    """Return the run that takes a request: the whole while it has a disagreement, else an attempt."""
    if method_of(run) is not ATTEMPTS or run.running or context.store.inbox.pending(run.id):
        return run
    run = finish_if_decided(context, run, watch)
    return run if context.store.inbox.pending(run.id) else source_of(context, run)


def _own_run(context: Context, run: Run, number: int) -> Run:
    attempts = attempts_of(context, run.id) if method_of(run) is ATTEMPTS else {1: run}
    if number not in attempts:
        known = ", ".join(map(str, attempts)) or "none yet"
        raise UsageError("bad-usage", f"Run {run.id} has no attempt {number}. Its attempts: {known}.")
    return attempts[number]
