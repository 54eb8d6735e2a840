"""A run of any method: its result, its revisions, its events and its receipt."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jumar.admission.evidence import Evidence
from jumar.admission.receipts import verify_receipt
from jumar.agents.calls import AgentCalled, subject_of
from jumar.console.charts import Plot
from jumar.console.request import Page, PageRequest, Redirect, View
from jumar.console.views import evolution
from jumar.errors import UsageError
from jumar.repair.delivery import Applied
from jumar.repair.steps import Progress, Step
from jumar.sketch.events import Attempt
from jumar.store.runs import Journal, Run
from jumar.text import count, redact

TEXT_PAGE_BYTES = 60_000
_FILES = {"prompt": "prompt.md", "transcript": "transcript.txt"}


def show(request: PageRequest, run: str) -> View:
    found, journal = _open(request, run)
    details = found.result.details if found.result else {}
    values = {
        "run": found,
        "details": details,
        "decisions": request.project.store.inbox.of_run(found.id),
        "cannot_resume": request.resumer.problems.get(found.id),
    }
    if found.started.method == "evolve":
        return View("evolution.html", values | evolution.overview(request, found))
    if "start" in found.started.plan:
        return View("repair.html", values | _repair(request, found, journal))
    calls = request.fetched(journal.ledger.entries(AgentCalled, run=found.id, **request.window))
    attempts = {attempt.revision: attempt for attempt in journal.read(Attempt)}
    return View("calls.html", values | {"calls": calls, "attempts": attempts})


def act(request: PageRequest, run: str) -> Redirect:
    project, found = request.project, request.project.find_run(run)
    match request.form.get("action"):
        case "apply" | "partial" as action:
            applied = project.apply(found.id, partial=action == "partial")
            wrote = f"Wrote {count(len(applied.paths), 'file')} to the work tree, uncommitted."
            merged = "" if applied.certified else " With your other changes it is not the certified tree."
            merged += (
                f" Files that a git filter trims were saved in {applied.copies}." if applied.copies else ""
            )
            notice = wrote + merged if applied.paths else "The change is there already."
        case "resume":
            request.resumer.resume(project, found.id)
            notice = "The run goes on."
        case "rollback":
            notice = evolution.roll_back_to(request, found)
        case _:
            raise UsageError("bad-usage", "The form names no action.")
    return Redirect(f"/runs/{found.id}", notice)


def revision(request: PageRequest, run: str, number: int) -> View:
    found, journal = _open(request, run)
    step = next((step for step in journal.read(Step) if step.revision == number), None)
    call = journal.last(AgentCalled, subject=subject_of(number))
    if not (step or call):
        raise UsageError("bad-usage", f"Run {found.id} has no revision {number}.")
    executions = [
        journal.last(Evidence, subject=execution) for execution in (step.executions if step else [])
    ]
    texts = {part: _text(request, journal, call, part, 1) for part in ("diff", *_FILES)} if call else {}
    values = {"run": found, "number": number, "step": step, "call": call, "texts": texts}
    return View("revision.html", values | {"evidence": [each for each in executions if each][-1:]})


def long_text(request: PageRequest, run: str, number: int, part: str) -> View:
    found, journal = _open(request, run)
    call = journal.last(AgentCalled, subject=subject_of(number))
    if call is None or part not in ("diff", *_FILES):
        raise UsageError("bad-usage", f"Revision {number} of run {found.id} has no {part}.")
    text = _text(request, journal, call, part, request.page_number)
    return View("text.html", {"run": found, "number": number, "part": part, "text": text})


def events(request: PageRequest, run: str) -> View:
    found, journal = _open(request, run)
    return View(
        "events.html",
        {"run": found, "rows": request.fetched(journal.ledger.rows(found.id, **request.window))},
    )


def receipt(request: PageRequest, run: str) -> View:
    found, journal = _open(request, run)
    if not (found.result and found.result.receipt):
        raise UsageError("bad-usage", f"Run {found.id} has no receipt.")
    path = journal.folder / found.result.receipt.name
    return View("receipt.html", {"run": found, "file": path, "receipt": verify_receipt(path)})


def _open(request: PageRequest, run: str) -> tuple[Run, Journal]:
    found = request.project.find_run(run)
    return found, request.project.store.runs.journal(found.id)


def _repair(request: PageRequest, run: Run, journal: Journal) -> dict[str, Any]:
    progress, start = Progress.of(journal), run.started.plan["start"]
    steps = request.page_of(progress.steps)
    reached = progress.checkpoint.tree if progress.steps else run.started.plan.get("candidate") or start
    tree = (run.result and run.result.tree) or reached
    return {
        "steps": steps,
        "refuted": progress.refuted,
        "plot": _plot(progress, steps.items) if steps.items else None,
        "diff": diff_between(request, start, tree),
        "applied": journal.last(Applied, subject=run.result.tree) if run.result else None,
        "evidence": [] if progress.steps else [e for e in journal.read(Evidence) if e.tree == tree][-1:],
    }


def _plot(progress: Progress, shown: Sequence[Step]) -> Plot:
    checkpoints = [
        Progress(progress.steps[: step.revision + 1], progress.refuted).checkpoint for step in shown
    ]
    lines = {"checkpoint": [step.passed for step in checkpoints], "agent": [step.passed for step in shown]}
    return Plot([step.revision for step in shown], lines, max(step.total for step in [*shown, *checkpoints]))


def diff_between(request: PageRequest, old: str, new: str, paths: Sequence[str] = ()) -> str:
    trees = request.project.trees
    kept = trees.has(old) and trees.has(new)
    return redact(trees.diff(old, new, paths)) if kept else "`jumar gc` has removed this."


def _text(request: PageRequest, journal: Journal, call: AgentCalled, part: str, number: int) -> Page[str]:
    """One page of a text. A long transcript is never read whole."""
    offset = (number - 1) * TEXT_PAGE_BYTES
    if part == "diff":
        patch = diff_between(request, call.given, call.tree)
        end = len(patch) if request.whole else offset + TEXT_PAGE_BYTES
        return Page([patch[offset:end]], number, end < len(patch))
    return _read_page(journal.folder / "calls" / str(call.revision) / _FILES[part], offset, number)


def _read_page(path: Path, offset: int, number: int) -> Page[str]:
    if not path.exists():
        return Page([""], number, False)
    with path.open("rb") as file:
        content = os.pread(file.fileno(), TEXT_PAGE_BYTES + 1, offset)
    return Page([content[:TEXT_PAGE_BYTES].decode(errors="replace")], number, len(content) > TEXT_PAGE_BYTES)
