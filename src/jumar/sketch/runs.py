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
from jumar.sketch.advisers import Adviser
from jumar.sketch.agenda import Agenda
from jumar.sketch.casefiles import CaseFile
from jumar.sketch.cases import Case
from jumar.sketch.changes import written_by
from jumar.sketch.decisions import Desk, Person, lapse_stale
from jumar.sketch.definition import Sketch
from jumar.sketch.developer import Developer
from jumar.sketch.events import METHOD, Consulted, Covered, Roles, Settled, Sitting
from jumar.sketch.history import History
from jumar.sketch.loop import Loop
from jumar.sketch.workshop import Workshop
from jumar.store.locks import Busy, locked
from jumar.store.runs import Journal, Result, Run, RunStarted, Watcher, unwatched
from jumar.text import count, redact
from jumar.verdict import Reason, Verdict


def advance(
    workshop: Workshop,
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
    sketch = workshop.read(name)
    given = _copy_of(workshop, sketch, cases)
    with _alone(workshop, name):
        lapse_stale(workshop)
        if run := open_run(workshop, name):
            workshop.store.ledger.verify(since_run=run.id)
        last, left = _where_it_stopped(workshop, name)
        if given is None and not run and left:
            given = left.read_text(encoding="utf-8")
        begin = workshop.store.runs.resume(run.id, watch) if run else start_run(workshop, name, "", watch)
        with begin as journal:
            source = cases.resolve() if isinstance(cases, Path) else last.cases
            sitting = journal.record(Sitting.of((roles or Roles()).over(last.roles), source))
            if given is not None:
                write_atomically(journal.folder / "cases.jsonl", given)
            return _sit(Desk(workshop, journal, person), name, sitting, agent)


def resume(workshop: Workshop, run: Run, developer: AgentSettings | None, watch: Watcher) -> Result:
    """For `jumar resume`. A run that has raised cases goes on as `advance`, which takes them up."""
    if run.started.method != METHOD and not (run.result and run.result.details.get("decision")):
        raise UsageError(
            "cannot-resume", f"Run {run.id} changed nothing. Give `jumar {run.started.goal}` again."
        )
    if (there := run.started.plan["checkout"]) != str(workshop.checkout.root):
        raise UsageError("cannot-resume", f"Run {run.id} belongs to the checkout {there}. Resume it there.")
    return advance(workshop, run.started.plan["sketch"], roles=Roles(developer=developer), watch=watch)


def open_run(workshop: Workshop, name: str) -> Run | None:
    latest = next(map(workshop.store.runs.find, _advances(workshop, name)), None)
    return None if latest is None or (latest.result and latest.result.final) else latest


def _where_it_stopped(workshop: Workshop, name: str) -> tuple[Sitting, Path | None]:
    """The last sitting and its copy of the cases. Only a run that ended green hands nothing on."""
    for run in map(workshop.store.runs.find, _advances(workshop, name)[:1]):
        sittings = workshop.store.ledger.entries(Sitting, run=run.id)
        if sittings and not (run.result and run.result.verdict is Verdict.ADMITTED):
            copy = workshop.store.runs.folder / run.id / "cases.jsonl"
            return sittings[-1].event, copy if copy.exists() else None
    return Sitting.of(Roles(), None), None


def known_cases(workshop: Workshop, name: str) -> Iterable[Case]:
    """Those that `advance` was last given in this clone."""
    copies = (workshop.store.runs.folder / run / "cases.jsonl" for run in _advances(workshop, name))
    return next((CaseFile(copy) for copy in copies if copy.exists()), ())


def _advances(workshop: Workshop, name: str) -> list[str]:
    starts = workshop.store.ledger.entries(RunStarted, subject=METHOD, newest_first=True)
    return [start.run for start in starts if start.event.revealed_plan() == _plan(workshop, name)]


def start_run(workshop: Workshop, name: str, verb: str, watch: Watcher) -> AbstractContextManager[Journal]:
    """A run of `jumar sketch VERB`; with no verb, of `advance`."""
    method, goal = f"{METHOD}-{verb}" if verb else METHOD, f"sketch {verb or 'advance'} {name}"
    return workshop.store.runs.start(RunStarted(method=method, goal=goal, plan=_plan(workshop, name)), watch)


def end_run(
    workshop: Workshop,
    journal: Journal,
    verdict: Verdict,
    reason: Reason,
    details: dict[str, Any],
    tree: str | None = None,
) -> Result:
    """With `tree` there is a receipt, which holds every decision. Only `advance` vouches for a tree."""
    ledger, inbox = workshop.store.ledger, workshop.store.inbox
    calls, (start,) = journal.read(AgentCalled), ledger.entries(RunStarted, run=journal.run)
    result = Result(
        run=journal.run,
        verdict=verdict,
        reason=Reason(reason.code, redact(reason.message)),
        tree=tree and workshop.checkout.trees.keep(journal.run, tree),
        usage=sum((consulted.usage for consulted in journal.read(Consulted)), total_usage(calls)),
        seconds=round(sum(call.seconds for call in calls), 3),
        details={"sketch": start.event.plan["sketch"], "revisions": len(calls), **details},
    )
    answers = [decision.answer.model_dump() for decision in inbox.of_run(journal.run) if decision.answer]
    claims: dict[str, Any] = {
        "goal": start.event.goal,
        "sandbox": workshop.sandbox.name,
        "decisions": answers,
    }
    claims["not_checked"] = ["Everything but this sketch's cases."]
    return conclude(journal, result, result.details | claims)


def _sit(desk: Desk, name: str, sitting: Sitting, agent: Agent | None) -> Result:
    workshop, journal = desk.workshop, desk.journal
    roles = workshop.roles(sitting.roles)
    reviewer, oracle = (
        Adviser(m, journal) if m else None for m in map(workshop.model, (roles.reviewer, roles.oracle))
    )
    copy = journal.folder / "cases.jsonl"
    with workshop.workspaces() as workspaces:
        developer = Developer(
            functools.cache(lambda: agent or workshop.developer(roles)), workspaces, journal
        )
        history = History(workshop, name)
        agenda = Agenda(history, journal, CaseFile(copy) if copy.exists() else [])
        try:
            tree = Loop(history, developer, workshop.runner(roles), desk, reviewer, oracle, agenda).run()
        except Halt as halt:
            tree = workshop.checkout.snapshot()
            return end_run(workshop, journal, halt.verdict, halt.reason, _progress(desk, name), tree)
    guards = len(workshop.read(name, tree).archive.regression)
    known = (
        f"{count(agenda.passing, 'case')}, {guards} in the regression set" if agenda.passing else "none yet"
    )
    reason = Reason("green", f"Every known case of {name} passes ({known}).")
    details = _progress(desk, name) | {"set_aside": sorted(agenda.set_aside)}
    return end_run(workshop, journal, Verdict.ADMITTED, reason, details, tree)


def _progress(desk: Desk, name: str) -> dict[str, Any]:
    journal, inbox = desk.journal, desk.workshop.store.inbox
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


def _copy_of(workshop: Workshop, sketch: Sketch, cases: Path | Iterable[Case] | None) -> str | None:
    """Made before the run begins, so that bad cases leave nothing behind."""
    if isinstance(cases, Path):
        workshop.require_unseen(sketch, cases)
        cases = CaseFile.of(sketch, cases)
    if cases is None:
        return None
    return "".join(json.dumps(case.model_dump(exclude_defaults=True)) + "\n" for case in cases)


def _plan(workshop: Workshop, name: str) -> dict[str, Any]:
    return {"sketch": name, "checkout": str(workshop.checkout.root)}


@contextmanager
def _alone(workshop: Workshop, name: str) -> Iterator[None]:
    try:
        with locked(workshop.checkout.private_folder / f"sketch-{name}.lock", wait=False):
            yield
    except Busy:
        raise UsageError("run-busy", f"Another process is advancing the sketch {name}.") from None
