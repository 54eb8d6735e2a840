"""Decisions, each with all that it takes to make it."""

from contextlib import suppress
from typing import Any

from jumar.console.request import PageRequest, Redirect, View
from jumar.errors import UsageError
from jumar.records.outputs import from_stated, is_whole
from jumar.runs.blocks import Facts, Observations, Table
from jumar.runs.report import diff_between
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.spec.clauses import clauses_of
from jumar.store import Decision

WHOLE = "output"  # the name of the one row or column for an output that is no mapping


def listing(request: PageRequest) -> View:
    return View("inbox.html", {"pending": request.paging.of(request.project.inbox())})


def show(request: PageRequest, decision: str) -> View:
    pending = [each.id for each in request.project.inbox()]
    found = request.project.store.inbox.find(decision)
    place = pending.index(found.id) if found.id in pending else None
    details, report = found.raised.details, request.project.report(found.run)
    files = details.get("suite_files", [])[:500]  # a long diff is clipped, so they come first and apart
    has_own_tables = found.raised.kind in ("failure", "review")
    drawn = (Facts, Observations) if has_own_tables else (Facts, Observations, Table)
    values = {
        "decision": found,
        "details": details,
        "links": list(report.links()),
        "facts": [block for block in report.decision(found) if isinstance(block, drawn)],
        "suite_diff": diff_between(request.project, details["start"], details["tree"], files)
        if files
        else "",
        "previous": pending[place - 1] if place else None,
        "following": pending[place + 1] if place is not None and place + 1 < len(pending) else None,
    }
    return View(
        "decision.html", values | (_failure(request, found) if found.raised.kind == "failure" else {})
    )


def decide(request: PageRequest, decision: str) -> Redirect:
    project, choice = request.project, request.form.get("choice", "")
    case = project.store.inbox.find(decision).raised.details.get("case") or {}
    expected = request.output_field("expected") if choice in ("defect", "counterexample") else None
    corrected = None if digest(expected) == digest(case.get("expected")) else expected  # 1 == True
    # A failure's text is the rule, which only a counterexample has.
    text = request.form.get("reason" if choice in ("defect", "dismiss") else "text", "").strip()
    ruling = choice in ("defect", "counterexample")
    tempting = request.output_field("tempting") if ruling else None
    made = project.decide(decision, choice, text=text, expected=corrected, tempting=tempting)
    request.go_on(made.run)
    others = project.store.inbox.pending(made.run)
    return Redirect(f"/inbox/{others[0].id}" if others else f"/runs/{made.run}", f"Decided: {choice}.")


def fields_of(case: Case, output: Any, comparison: FieldComparison) -> list[dict[str, Any]]:
    """Return the output beside what was expected, field by field."""
    checked, observed = case.checked, from_stated(output) or {}
    wrong = comparison.differences(checked, observed)
    if is_whole(checked) or is_whole(observed):
        checked, observed = ({WHOLE: each} if each else {} for each in (checked, observed))
        wrong = {WHOLE: ""} if wrong else {}
    return [
        {"name": name, "observed": observed, "expected": checked, "wrong": name in wrong}
        for name in checked | observed
    ]


def _failure(request: PageRequest, decision: Decision) -> dict[str, Any]:
    details, text, comparison = decision.raised.details, "", FieldComparison()
    with suppress(UsageError):  # the sketch may be gone, and the decision still worth reading
        sketch = request.project.workshop.read(details["sketch"])
        text, comparison = sketch.text, sketch.comparison
    case = Case.model_validate(details["case"])
    return {
        "case": case,
        "fields": fields_of(case, details["observed"], comparison),
        "clauses": clauses_of(text),
        "rule": case.rule or (details.get("suggestion") or {}).get("rule", ""),
    }
