"""`advance`: finds the sketch's open run or starts one, gives it its cases, and runs the loop."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Halt, UsageError
from jumar.folders import write_atomically
from jumar.runs import lifecycle
from jumar.runs.lifecycle import ActiveRun, Ending, Loop
from jumar.runs.settings import Flags
from jumar.sketch.cases.case import Case
from jumar.sketch.cases.files import CaseFile
from jumar.sketch.cases.queue import Agenda
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.approvals import Approvals, Person, lapse_stale
from jumar.sketch.events import Covered, Roles, Session, Settled, written_by
from jumar.sketch.history import History
from jumar.sketch.loop import SketchLoop
from jumar.sketch.method import ADVANCE, Advance, SketchPlan, SketchRun
from jumar.sketch.report import AdvanceDetails
from jumar.store.locks import Busy, locked
from jumar.store.runs import Result, Run, RunStarted, Watcher, unwatched
from jumar.text import count
from jumar.verdict import Reason, Verdict

_CASES_FILE = "cases.jsonl"  # the run's own copy


def advance(
    context: SketchContext,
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

    `cases` replace the open run's. `agent` is the Developer, in place of the one that `roles` names.
    """
    sketch, source = context.read(name), None
    if isinstance(cases, Path):
        context.require_unseen(sketch, cases)
        source, cases = cases.resolve(), CaseFile.of(sketch, cases)
    # The cases are read before the run begins, so that bad ones leave nothing behind.
    lines = (
        json.dumps(case.model_dump(exclude_defaults=True)) + "\n" for case in (() if cases is None else cases)
    )
    method = Advancing(context, None if cases is None else "".join(lines), source, person, agent)
    return method.go_on(name, (roles or Roles()).flags | {"caps": caps}, watch)


def known_cases(context: SketchContext, name: str) -> Iterable[Case]:
    """Return the cases that `advance` was last given in this clone."""
    copies = (_copy_in(context, run) for run in _advances(context, name))
    return next((CaseFile(copy) for copy in copies if copy.exists()), ())


@dataclass
class Advancing(Advance):
    """`advance`, with what one session of it is given."""

    context: SketchContext
    cases: str | None = None  # as JSON lines; None keeps the run's own
    source: Path | None = None  # the file that they came from
    person: Person | None = None
    agent: Agent | None = None

    def go_on(self, name: str, flags: Flags, watch: Watcher) -> Result:
        """Go on with the open run, or start one, which takes the roles and cases of a rejected one."""
        context, plan = self.context, SketchPlan(sketch=name, checkout=self.context.checkout.root)
        with _only_advance(context, name):
            lapse_stale(context)
            History(context, name).require_intact()
            latest = next(_advances(context, name), None)
            if latest and not latest.finished:
                return lifecycle.reopen(context.base, self, latest.id, watch, flags)
            if latest and latest.state == Verdict.REJECTED:
                plan = plan.model_copy(update=lifecycle.plan_in_force(context.base, self, latest).roles)
                if self.cases is None and (copy := _copy_in(context, latest)).exists():
                    self.cases = copy.read_text(encoding="utf-8")
            return lifecycle.start(context.base, self, plan, watch, flags)

    @contextmanager
    def prepare(self, run: ActiveRun[SketchPlan]) -> Iterator[Loop]:
        session = SketchRun.of(run, self.context, self.agent)
        context, journal, name = session.context, session.journal, session.name
        reviewer, oracle = session.adviser("reviewer"), session.adviser("oracle")
        approvals, runner = Approvals(context, journal, self.person), context.runner(hidden=self._hidden)

        def until_green() -> Ending:
            copy, history = journal.folder / _CASES_FILE, History(context, name)
            if self.cases is not None:
                write_atomically(copy, self.cases)
            queue = Agenda(history, journal, CaseFile(copy) if copy.exists() else [])
            developer = session.developer(workspaces)
            tree = SketchLoop(history, developer, runner, approvals, reviewer, oracle, queue).run()
            guards = len(context.read(name, tree).archive.regression)
            known = f"{count(queue.passing, 'case')}, {guards} in the regression set"
            known = known if queue.passing else "none yet"
            reason = Reason("green", f"Every known case of {name} passes ({known}).")
            return _ending(session, Verdict.ADMITTED, reason, tree, set_aside=sorted(queue.set_aside))

        def halted(halt: Halt) -> Ending:
            return _ending(session, halt.verdict, halt.reason, context.checkout.snapshot())

        with context.workspaces(self._hidden) as workspaces:
            yield Loop(f"sketch advance {name}", until_green, halted, [Session(cases=self.source)])

    @property
    def _hidden(self) -> list[Path]:
        return [self.source] if self.source else []


def _ending(session: SketchRun, verdict: Verdict, reason: Reason, tree: str, **more: list[str]) -> Ending:
    """Return an ending whose receipt holds every decision of the run."""
    journal, inbox = session.journal, session.context.store.inbox
    about_sketch = (each for each in inbox.pending() if each.raised.details.get("sketch") == session.name)
    waiting = next(iter(inbox.pending(journal.run) or about_sketch), None)
    written, settled = written_by(journal), journal.read(Settled)
    progress = AdvanceDetails(
        decision=waiting.id if waiting else None,
        generations=[each.number for each in written],
        files=sorted({path for each in written for path in each.changed}),
        covered=sum(len(covered.cases) for covered in journal.read(Covered)),
        counterexamples=[each.case.id for each in settled if each.choice == "counterexample"],
        defects=[each.case.id for each in settled if each.choice == "defect"],
        dismissed=[each.case.id for each in settled if each.choice == "dismiss"],
    )
    details = session.end(verdict, reason, progress.model_copy(update=more)).details
    claims = details.model_dump(exclude_unset=True) | {
        "goal": f"sketch advance {session.name}",
        "sandbox": session.context.base.sandbox.name,
        "decisions": [each.answer.model_dump() for each in inbox.of_run(journal.run) if each.answer],
        "not_checked": ["Everything but this sketch's cases."],
    }
    return Ending(verdict, reason, details, tree, claims)


def _advances(context: SketchContext, name: str) -> Iterator[Run]:
    """Yield the sketch's runs of `advance` in this checkout, newest first."""
    for start in context.store.ledger.entries(RunStarted, subject=ADVANCE, newest_first=True):
        plan = start.event.revealed_plan()
        if (plan["sketch"], plan["checkout"]) == (name, str(context.checkout.root)):
            yield context.store.runs.find(start.run)


def _copy_in(context: SketchContext, run: Run) -> Path:
    return context.store.runs.journal(run.id).folder / _CASES_FILE


@contextmanager
def _only_advance(context: SketchContext, name: str) -> Iterator[None]:
    try:
        with locked(context.checkout.private_folder / f"sketch-{name}.lock", wait=False):
            yield
    except Busy:
        raise UsageError("run-busy", f"Another process is advancing the sketch {name}.") from None
