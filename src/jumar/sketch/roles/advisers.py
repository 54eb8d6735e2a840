"""The models that advise a person: the specification oracle, the reviewer and the auditor."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from jumar.models.protocol import Model, Query
from jumar.models.replies import parse_reply
from jumar.sketch.cases.case import digest, shown
from jumar.sketch.events import AdviserRole, Consulted
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.spec.definition import Sketch
from jumar.store import Journal, Ledger
from jumar.templates import render


class Suggestion(BaseModel):
    choice: Literal["defect", "counterexample", "dismiss"]
    reason: str = ""
    rule: str = ""
    leaves_open: str = ""


class OutputReview(BaseModel):
    reason: str = ""
    verdict: Literal["pass", "fail", "needs-authority"]


class CodeAudit(BaseModel):
    style: list[str] = []
    unstated: list[str] = []


@dataclass(frozen=True)
class Adviser:
    """A model whose opinions are recorded, so that a resumed run does not ask again. It approves nothing."""

    model: Model
    journal: Journal

    def suggest(self, sketch: Sketch, outcome: CaseOutcome) -> dict[str, Any] | None:
        """Return the oracle's advice on a failure, or None if its reply cannot be read."""
        return self._consult("oracle", Suggestion, sketch=sketch, outcome=outcome)

    def review(self, sketch: Sketch, outcomes: list[CaseOutcome]) -> list[dict[str, Any]]:
        """Return the reviews that are not `pass`. The reviewer sees no approved output."""
        doubts = []
        for outcome in outcomes:
            values = {"sketch": sketch, "input": outcome.case.input, "output": outcome.output}
            opinion = self._consult("reviewer", OutputReview, **values)
            review = opinion or {"verdict": "unreadable", "reason": "The reviewer's reply could not be read."}
            if review["verdict"] != "pass":
                doubts.append({"id": outcome.case.id, **review})
        return doubts

    def audit(self, sketch: Sketch) -> dict[str, Any] | None:
        """Return the auditor's remarks on the projection, or None if its reply cannot be read."""
        anchors, projection = sketch.texts(sketch.anchors), sketch.texts(sketch.projection)
        return self._consult("auditor", CodeAudit, sketch=sketch, anchors=anchors, projection=projection)

    def _consult(self, role: AdviserRole, form: type[BaseModel], **values: Any) -> dict[str, Any] | None:
        prompt, about = _question(self.model.name, role, **values)
        if recorded := self.journal.last(Consulted, subject=about):
            return recorded.opinion
        self.journal.note(f"Asking the {role}, {self.model.name}")
        reply = self.model.complete(Query(prompt, schema=form.model_json_schema()))
        parsed = parse_reply(reply.text, form)
        opinion = parsed.model_dump() if parsed else None
        self.journal.record(
            Consulted(role=role, about=about, model=self.model.name, opinion=opinion, usage=reply.usage)
        )
        return opinion


def review_on_record(ledger: Ledger, model: str, sketch: Sketch, outcome: CaseOutcome) -> str | None:
    """Return the model's last verdict on this output under the sketch's present text, if any."""
    _, about = _question(model, "reviewer", sketch=sketch, input=outcome.case.input, output=outcome.output)
    found = ledger.entries(Consulted, subject=about, newest_first=True, limit=1)
    return next((entry.event.opinion["verdict"] for entry in found if entry.event.opinion), None)


def _question(model: str, role: str, **values: Any) -> tuple[str, str]:
    """Return the prompt, and the subject under which its answer is recorded."""
    prompt = render(f"sketch/prompts/{role}.md", shown=shown, **values)
    return prompt, digest(model, prompt)
