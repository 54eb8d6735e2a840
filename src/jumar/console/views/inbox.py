"""The inbox, and each decision with all that it takes to make it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jumar.console.outputs import OutputForm, exception_in, fields_of
from jumar.console.places import Worktree
from jumar.console.request import PageRequest, Redirect, View
from jumar.console.shapes import Shape, output_shape
from jumar.console.sketch_work import SketchWork
from jumar.console.views import changes
from jumar.errors import BadAnswer, UsageError
from jumar.records.outputs import from_stated, from_typed, stated
from jumar.runs.blocks import Observations, Table
from jumar.runs.report import diff_between
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.decisions.approvals import as_ruled, case_of
from jumar.sketch.events import ADVANCE, AcceptedWithReview, ApprovedInAdvance, Withdrawn
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.clauses import clauses_of
from jumar.sketch.spec.definition import Sketch
from jumar.store import Decision
from jumar.text import printable

_RULINGS = ("defect", "counterexample")  # the choices that say what a case should give


@dataclass(frozen=True)
class Failure:
    """A `failure` decision: its case, and the forms in which a person corrects that."""

    request: PageRequest
    decision: Decision

    @cached_property
    def sketch(self) -> Sketch | None:
        with suppress(UsageError):  # the sketch may be gone, and the decision still worth reading
            return self.request.project.workshop.read(self.decision.raised.details["sketch"])
        return None

    @cached_property
    def case(self) -> Case:
        return case_of(self.decision)

    @cached_property
    def ruled(self) -> Case:
        """The case with the outputs that were approved, once it is decided."""
        answer = self.decision.answer
        return as_ruled(self.case, answer.expected, answer.tempting) if answer else self.case

    @property
    def fields(self) -> list[dict[str, Any]]:
        comparison = self.sketch.comparison if self.sketch else FieldComparison()
        return fields_of(self.ruled, self.decision.raised.details["observed"], comparison)

    @property
    def dismissal(self) -> Approval | None:
        """The ruling by which the sketch's files dismiss this case, if they do."""
        dismissed = self.sketch.known.having("dismissed") if self.sketch else ()
        return next((each.file.approved for each in dismissed if each.claim == self.case.claim), None)

    @property
    def rule(self) -> str:
        """The rule that the form starts with."""
        return self.case.rule or str((self.decision.raised.details.get("suggestion") or {}).get("rule", ""))

    @cached_property
    def answers(self) -> list[dict[str, Any]]:
        """The outputs that some code has given for the case."""
        details = self.decision.raised.details
        outputs = [
            *(exception_in(each) or from_typed(each) for each in details.get("alternatives", [])),
            from_stated(details["observed"]) or exception_in(next(iter(details["problems"]), "")),
        ]
        return list({digest(each): each for each in outputs if each}.values())

    @cached_property
    def expected(self) -> OutputForm:
        return self._form("expected", self.case.checked)

    @cached_property
    def tempting(self) -> OutputForm:
        return self._form("tempting", self.case.tempting)

    def corrections(self) -> dict[str, Any]:
        """Return the outputs that the person changed, as `Project.decide` takes them."""
        expected, tempting = self.expected.output(), self.tempting.output()
        if expected is None:
            raise UsageError("bad-choice", f"Fill in what {self.case.id} should give.")
        shown = self.case.expected if self.expected.as_json else self.case.checked
        return {
            "expected": None if digest(expected) == digest(shown) else stated(expected),  # as 1 == True
            "tempting": None if digest(tempting) == digest(self.case.tempting) else stated(tempting),
        }

    @cached_property
    def _shape(self) -> Shape:
        return output_shape(self.sketch, self.case, self.answers)

    def _form(self, name: str, output: dict[str, Any] | None) -> OutputForm:
        return OutputForm.blank(name, self._shape).holding(output).sent(self.request.form)


def listing(request: PageRequest) -> View:
    return View("inbox.html", {"pending": request.paging.of(request.project.inbox())})


