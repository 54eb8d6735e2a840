"""A sketch's decisions: what each shows, which answers make sense, and when one lapses."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError

from jumar.errors import Escalation, UsageError, explain
from jumar.sketch import Sketch, SketchContext
from jumar.sketch.cases.case import Case
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.spec.archive import Approval
from jumar.store import Decided, Decision, Journal
from jumar.text import clip, last_line, some
from jumar.workspace.merge import Conflict

LAPSED = "the sketch has changed since it was raised. `jumar sketch advance` will ask again if need be."


@dataclass(frozen=True)
class Answer:
    """A person's answer to a decision, with the fields of `jumar decide`."""

    choice: str
    by: str
    text: str = ""
    expected: Any = None  # as `Case` takes it


Person = Callable[[Decision], Answer | None]
"""Answers a decision while the run waits. None leaves the decision in the inbox."""


@dataclass(frozen=True)
class Approvals:
    """Asks one run's questions. Each decision lapses if the sketch's text or settings change."""

    context: SketchContext
    journal: Journal
    person: Person | None = None

    def ask(self, sketch: Sketch, kind: str, about: str, summary: str, details: dict[str, Any]) -> Decision:
        """Return the run's decision on `about`. Open a new one if there is none, or it has lapsed."""
        inbox, checkout = self.context.store.inbox, str(self.context.checkout.root)
        bound: dict[str, Any] = {"sketch": sketch.name, "wording": sketch.spec_hash, "checkout": checkout}
        subjects = (f"{about} {sketch.spec_hash} {time}" for time in itertools.count())
        asked = (inbox.ask(self.journal, kind, subject, summary, details, **bound) for subject in subjects)
        return next(decision for decision in asked if decision.answer or not decision.closed)

    def wait(self, decision: Decision) -> Decided:
        """Return the answer. Raise `Escalation` if there is none yet, or `Conflict` if it has lapsed."""
        inbox, budget = self.context.store.inbox, self.context.base.budget
        with budget.paused() if budget else nullcontext():  # a person's time is not charged to the run
            given = self.person(decision) if self.person and not decision.closed else None
        if given:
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

    def approval(self, answer: Decided, why: str = "") -> Approval:
        (made,) = self.context.store.ledger.entries(Decided, subject=answer.id)
        return Approval(by=answer.by, at=made.at.isoformat(timespec="milliseconds"), why=why)


def failure_of(
    sketch: Sketch, outcome: CaseOutcome, alternatives: Sequence[Any] = ()
) -> tuple[str, dict[str, Any]]:
    """Return the summary and the details of a `failure` decision."""
    case, archive = outcome.case, sketch.archive
    contradicts = [sketch.enforced[key].id for key in sketch.enforced.contradicted_by(case)]
    archived = archive.holds(case)
    if case.expected is None:
        summary = f"What should {sketch.name} give for {case.id}?"
    elif outcome.passed:
        summary = f"Case {case.id} passes in {sketch.name}. Should the sketch state its rule?"
    else:
        problem = clip(some(list(map(last_line, outcome.problems))), 300)
        summary = f"{'Counterexample' if archived else 'Case'} {case.id} fails in {sketch.name} ({problem})."
    if contradicts:
        effect = "dismissing this one keeps" if archived else "it would supersede"
        summary += f" It contradicts {some(contradicts)}, which {effect}."
    details = {
        "case": case.model_dump(exclude_defaults=True),
        "observed": outcome.observed,
        "problems": outcome.problems,
        "contradicts": contradicts,
        "archived": archived,
        "alternatives": list(alternatives),
        "spec_first": sketch.settings.spec_first,
    }
    return summary, details


def check_answer(decision: Decision, choice: str, text: str, expected: Any) -> None:
    """Raise `UsageError` for an answer that the loop could not act on."""
    details = decision.raised.details
    if decision.raised.kind != "failure" or choice not in ("defect", "counterexample"):
        if expected is not None:
            raise UsageError("bad-choice", "--expected goes only with defect or counterexample.")
        return
    case = Case.model_validate(details["case"])
    if expected is None and case.expected is None:
        raise UsageError("bad-choice", f"Nobody has said what {case.id} should give. Say so with --expected.")
    try:
        corrected = case.corrected(expected)
    except ValidationError as error:
        raise UsageError("bad-choice", f"Give another --expected: {explain(error)}.") from None
    if choice == "counterexample" and details["spec_first"]:
        raise UsageError("bad-choice", "This sketch is spec-first, so no counterexample can change it.")
    if choice == "counterexample" and not (text.strip() or case.rule):
        raise UsageError("bad-choice", "A counterexample needs its general rule. Give it with --text.")
    contradicted = details["contradicts"] if expected is None else []
    if details["archived"] and corrected.claim != case.claim:
        contradicted = [case.id]
    if choice == "defect" and contradicted:
        advice = "Choose counterexample to supersede that, or dismiss this case."
        raise UsageError("bad-choice", f"That contradicts {some(contradicted)}, so it is no defect. {advice}")


def lapse_stale(context: SketchContext) -> None:
    """Withdraw the pending decisions whose sketch has changed, and record the edit."""

    @cache
    def current_hash(name: str) -> str | None:
        with suppress(UsageError):
            sketch = context.read(name)
            context.history(name).record_state(sketch)
            return sketch.spec_hash
        return None

    for decision in context.store.inbox.pending():
        details = decision.raised.details
        is_here = "wording" in details and details["checkout"] == str(context.checkout.root)
        if is_here and details["wording"] != current_hash(details["sketch"]):
            context.store.inbox.lapse(decision.id, LAPSED)
