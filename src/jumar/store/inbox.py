"""What waits for a person, and what they decided."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

from jumar.errors import BadAnswer, UsageError
from jumar.store.chain import Row
from jumar.store.ledger import Entry, Event, Ledger
from jumar.store.runs import Journal
from jumar.text import redact, redacted

_REJECT_OR_REVISE = {
    "reject": "the run ends as rejected",
    "revise": "the agent is given your text, and tries again",
}
# Kind of decision: its choices, and what each means.
CHOICES = {
    "failure": {
        "defect": "the sketch already says this, so only the code is wrong",
        "counterexample": "the sketch lacks this rule, or has it wrong",
        "dismiss": "the case is wrong, or out of scope",
    },
    "sketch-change": {
        "approve": "the new wording becomes part of the sketch",
        "reject": "every file is restored, and the Developer is told why",
    },
    "suite-change": {"approve": "the tests may change in this way", **_REJECT_OR_REVISE},
    "unproven": {"approve": "you confirm that the change meets the goal", **_REJECT_OR_REVISE},
    "finding": {"approve": "the change is right as it is, with these findings", **_REJECT_OR_REVISE},
    # Each decision of this kind also offers the attempts' numbers, in its details.
    "disagreement": {"revise": "none is right: the preferred attempt's agent is given your text"},
    "review": {
        "pass": "each output follows from the sketch",
        "fail": "one does not, and the Developer is told why",
    },
    "question": {"answer": "the agent is given your answer, and goes on"},
}


class _AboutDecision(Event):
    id: str

    @property
    def subject(self) -> str:
        return self.id


class Raised(_AboutDecision):
    type = "decision.raised"

    kind: str
    summary: str
    details: dict[str, Any] = {}  # all that a person needs in order to decide


class Decided(_AboutDecision):
    type = "decision.made"

    choice: str
    by: str
    text: str = ""
    expected: Any = None
    tempting: Any = None


class Lapsed(_AboutDecision):
    type = "decision.lapsed"

    why: str


@dataclass(frozen=True)
class Decision:
    run: str
    raised: Raised
    closed: Decided | Lapsed | None = None

    @property
    def id(self) -> str:
        return self.raised.id

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.meanings)

    @property
    def meanings(self) -> dict[str, str]:
        """What each choice means. A `verify` has no goal and no agent, so its decisions lack `revise`."""
        details = self.raised.details
        offered, has_agent = details.get("offered", {}) | CHOICES[self.raised.kind], bool(details.get("goal"))
        return {choice: meaning for choice, meaning in offered.items() if has_agent or choice != "revise"}

    @property
    def answer(self) -> Decided | None:
        return self.closed if isinstance(self.closed, Decided) else None

    @property
    def choice(self) -> str | None:
        return self.answer.choice if self.answer else None

    def as_json(self) -> dict[str, Any]:
        own = self.raised.model_dump(exclude={"details"})
        return own | self.raised.details | own | {"run": self.run, "choices": list(self.choices)}


@dataclass(frozen=True)
class Inbox:
    ledger: Ledger

    def ask(
        self,
        journal: Journal,
        kind: str,
        about: str,
        summary: str,
        details: dict[str, Any],
        *,
        any_run: bool = False,
        **subject: str,
    ) -> Decision:
        """Raise a decision once. Asking again in this run, or with `any_run` in any, just returns it.

        `details` are stored redacted. `subject` joins them exactly, since it is compared later.
        """
        scope = "" if any_run else journal.run
        identity = hashlib.sha256(f"{scope}\n{kind}\n{about}".encode()).hexdigest()[:10]
        if not self.ledger.entries(Raised, subject=identity):
            journal.record(
                Raised(id=identity, kind=kind, summary=redact(summary), details=redacted(details) | subject)
            )
        return self.find(identity)

    def pending(self, run: str | None = None) -> list[Decision]:
        """Return the open decisions, oldest first."""
        rows = self.ledger.query(
            """SELECT * FROM events AS raised WHERE type = ?1 AND (?4 IS NULL OR run = ?4) AND NOT EXISTS (
                   SELECT 1 FROM events WHERE subject != '' AND subject = raised.subject AND type IN (?2, ?3)
               ) ORDER BY seq""",
            [Raised.type, Decided.type, Lapsed.type, run],
        )
        return [Decision(row.run, self.ledger.parse(row, Raised).event) for row in map(Row._make, rows)]

    def of_run(self, run: str) -> list[Decision]:
        return [self._with_outcome(entry) for entry in self.ledger.entries(Raised, run=run)]

    def find(self, identity: str) -> Decision:
        """Return the decision with this id, or the one pending decision whose id begins so."""
        if raised := self.ledger.entries(Raised, subject=identity):
            return self._with_outcome(raised[0])
        matches = [decision for decision in self.pending() if identity and decision.id.startswith(identity)]
        if len(matches) != 1:
            raise UsageError("no-decision", f"{identity!r} names no decision. `jumar inbox` lists them.")
        return matches[0]

    def decide(
        self,
        identity: str,
        choice: str,
        *,
        by: str,
        text: str = "",
        expected: Any = None,
        tempting: Any = None,
    ) -> Decision:
        if "JUMAR_ROLE" in os.environ:
            raise UsageError("agent-cannot-decide", "An agent that Jumar runs cannot make a decision.")
        with self.ledger.transaction():
            decision = self.find(identity)
            _require_open(decision)
            if choice not in decision.choices:
                choices = " or ".join(decision.choices)
                problem = f"This decision takes {choices}, not {choice!r}."
                if choice in CHOICES[decision.raised.kind]:
                    problem += " It comes from `jumar verify`, which has no agent to revise the change."
                raise UsageError("bad-choice", problem)
            if choice == "answer" and not text.strip():
                raise BadAnswer("bad-choice", "The question needs an answer.", part="text")
            answer = Decided(
                id=decision.id, choice=choice, by=by, text=text, expected=expected, tempting=tempting
            )
            self.ledger.append(decision.run, answer)
        return Decision(decision.run, decision.raised, answer)

    def lapse(self, identity: str, why: str) -> None:
        """Withdraw a pending decision, because what it was raised on has changed."""
        with self.ledger.transaction():
            decision = self.find(identity)
            if decision.closed is None:
                self.ledger.append(decision.run, Lapsed(id=decision.id, why=why))

    def _with_outcome(self, raised: Entry[Raised]) -> Decision:
        kinds: tuple[type[Decided | Lapsed], ...] = (Decided, Lapsed)
        closed = self.ledger.entries(*kinds, run=raised.run, subject=raised.event.id)
        return Decision(raised.run, raised.event, closed[0].event if closed else None)


def _require_open(decision: Decision) -> None:
    match decision.closed:
        case Decided(choice=choice, by=by):
            raise UsageError("already-decided", f"{by} has already decided {decision.id}: {choice}.")
        case Lapsed(why=why):
            raise UsageError("decision-lapsed", f"Decision {decision.id} has lapsed: {why}")
