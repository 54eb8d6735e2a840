"""A sketch's decisions: what each shows, which answers make sense, and when one lapses."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from jumar.errors import BadAnswer, Escalation, UsageError, explain
from jumar.sketch import Sketch, SketchContext
from jumar.sketch.cases.case import Case, FieldComparison
from jumar.sketch.events import AcceptedWithReview, Withdrawn
from jumar.sketch.spec.archive import Approval
from jumar.store import Decided, Decision, Journal
from jumar.text import clip, last_line, some
from jumar.workspace.merge import Conflict

if TYPE_CHECKING:  # slow to import, and `why` runs no code
    from jumar.sketch.gate.runner import CaseOutcome

ACCEPTING = {"sketch-change": "approve", "review": "pass"}  # what `accept` answers
LAPSED = "the sketch has changed since it was raised. `jumar sketch advance` will ask again if need be."


@dataclass(frozen=True)
class Answer:
    """A person's answer to a decision, with the fields of `jumar decide`."""

    choice: str
    by: str
    text: str = ""
    expected: Any = None  # as `Case` takes it
    tempting: Any = None  # likewise
    with_review: bool = False  # for an approved wording: the outputs shown with it pass their review too


Person = Callable[[Decision], Answer | None]
"""Answers a decision while the run waits. None leaves the decision in the inbox."""


@dataclass
class Approvals:
    """Asks one run's questions. `lapse_stale` says for how long each one stands."""

    context: SketchContext
    journal: Journal
    person: Person | None = None
    awaited: str | None = None  # the id of the decision that was last waited for

    def ask(self, sketch: Sketch, kind: str, about: str, summary: str, details: dict[str, Any]) -> Decision:
        """Return the run's decision on `about`. Open one if there is none, or it lapsed or was withdrawn."""
        inbox, checkout = self.context.store.inbox, str(self.context.checkout.root)
        bound: dict[str, Any] = {"sketch": sketch.name, "wording": sketch.spec_hash, "checkout": checkout}
        subjects = (f"{about} {sketch.spec_hash} {time}" for time in itertools.count())
        asked = (inbox.ask(self.journal, kind, subject, summary, details, **bound) for subject in subjects)
        withdrawn = {each.decision for each in self.context.history(sketch.name).events(Withdrawn)}
        return next(one for one in asked if one.id not in withdrawn and (one.answer or not one.closed))

    def wait(self, decision: Decision) -> Decided:
        """Return the answer. Raise `Escalation` if there is none yet, or `Conflict` if it has lapsed."""
        inbox, budget = self.context.store.inbox, self.context.base.budget
        self.awaited = decision.id
        with budget.paused() if budget else nullcontext():  # a person's time is not charged to the run
            given = self.person(decision) if self.person and not decision.closed else None
        if given:
            lapse_stale(self.context)
            if not inbox.find(decision.id).closed:
                check_answer(decision, given.choice, given.text, given.expected)
                if given.tempting is not None:
                    check_tempting(decision, given.choice, given.expected, given.tempting)
                _decide(self.context, decision, given)
        decision = inbox.find(decision.id)
        if decision.answer:
            return decision.answer
        if decision.closed:
            raise Conflict("conflict", f"Decision {decision.id} has lapsed: {LAPSED}")
        raise Escalation("needs-decision", decision.raised.summary)

    def approval(self, answer: Decided, why: str = "") -> Approval:
        (made,) = self.context.store.ledger.entries(Decided, subject=answer.id)
        return Approval(by=answer.by, at=made.at.isoformat(timespec="milliseconds"), why=why)


def approve_waiting(context: SketchContext, name: str, by: str, run: str | None) -> None:
    """Approve the sketch's waiting change of wording, with the outputs that it shows, or pass its review.

    With `run`, only that run's decisions count.
    """
    context.read(name)  # a sketch that cannot be read may have changed
    lapse_stale(context)
    for decision in context.history(name).pending():
        if (choice := ACCEPTING.get(decision.raised.kind)) and run in (None, decision.run):
            _decide(context, decision, Answer(choice, by, with_review=True))


def _decide(context: SketchContext, decision: Decision, answer: Answer) -> None:
    store, fields = context.store, dict(vars(answer))
    with_review = fields.pop("with_review") and answer.choice == "approve"
    with store.ledger.transaction():
        store.inbox.decide(decision.id, **fields)
        if with_review:
            store.runs.journal(decision.run).record(AcceptedWithReview(decision=decision.id))


