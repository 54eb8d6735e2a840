"""A run of any method: its result, its revisions, its events and its receipt."""

import os
from functools import partial
from pathlib import Path

from jumar.admission.evidence import Evidence
from jumar.admission.receipts import verify_receipt
from jumar.agents.calls import AgentCalled, subject_of
from jumar.console.offers import Offers
from jumar.console.request import PageRequest, View
from jumar.console.views import changes
from jumar.errors import UsageError
from jumar.repair.events import Step
from jumar.runs.blocks import Page
from jumar.runs.report import diff_between
from jumar.store import Journal, Run

TEXT_PAGE_BYTES = 60_000
_FILES = {"prompt": "prompt.md", "transcript": "transcript.txt"}


def show(request: PageRequest, run: str) -> View:
    report = request.project.report(run)
    review = report.review()
    values = {
        "run": report.run,
        "report": report,
        "review": review,
        "shown": list((report.history if review else report.page)(request.paging)),
        "decisions": request.project.store.inbox.of_run(report.run.id),
        "offers": Offers(request.project, report, request.background),
    }
    return View("run.html", values | (changes.of_review(request, report, review) if review else {}))


def revision(request: PageRequest, run: str, number: int) -> View:
    found, journal = _open(request, run)
    step = next((step for step in journal.read(Step) if step.revision == number), None)
    call = journal.last(AgentCalled, subject=subject_of(number))
    if not (step or call):
        raise UsageError("bad-usage", f"Run {found.id} has no revision {number}.")
    executions = [
        journal.last(Evidence, subject=execution) for execution in (step.executions if step else [])
    ]
    texts = {part: _text(request, journal, call, part, 1) for part in _FILES} if call else {}
    change = call and changes.draw(request, request.project.report(found.id), call.given, call.tree)
    values = {"run": found, "number": number, "step": step, "call": call, "texts": texts, "change": change}
    return View("revision.html", values | {"evidence": [each for each in executions if each][-1:]})


def long_text(request: PageRequest, run: str, number: int, part: str) -> View:
    found, journal = _open(request, run)
    call = journal.last(AgentCalled, subject=subject_of(number))
    if call is None or part not in ("diff", *_FILES):
        raise UsageError("bad-usage", f"Revision {number} of run {found.id} has no {part}.")
    text = _text(request, journal, call, part, request.paging.number)
    return View("text.html", {"run": found, "number": number, "part": part, "text": text})


def events(request: PageRequest, run: str) -> View:
    found, journal = _open(request, run)
    rows = request.paging.fetch(partial(journal.ledger.rows, found.id))
    return View("events.html", {"run": found, "rows": rows})


def receipt(request: PageRequest, run: str) -> View:
    found, journal = _open(request, run)
    if not (found.result and found.result.receipt):
        raise UsageError("bad-usage", f"Run {found.id} has no receipt.")
    path = journal.folder / found.result.receipt.name
    return View("receipt.html", {"run": found, "file": path, "receipt": verify_receipt(path)})


def _open(request: PageRequest, run: str) -> tuple[Run, Journal]:
    found = request.project.find_run(run)
    return found, request.project.store.runs.journal(found.id)


def _text(request: PageRequest, journal: Journal, call: AgentCalled, part: str, number: int) -> Page[str]:
    """Return one page of a call's diff, prompt or transcript. A long transcript is never read whole."""
    offset = (number - 1) * TEXT_PAGE_BYTES
    if part == "diff":
        patch = diff_between(request.project, call.given, call.tree)
        end = len(patch) if request.whole else offset + TEXT_PAGE_BYTES
        return Page([patch[offset:end]], number, end < len(patch))
    return _read_page(journal.folder / "calls" / str(call.revision) / _FILES[part], offset, number)


def _read_page(path: Path, offset: int, number: int) -> Page[str]:
    if not path.exists():
        return Page([""], number, False)
    with path.open("rb") as file:
        content = os.pread(file.fileno(), TEXT_PAGE_BYTES + 1, offset)
    return Page([content[:TEXT_PAGE_BYTES].decode(errors="replace")], number, len(content) > TEXT_PAGE_BYTES)
