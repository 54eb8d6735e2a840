"""A sketch's decisions: what each shows, which answers make sense, and when one lapses."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from jumar.errors import Escalation, UsageError, explain
from jumar.sketch.cases.case import Case
from jumar.sketch.context import SketchContext
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.history import History
from jumar.sketch.spec.archive import Approval
from jumar.sketch.spec.definition import Sketch
from jumar.store.inbox import Decided, Decision
from jumar.store.runs import Journal
from jumar.text import clip, some
from jumar.workspace.merge import Conflict

LAPSED = "the sketch has changed since it was raised. `jumar sketch advance` will ask again if need be."


@dataclass(frozen=True)
class Answer:
    choice: str
    by: str
    text: str = ""
    expected: dict[str, Any] | None = None


Person = Callable[[Decision], Answer | None]
"""Decides in place: someone at a terminal, or frozen decisions. None leaves the decision in the inbox."""


@dataclass(frozen=True)
class Approvals:
    """Raises one run's decisions, each bound to the sketch that it is about."""

    context: SketchContext
    journal: Journal
    person: Person | None = None

    def ask(self, sketch: Sketch, kind: str, about: str, summary: str, details: dict[str, Any]) -> Decision:
        bound = {
            "sketch": sketch.name,
            "wording": sketch.wording,
            "checkout": str(self.context.checkout.root),
        }
        inbox = self.context.store.inbox
        asked = (
            inbox.ask(self.journal, kind, f"{about} {sketch.wording} {time}", summary, details | bound)
            for time in itertools.count()
        )
        return next(decision for decision in asked if decision.answer or not decision.closed)

    def wait(self, decision: Decision) -> Decided:
        """The answer, or else the run stops here until there is one."""
        inbox = self.context.store.inbox
        if not decision.closed and (given := self._ask_person(decision)):
            lapse_stale(self.context)
            if not inbox.find(decision.id).closed:
                check_answer(decision, given.choice, given.text, given.expected)
                inbox.decide(decision.id, **vars(given))
        decision = inbox.find(decision.id)
        if decision.answer:
            return decision.answer
        if decision.closed:
            raise Conflict("conflict", f"Decision {decision.id} has lapsed: {LAPSED}")
        raise Escalation("needs-decision", decision.raised.summary)

    def _ask_person(self, decision: Decision) -> Answer | None:
        """Return the person's answer. The time that they take is not charged to the run."""
        budget = self.context.base.budget
        with budget.paused() if budget else nullcontext():
            return self.person(decision) if self.person else None

    def approval(self, answer: Decided, why: str = "") -> Approval:
        (made,) = self.context.store.ledger.entries(Decided, subject=answer.id)
        return Approval(by=answer.by, at=made.at.isoformat(timespec="milliseconds"), why=why)


def failure_of(
    sketch: Sketch, outcome: CaseOutcome, alternatives: Sequence[Any] = ()
) -> tuple[str, dict[str, Any]]:
    """The summary and the details of a `failure` decision."""
    case, archive = outcome.case, sketch.archive
    contradicts = [archive.standing[key].id for key in archive.contradicted_by(case)]
    archived = archive.holds(case)
    if case.expected is None:
        summary = f"What should {sketch.name} give for {case.id}?"
    else:
        problem = clip(some([problem.strip().rpartition("\n")[2] for problem in outcome.problems]), 300)
        summary = f"{'The counterexample ' if archived else ''}{case.id} fails {sketch.name}: {problem}."
    if contradicts:
        effect = "dismissing this one keeps" if archived else "it would supersede"
        summary += f" It contradicts {some(contradicts)}, which {effect}."
    details = {
        "case": case.model_dump(exclude_defaults=True),
        "observed": outcome.output,
        "problems": outcome.problems,
        "contradicts": contradicts,
        "archived": archived,
        "alternatives": list(alternatives),
        "spec_first": sketch.settings.spec_first,
    }
    return summary, details


def check_answer(decision: Decision, choice: str, text: str, expected: Any) -> None:
    """Refuse an answer that the loop could not act on, while the decision is still open."""
    details = decision.raised.details
    if decision.raised.kind != "failure" or choice not in ("defect", "counterexample"):
        if expected is not None:
            raise UsageError("bad-choice", "--expected goes only with defect or counterexample.")
        return
    case = Case.model_validate(details["case"])
    if expected is None and case.expected is None:
        raise UsageError("bad-choice", f"Nobody has said what {case.id} should give. Say so with --expected.")
    try:
        case.corrected(expected)
    except ValidationError as error:
        raise UsageError(
            "bad-choice", f"--expected takes a JSON object of fields ({explain(error)})."
        ) from None
    if choice == "counterexample" and details["spec_first"]:
        raise UsageError("bad-choice", "This sketch is spec-first, so no counterexample can change it.")
    if choice == "counterexample" and not (text.strip() or case.rule):
        raise UsageError("bad-choice", "A counterexample needs its general rule. Give it with --text.")
    if choice == "defect" and (against := _opposed(details, case, expected)):
        raise UsageError(
            "bad-choice",
            f"That contradicts {against}, so it is no defect. "
            "Choose counterexample to supersede that, or dismiss this case.",
        )


def _opposed(details: dict[str, Any], case: Case, expected: Any) -> str:
    if expected is None:
        return some(details["contradicts"])
    return case.id if details["archived"] and case.corrected(expected).claim != case.claim else ""


def lapse_stale(context: SketchContext) -> None:
    """Withdraw the pending decisions whose sketch has changed, and record the edit."""
    inbox, here = context.store.inbox, str(context.checkout.root)
    pending = [
        d for d in inbox.pending() if "wording" in d.raised.details and d.raised.details["checkout"] == here
    ]
    for name in {decision.raised.details["sketch"] for decision in pending}:
        try:
            sketch = context.read(name)
            History(context, name).notice(sketch)
            wording = sketch.wording
        except UsageError:
            wording = None
        for decision in pending:
            if decision.raised.details["sketch"] == name and decision.raised.details["wording"] != wording:
                inbox.lapse(decision.id, LAPSED)