def failure_of(
    sketch: Sketch, outcome: "CaseOutcome", alternatives: Sequence[Any] = ()
) -> tuple[str, dict[str, Any]]:
    """Return the summary and the details of a `failure` decision."""
    case, archive, enforced = outcome.case, sketch.archive, sketch.enforced
    contradicts = {key: enforced[key].id for key in enforced.contradicted_by(case)}
    archived = archive.holds(case)
    if case.expected is None:
        summary = f"What should {sketch.name} give for {case.id}?"
    elif outcome.passed:
        summary = f"Case {case.id} passes in {sketch.name}. Should the sketch state its rule?"
    else:
        problem = clip(some(list(map(last_line, outcome.problems))), 300)
        summary = f"{'Counterexample' if archived else 'Case'} {case.id} fails in {sketch.name} ({problem})."
    if contradicts:
        effect = "dismissing this one keeps" if enforced.holds(case) else "it would supersede"
        summary += f" It contradicts {some([*contradicts.values()])}, which {effect}."
    details = {
        "case": case.model_dump(exclude_defaults=True),
        "observed": outcome.observed,
        "problems": outcome.problems,
        "contradicts": [*contradicts.values()],
        "contradicts_known": [name for key, name in contradicts.items() if key not in archive.entries],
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
    case = case_of(decision)
    if expected is None and case.expected is None:
        raise BadAnswer("bad-choice", f"Nobody has said what {case.id} should give.", part="expected")
    try:
        corrected = case.corrected(expected)
    except ValidationError as error:
        raise UsageError("bad-choice", f"Give another --expected: {explain(error)}.") from None
    if choice == "counterexample" and details["spec_first"]:
        raise UsageError("bad-choice", "This sketch is spec-first, so no counterexample can change it.")
    if choice == "counterexample" and not (text.strip() or case.rule):
        raise BadAnswer("bad-choice", "A counterexample needs its general rule.", part="text")
    archived = [name for name in details["contradicts"] if name not in details.get("contradicts_known", [])]
    contradicted = archived if expected is None else []
    if details["archived"] and corrected.claim != case.claim:
        contradicted = [case.id]
    if choice == "defect" and contradicted:
        advice = "Choose counterexample to supersede that, or dismiss this case."
        raise UsageError("bad-choice", f"That contradicts {some(contradicted)}, so it is no defect. {advice}")


def check_tempting(decision: Decision, choice: str, expected: Any, tempting: Any) -> None:
    """Raise `UsageError` unless an answer that `check_answer` passed can carry this tempting output."""
    if decision.raised.kind != "failure" or choice == "dismiss":
        raise UsageError("bad-choice", "--tempting goes only with defect or counterexample.")
    try:
        case = as_ruled(case_of(decision), expected, tempting)
    except ValidationError as error:
        raise UsageError("bad-choice", f"--{explain(error)}.") from None
    if not case.tempting or not FieldComparison().differences(case.checked, case.tempting):
        raise BadAnswer(
            "bad-choice",
            "A tempting output is a wrong one, so it must differ from the expected one.",
            part="tempting",
        )


def case_of(decision: Decision) -> Case:
    """Return the case of a `failure` decision."""
    return Case.model_validate(decision.raised.details["case"])


def as_ruled(case: Case, expected: Any, tempting: Any) -> Case:
    """Return the case with the outputs that a person gave, where they gave any."""
    case = case.corrected(expected)
    return case if tempting is None else Case.model_validate(case.model_dump() | {"tempting": tempting})


def lapse_stale(context: SketchContext) -> None:
    """Withdraw the pending decisions whose sketch has changed or is gone, and record the edit.

    A case that waits its turn stays while the sketch changes, and all stay while it cannot be read.
    """

    @cache
    def current(name: str) -> Sketch | UsageError:
        try:
            sketch = context.read(name)
            context.history(name).record_state(sketch)
        except UsageError as error:
            return error
        return sketch

    @cache
    def waiting(name: str) -> set[str]:
        return {each.decision for each in context.history(name).proposals()}

    for decision in context.store.inbox.pending():
        details = decision.raised.details
        if "wording" not in details or not context.checkout.was_at(Path(details["checkout"])):
            continue
        if isinstance(sketch := current(details["sketch"]), UsageError):
            stale = sketch.reason.code == "no-sketch"
        else:
            stale = details["wording"] != sketch.spec_hash and decision.id not in waiting(sketch.name)
        if stale:
            context.store.inbox.lapse(decision.id, LAPSED)
