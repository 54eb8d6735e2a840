"""`advance`: finds the sketch's open run or starts one, gives it its cases, and runs the loop."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, CaseFile, Sketch, SketchContext, turns
from jumar.sketch.decisions.approvals import Person, lapse_stale
from jumar.sketch.events import (
    ADOPT,
    Covered,
    ProjectChecked,
    Roles,
    Session,
    Settled,
    not_checked,
    written_by,
)
from jumar.sketch.loop import SketchLoop
from jumar.sketch.method import Part, SketchCommand, SketchRun
from jumar.sketch.report import AdvanceDetails
from jumar.store import Result, Run, Watcher, unwatched
from jumar.text import count
from jumar.verdict import Reason, Verdict


def advance(
    workshop: SketchContext,
    name: str,
    cases: Path | Iterable[Case] | None = None,
    roles: Roles | None = None,
    *,
    person: Person | None = None,
    agent: Agent | None = None,
    caps: Caps | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Go on with the sketch's open run, or start one, until all is green or a person is needed.

    `cases` replace those that it was last given. `agent` is the Developer, in place of the one that `roles`
    names. A run that follows a rejected one inherits its roles, and one that follows a green one its agent.
    """
    sketch, file, lines = workshop.read(name), None, None
    if adopting := workshop.history(name).waiting(ADOPT):  # its draft comes first
        given = {"roles": roles, "person": person, "agent": agent, "caps": caps, "watch": watch}
        if not (adopted := turns.resume(workshop, adopting, "adopt", **given)).final:
            return adopted
    if isinstance(cases, Path):
        workshop.require_unseen(sketch, cases)
        file, cases = cases, CaseFile.of(sketch, cases)
    if cases is not None:  # read them before the run begins, so that bad ones leave nothing behind
        lines = "".join(json.dumps(case.model_dump(exclude_defaults=True)) + "\n" for case in cases)

    def work(run: SketchRun) -> Ending:
        copy = _cases_of(workshop, run.journal.run)
        if lines is not None:
            write_atomically(copy, lines)
        loop = SketchLoop(run, CaseFile(copy) if copy.exists() else [])
        tree, queue = loop.until_green(), loop.queue
        reason = Reason("green", _all_green(workshop.read(name, tree)))
        return _ending(run, Verdict.ADMITTED, reason, tree, set_aside=sorted(queue.set_aside))

    needs: list[Part] = ["reviewer", "oracle", "runner", "workspaces"]
    command = SketchCommand("advance", workshop, work, needs, agent, file, person, halted=_ending)
    history = workshop.history(name)
    with history.locked():
        lapse_stale(workshop)
        history.require_intact()
        latest = next(history.advances(), None)
        if lines is None and (known := _latest_cases(workshop, name)):
            lines = known.read_text(encoding="utf-8")
        elif lines is None and latest:
            _require_none_lost(workshop, latest)
        after = None if latest and latest.state == Verdict.ADMITTED else latest
        return command.start(name, roles, caps, watch, after)


def known_cases(context: SketchContext, name: str) -> Iterable[Case]:
    """Return the cases that `advance` was last given in this clone."""
    return CaseFile(copy) if (copy := _latest_cases(context, name)) else ()


def _latest_cases(context: SketchContext, name: str) -> Path | None:
    copies = (_cases_of(context, run.id) for run in context.history(name).advances())
    return next(filter(Path.exists, copies), None)


def _require_none_lost(context: SketchContext, run: Run) -> None:
    """Raise `UsageError` if a run that is not green was given a file of cases, since its copy is gone."""
    files = [each.cases for each in context.store.runs.journal(run.id).read(Session) if each.cases]
    if files and run.state != Verdict.ADMITTED:
        problem = f"The copy of {files[-1].name} that run {run.id} kept is gone."
        raise UsageError("no-cases", f"{problem} Give the cases again with --cases.")


def _all_green(sketch: Sketch) -> str:
    if not (cases := len(sketch.enforced)):
        return (
            f"The code of {sketch.name} loads, but no case is known, so none was run. Give some with --cases."
        )
    known = f"{count(cases, 'case')}, {count(len(sketch.archive.active), 'counterexample')} among them"
    return f"Every known case of {sketch.name} passes ({known})."


def _ending(run: SketchRun, verdict: Verdict, reason: Reason, tree: str = "", **more: list[str]) -> Ending:
    """Return an ending with a receipt for `tree`, by default the work tree, that lists every decision."""
    journal, inbox = run.journal, run.context.store.inbox
    pending = [each.id for each in run.history.pending()]
    written, settled = written_by(journal), journal.read(Settled)
    run.details = AdvanceDetails(
        decision=run.approvals.awaited if run.approvals.awaited in pending else next(iter(pending), None),
        generations=[each.number for each in written],
        files=sorted({path for each in written for path in each.changed}),
        covered=sum(len(covered.cases) for covered in journal.read(Covered)),
        counterexamples=[each.case.id for each in settled if each.choice == "counterexample"],
        defects=[each.case.id for each in settled if each.choice == "defect"],
        dismissed=[each.case.id for each in settled if each.choice == "dismiss"],
        not_checked=not_checked(journal),
    ).model_copy(update=more)
    ending, checked = run.end(verdict, reason), journal.last(ProjectChecked)
    checks = ", and the project's checks as each change left them" * bool(checked and not checked.not_run)
    claims = ending.details.model_dump(exclude_unset=True) | {
        "goal": f"sketch advance {run.name}",
        "sandbox": run.context.base.sandbox.name,
        "decisions": [each.answer.model_dump() for each in inbox.of_run(journal.run) if each.answer],
        "not_checked": [f"Everything but this sketch's cases{checks}."],
    }
    return replace(ending, tree=tree or run.context.checkout.snapshot(), claims=claims)


def _cases_of(context: SketchContext, run: str) -> Path:
    """Return the path of a run's own copy of its cases."""
    return context.store.runs.journal(run).folder / "cases.jsonl"
