"""The playground: runs a sketch's code on an input, and raises that as a case."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from jumar import sketch
from jumar.console.fields import ValueForm
from jumar.console.outputs import OutputForm, exception_in, fields_of, parsed
from jumar.console.request import PageRequest, Redirect, View
from jumar.console.shapes import input_shape, output_shape
from jumar.errors import Halt, UsageError, explain
from jumar.sketch.cases.case import Case
from jumar.sketch.decisions.approvals import case_of
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.spec.definition import Sketch
from jumar.verdict import Verdict


def show(request: PageRequest, name: str, outcome: CaseOutcome | None = None) -> View:
    found = request.project.workshop.read(name)
    output = (outcome.output or exception_in(outcome.error)) if outcome else None
    given, expected = _forms(request, found, [output] if output else [])
    if request.form:
        with suppress(UsageError):
            given.value()  # which notes the problems
    values = {
        "name": name,
        "given": given.draw(),
        "expected": expected,
        "outcome": outcome,
        "output": output,
        "fields": fields_of(outcome.case, outcome.output, found.comparison) if outcome else [],
    }
    return View("playground.html", values)


def play(request: PageRequest, name: str) -> View | Redirect:
    context = request.project.workshop
    found = context.read(name)
    case = _case(request, found)
    if request.form.get("action") != "raise":
        return show(request, name, sketch.try_case(context, name, case))
    for waiting in context.history(name).pending():
        if waiting.raised.kind == "failure" and case_of(waiting).claim == case.claim:
            return Redirect(f"/inbox/{waiting.id}", "This case had been raised before.")
    proposal = sketch.propose(context, name, case, "playground")
    if not (decision := proposal.decision):
        return show(request, name, proposal.outcome)
    if decision.choice == "dismiss":  # and the dismissal has not reached the sketch's files
        result = sketch.withdraw(context, name, decision.id, by=request.project.user)
        if result.verdict != Verdict.ESCALATED:
            raise Halt.of(result.verdict, result.reason)
        decision = context.store.inbox.find(result.details["decision"])
    elif decision.answer:
        return Redirect(f"/inbox/{decision.id}", "This case had been decided before, so nothing was raised.")
    return Redirect(f"/inbox/{decision.id}", "Raised as a case.")


def _forms(request: PageRequest, found: Sketch, seen: list[dict[str, Any]]) -> tuple[ValueForm, OutputForm]:
    """Return the forms as they were sent, or else with the input of a known case to start from."""
    given = ValueForm("input", "Input", input_shape(found))
    if request.form:
        given = given.sent(request.form)
    elif example := next(iter(found.enforced.values()), None):
        given = given.holding(example.input) if example.input else given
    return given, OutputForm.blank("expected", output_shape(found, None, seen)).sent(request.form)


def _case(request: PageRequest, found: Sketch) -> Case:
    (given, expected), name = _forms(request, found, []), request.form.get("id", "").strip()
    is_json = given.typed and isinstance(given.typed, str)
    fields = {"input": parsed(str(given.typed), "input") if is_json else given.value()}
    try:
        case = Case(id=name or "tried", expected=expected.output(), **fields)
    except ValidationError as error:
        raise UsageError("bad-usage", f"This cannot be a case: {explain(error)}.") from error
    return case if name else case.model_copy(update={"id": f"tried-{case.claim[:6]}"})
