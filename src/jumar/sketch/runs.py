"""`advance` as a run: finding the open one, giving it its cases, and ending it with a receipt."""

import functools
import json
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from jumar.admission.receipts import conclude
from jumar.agents.calls import AgentCalled, total_usage
from jumar.agents.protocol import Agent
from jumar.config import AgentSettings
from jumar.errors import Halt, UsageError
from jumar.folders import write_atomically
from jumar.sketch.cases.case import Case
from jumar.sketch.cases.files import CaseFile
from jumar.sketch.cases.queue import Agenda
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.approvals import Approvals, Person, lapse_stale
from jumar.sketch.events import METHOD, Consulted, Covered, Roles, Session, Settled
from jumar.sketch.history import History
from jumar.sketch.loop import SketchLoop
from jumar.sketch.provenance.changes import written_by
from jumar.sketch.roles.advisers import Adviser
from jumar.sketch.roles.developer import Developer
from jumar.sketch.spec.definition import Sketch
from jumar.store.locks import Busy, locked
from jumar.store.runs import Journal, Result, Run, RunStarted, Watcher, unwatched
from jumar.text import count, redact
from jumar.verdict import Reason, Verdict


def advance(
    context: SketchContext,
    name: str,
    cases: Path | Iterable[Case] | None = None,
    roles: Roles | None = None,
    *,
    person: Person | None = None,
    agent: Agent | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Go on with the sketch's open run, or start one, until all is green or a person is needed.

    `cases` replace the open run's. `agent` is the Developer, in place of the one that `roles` names.
    """
    sketch = context.read(name)
    given = _copy_of(context, sketch, cases)
    with _alone(context, name):
        lapse_stale(context)
        if run := open_run(context, name):
            context.store.ledger.verify(since_run=run.id)
        last, left = _where_it_stopped(context, name)
        if given is None and not run and left:
            given = left.read_text(encoding="utf-8")
        begin = context.store.runs.resume(run.id, watch) if run else start_run(context, name, "", watch)
        with begin as journal:
            source = cases.resolve() if isinstance(cases, Path) else last.cases
            session = journal.record(Session.of((roles or Roles()).over(last.roles), source))
            if given is not None:
                write_atomically(journal.folder / "cases.jsonl", given)
            return _run_session(Approvals(context, journal, person), name, session, agent)


def resume(context: SketchContext, run: Run, developer: AgentSettings | None, watch: Watcher) -> Result:
    """For `jumar resume`. A run that has raised cases goes on as `advance`, which takes them up."""
    if run.started.method != METHOD and not (run.result and run.result.details.get("decision")):
        raise UsageError(
            "cannot-resume", f"Run {run.id} changed nothing. Give `jumar {run.started.goal}` again."
        )
    if (there := run.started.plan["checkout"]) != str(context.checkout.root):
        raise UsageError("cannot-resume", f"Run {run.id} belongs to the checkout {there}. Resume it there.")
    return advance(context, run.started.plan["sketch"], roles=Roles(developer=developer), watch=watch)


def open_run(context: SketchContext, name: str) -> Run | None:
    latest = next(map(context.store.runs.find, _advances(context, name)), None)
    return None if latest is None or (latest.result and latest.result.final) else latest


def _where_it_stopped(context: SketchContext, name: str) -> tuple[Session, Path | None]:
    """The last session and its copy of the cases. Only a run that ended green hands nothing on."""
    for run in map(context.store.runs.find, _advances(context, name)[:1]):
        sessions = context.store.ledger.entries(Session, run=run.id)
        if sessions and not (run.result and run.result.verdict is Verdict.ADMITTED):
            copy = context.store.runs.folder / run.id / "cases.jsonl"
            return sessions[-1].event, copy if copy.exists() else None
    return Session.of(Roles(), None), None


def known_cases(context: SketchContext, name: str) -> Iterable[Case]:
    """Those that `advance` was last given in this clone."""
    copies = (context.store.runs.folder / run / "cases.jsonl" for run in _advances(context, name))
    return next((CaseFile(copy) for copy in copies if copy.exists()), ())


def _advances(context: SketchContext, name: str) -> list[str]:
    starts = context.store.ledger.entries(RunStarted, subject=METHOD, newest_first=True)
    return [start.run for start in starts if start.event.revealed_plan() == _plan(context, name)]


def start_run(
    context: SketchContext, name: str, verb: str, watch: Watcher
) -> AbstractContextManager[Journal]:
    """A run of `jumar sketch VERB`; with no verb, of `advance`."""
    method, goal = f"{METHOD}-{verb}" if verb else METHOD, f"sketch {verb or 'advance'} {name}"
    return context.store.runs.start(RunStarted(method=method, goal=goal, plan=_plan(context, name)), watch)


def end_run(
    context: SketchContext,
    journal: Journal,
    verdict: Verdict,
    reason: Reason,
    details: dict[str, Any],
    tree: str | None = None,
) -> Result:
    """With `tree` there is a receipt, which holds every decision. Only `advance` vouches for a tree."""
    ledger, inbox = context.store.ledger, context.store.inbox
    calls, (start,) = journal.read(AgentCalled), ledger.entries(RunStarted, run=journal.run)
    result = Result(
        run=journal.run,
        verdict=verdict,
        reason=Reason(reason.code, redact(reason.message)),
        tree=tree and context.checkout.trees.keep(journal.run, tree),
        usage=sum((consulted.usage for consulted in journal.read(Consulted)), total_usage(calls)),
        seconds=round(sum(call.seconds for call in calls), 3),
        details={"sketch": start.event.plan["sketch"], "revisions": len(calls), **details},
    )
    answers = [decision.answer.model_dump() for decision in inbox.of_run(journal.run) if decision.answer]
    claims: dict[str, Any] = {
        "goal": start.event.goal,
        "sandbox": context.sandbox.name,
        "decisions": answers,
    }
    claims["not_checked"] = ["Everything but this sketch's cases."]
    return conclude(journal, result, result.details | claims)


def _run_session(approvals: Approvals, name: str, session: Session, agent: Agent | None) -> Result:
    context, journal = approvals.context, approvals.journal
    roles = context.roles(session.roles)
    reviewer, oracle = (
        Adviser(m, journal) if m else None for m in map(context.model, (roles.reviewer, roles.oracle))
    )
    copy = journal.folder / "cases.jsonl"
    with context.workspaces() as workspaces:
        developer = Developer(functools.cache(lambda: agent or context.developer(roles)), workspaces, journal)
        history = History(context, name)
        agenda = Agenda(history, journal, CaseFile(copy) if copy.exists() else [])
        try:
            tree = SketchLoop(
                history, developer, context.runner(roles), approvals, reviewer, oracle, agenda
            ).run()
        except Halt as halt:
            tree = context.checkout.snapshot()
            return end_run(context, journal, halt.verdict, halt.reason, _progress(approvals, name), tree)
    guards = len(context.read(name, tree).archive.regression)
    known = (
        f"{count(agenda.passing, 'case')}, {guards} in the regression set" if agenda.passing else "none yet"
    )
    reason = Reason("green", f"Every known case of {name} passes ({known}).")
    details = _progress(approvals, name) | {"set_aside": sorted(agenda.set_aside)}
    return end_run(context, journal, Verdict.ADMITTED, reason, details, tree)


def _progress(approvals: Approvals, name: str) -> dict[str, Any]:
    journal, inbox = approvals.journal, approvals.context.store.inbox
    waiting = inbox.pending(journal.run) or [
        d for d in inbox.pending() if d.raised.details.get("sketch") == name
    ]
    written = written_by(journal)
    settled = journal.read(Settled)
    return {
        "decision": waiting[0].id if waiting else None,
        "generations": [each.number for each in written],
        "files": sorted({path for each in written for path in each.changed}),
        "covered": sum(len(covered.cases) for covered in journal.read(Covered)),
        "counterexamples": [each.case.id for each in settled if each.choice == "counterexample"],
        "defects": [each.case.id for each in settled if each.choice == "defect"],
        "dismissed": [each.case.id for each in settled if each.choice == "dismiss"],
    }


def _copy_of(context: SketchContext, sketch: Sketch, cases: Path | Iterable[Case] | None) -> str | None:
    """Made before the run begins, so that bad cases leave nothing behind."""
    if isinstance(cases, Path):
        context.require_unseen(sketch, cases)
        cases = CaseFile.of(sketch, cases)
    if cases is None:
        return None
    return "".join(json.dumps(case.model_dump(exclude_defaults=True)) + "\n" for case in cases)


def _plan(context: SketchContext, name: str) -> dict[str, Any]:
    return {"sketch": name, "checkout": str(context.checkout.root)}


@contextmanager
def _alone(context: SketchContext, name: str) -> Iterator[None]:
    try:
        with locked(context.checkout.private_folder / f"sketch-{name}.lock", wait=False):
            yield
    except Busy:
        raise UsageError("run-busy", f"Another process is advancing the sketch {name}.") from None