def show(request: PageRequest, decision: str) -> View:
    project = request.project
    pending = [each.id for each in project.inbox()]
    found = project.store.inbox.find(decision)
    place = pending.index(found.id) if found.id in pending else None
    values = {
        "decision": found,
        "details": found.raised.details,
        "links": list(project.report(found.run).links()),
        "previous": pending[place - 1] if place else None,
        "following": pending[place + 1] if place is not None and place + 1 < len(pending) else None,
    }
    if "sketch" in found.raised.details:
        return View("sketch_decision.html", values | _about_sketch(request, found))
    return View("run_decision.html", values | _about_change(request, found))


def decide(request: PageRequest, decision: str) -> Redirect:
    """Record the decision, and go on with the work that waited for it."""
    project, form = request.project, request.form
    found, choice = project.store.inbox.find(decision), form.get("choice", "")
    text, corrections = form.get("text", "").strip(), {}
    if found.raised.kind == "failure" and not found.closed:
        failure = Failure(request, found)
        corrections = failure.corrections() if choice in _RULINGS else {}
        if choice != "counterexample":  # a rule that the form offered is nobody's reason
            text = form.get("reason", "").strip() or ("" if text == printable(failure.rule).strip() else text)
    if choice == "revise" and not (text or found.closed):
        raise UsageError("bad-choice", "Say what the agent should change.")
    try:
        made = project.decide(found.id, choice, text=text, **corrections)
    except BadAnswer as error:
        raise UsageError(error.reason.code, error.problem) from error
    journal = project.store.runs.journal(made.run)
    if choice == "counterexample" and "in_advance" in form and text:  # else the rule is the case's own
        journal.record(ApprovedInAdvance(decision=made.id))
    if choice == "approve" and "with_review" in form and made.raised.details.get("outputs"):
        journal.record(AcceptedWithReview(decision=made.id))
    return Redirect(_go_on(request, made))


def _go_on(request: PageRequest, made: Decision) -> str:
    """Begin what the decision allows, and return the path of the page that follows it."""
    run = request.project.find_run(made.run)
    worktree = Worktree.of(request.project, run)
    if not worktree.is_gone and (made.raised.kind == "failure" or run.started.method == ADVANCE):
        request.begin(run, "advance", {"name": made.raised.details["sketch"], "decision": made.id})
        if worktree.is_here:
            return f"/inbox/{made.id}"
    else:
        request.go_on(run.id)
    others = request.project.store.inbox.pending(run.id)
    return f"/inbox/{others[0].id}" if others else f"/runs/{run.id}"


def _about_change(request: PageRequest, decision: Decision) -> dict[str, Any]:
    project, details = request.project, decision.raised.details
    files = details.get("suite_files", [])[:500]  # a long diff is clipped, so they come first and apart
    report = project.report(decision.run)
    blocks, trees = report.decision(decision), [details.get("start", ""), details.get("tree", "")]
    return {
        "change": changes.draw(request, report, *trees) if "diff" in details and all(trees) else None,
        "blocks_shown": [each for each in blocks if isinstance(each, Observations | Table)],
        "suite_diff": diff_between(project, details["start"], details["tree"], files) if files else "",
    }


def _about_sketch(request: PageRequest, decision: Decision) -> dict[str, Any]:
    project, details = request.project, decision.raised.details
    failure = Failure(request, decision) if decision.raised.kind == "failure" else None
    withdrawals = project.store.ledger.entries(Withdrawn, subject=details["sketch"])
    is_here = Worktree.of(project, project.find_run(decision.run)).is_here
    return {
        "failure": failure,
        "clauses": clauses_of(failure.sketch.text if failure and failure.sketch else details.get("text", "")),
        "wording": list(_wording(details.get("diff", ""))),
        "work": SketchWork(request, details["sketch"]) if is_here and project.checkout else None,
        "withdrawn_by": next((e.event.by for e in withdrawals if e.event.decision == decision.id), ""),
    }


def _wording(patch: str) -> Iterator[tuple[str, str]]:
    """Yield the mark and the text of each line in the hunks of a change to a sketch."""
    for line in patch[max(patch.find("@@"), 0) :].split("\n")[1:]:
        if line[1:].strip() and line[0] in "+- @":
            yield line[0], "…" if line[0] == "@" else line[1:].rstrip()
