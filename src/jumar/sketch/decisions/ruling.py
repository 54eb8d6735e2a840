"""What a person's ruling on a failure means for the Developer, the gate and the archive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from jumar.sketch.cases.case import Case
from jumar.sketch.cycle import Accepted
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.roles.contract import Authority
from jumar.sketch.roles.developer import DeveloperBrief
from jumar.sketch.spec.archive import Approval, Counterexample
from jumar.sketch.spec.clauses import added_clauses
from jumar.sketch.spec.definition import Sketch
from jumar.workspace.trees import Edits

MOST_LINES = 10


@dataclass(frozen=True)
class Ruling:
    base: Sketch
    original: Case
    outcome: CaseOutcome  # of the case as corrected, under `base`
    choice: Literal["defect", "counterexample", "dismiss", "covered"]
    approval: Approval
    text: str = ""
    decision: str = ""  # where a person made it

    @property
    def case(self) -> Case:
        return self.outcome.case

    @property
    def archived(self) -> list[str]:
        """The keys under which the archive already has the failing case."""
        return [key for key, case in self.base.archive.standing.items() if case.claim == self.original.claim]

    @property
    def supersedes(self) -> list[str]:
        if self.choice != "counterexample":
            return []
        return sorted({*self.base.archive.contradicted_by(self.case), *self.archived})

    def brief(self) -> DeveloperBrief:
        if self.choice != "counterexample":
            return DeveloperBrief(Authority.FIXED, self.outcome)
        return DeveloperBrief(
            Authority.MUST_CHANGE, self.outcome, self._rule, self.case.leaves_open, bool(self.supersedes)
        )

    def cases(self, defects: Sequence[Case]) -> list[Case]:
        """The active case and its guards. Defects repaired under the same wording guard one another."""
        regression = [
            case for key, case in self.base.archive.regression.items() if key not in self.supersedes
        ]
        guards = [*regression, *(defects if self.choice == "defect" else [])]
        return list({case.claim: case for case in [self.case, *guards]}.values())

    def retirement(self) -> Edits:
        """Dismissing a counterexample takes it out of the regression set, and leaves it in the archive."""
        why = self.approval.model_copy(update={"why": self.text})
        return amended(self.base, self.archived, retired=why)

    def archiving(self, accepted: Accepted, generation: int) -> tuple[str | None, Edits]:
        """The new counterexample's key, and the archive's new files."""
        if self.choice != "counterexample":
            lapsed = [key for key in self.archived if not self.base.archive.entries[key].regression]
            return None, amended(self.base, lapsed, regression=True)  # the set did not guard it after all
        entry = Counterexample(
            **self.case.model_dump(exclude={"rule"}),
            rule=self._rule,
            observed=self.outcome.error or self.outcome.output,
            proposed=self.original.claim if self.original.claim != self.case.claim else None,
            approved=self.approval,
            sketch_approved=accepted.sketch_approved,
            clauses=added_clauses(self.base.text, accepted.sketch.text),
            handled_by=_added_lines(self.base, accepted.sketch),
            generation=generation,
            regression=not self._already_guarded(),
            supersedes=self.supersedes,
        )
        key = entry.new_key()
        return key, {self.base.archive_path(key): entry.serialised()}

    @property
    def _rule(self) -> str:
        return self.text.strip() or self.case.rule

    def _already_guarded(self) -> bool:
        """Any other counterexample has exposed a projection that the regression set let through."""
        guards = (case for key, case in self.base.archive.regression.items() if key not in self.supersedes)
        differences = self.base.comparison.differences
        return any(
            g.input == self.case.input and not differences(self.case.checked, g.checked) for g in guards
        )


def amended(sketch: Sketch, keys: Sequence[str], **fields: object) -> Edits:
    entries = sketch.archive.entries
    return {sketch.archive_path(key): entries[key].model_copy(update=fields).serialised() for key in keys}


def recording(sketch: Sketch, outcomes: Sequence[CaseOutcome]) -> Edits:
    """Keeps the model's replies for what the archive holds, and for nothing else."""
    held = (outcome for outcome in outcomes if sketch.archive.holds(outcome.case))
    used = {p: text.encode() for o in held for p, text in o.replies.items()}
    stale = dict.fromkeys(path for path in sketch.inside("replies") if path not in used)
    return stale | {path: content for path, content in used.items() if path not in sketch.files}


def _added_lines(old: Sketch, new: Sketch) -> dict[str, list[str]]:
    """Lines can be found again after they move, as their numbers could not."""
    before, added = old.texts(old.projection), {}
    for path, text in new.texts(new.projection).items():
        known = {"", *map(str.strip, before.get(path, "").split("\n"))}
        added[path] = [line[:200] for line in map(str.strip, text.split("\n")) if line not in known][
            :MOST_LINES
        ]
    return {path: lines for path, lines in added.items() if lines}
