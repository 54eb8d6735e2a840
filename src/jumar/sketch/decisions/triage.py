"""What the kind of a failure means for the Developer, the gate and the archive."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from jumar.sketch import Case, Sketch
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.roles.contract import Authority
from jumar.sketch.roles.developer import DeveloperBrief
from jumar.sketch.spec.archive import Approval, Counterexample
from jumar.sketch.spec.lineage import Lineage

MAX_LINES = 10


@dataclass(frozen=True)
class Triage:
    """A failing case, and what kind of failure it was decided to be."""

    base: Sketch
    original: Case
    outcome: CaseOutcome  # of the case as corrected, under `base`
    choice: Literal["defect", "counterexample", "dismiss", "covered"]
    approval: Approval = field(default_factory=lambda: Approval(by=""))
    text: str = ""
    decision: str = ""  # its id, if a person decided

    @property
    def case(self) -> Case:
        return self.outcome.case

    @property
    def archived(self) -> list[str]:
        """The keys under which the archive already has the failing case."""
        return [key for key, case in self.base.archive.active.items() if case.claim == self.original.claim]

    @property
    def supersedes(self) -> list[str]:
        if self.choice != "counterexample":
            return []
        return sorted({*self.base.enforced.contradicted_by(self.case), *self.archived})

    def brief(self) -> DeveloperBrief:
        if self.choice != "counterexample":
            return DeveloperBrief(Authority.FIXED, self.outcome)
        return DeveloperBrief(
            Authority.MUST_CHANGE, self.outcome, self._rule, self.case.leaves_open, bool(self.supersedes)
        )

    def cases(self, defects: Sequence[Case]) -> list[Case]:
        """Return the failing case, the regression set and, for a defect, the `defects` repaired earlier."""
        cases = [self.case, *self._regression, *(defects if self.choice == "defect" else [])]
        return list({case.claim: case for case in cases}.values())

    def retired(self) -> Sketch:
        """Return the sketch with the dismissed counterexample retired. Its file stays in the archive."""
        return self.base.amended(self.archived, retired=self.approval.model_copy(update={"why": self.text}))

    def archive_in(
        self, draft: Sketch, approval: Approval | None, generation: int
    ) -> tuple[str | None, Sketch]:
        """Return the key of the new counterexample, if any, and the accepted draft with its new archive."""
        if self.choice != "counterexample":  # an archived case that failed again rejoins the regression set
            return None, draft.amended(self.archived, regression=True)
        differences, case = self.base.comparison.differences, self.case
        same_input = (other for other in self._regression if other.input == case.input)
        clauses, revision = Lineage(self.base).revised(draft.text, self._rule)
        entry = Counterexample(
            **case.model_dump(exclude={"rule"}),
            rule=self._rule,
            observed=self.outcome.error or self.outcome.observed,
            proposed=self.original.claim if self.original.claim != case.claim else None,
            approved=self.approval,
            sketch_approved=approval,
            clauses=clauses,
            revision=revision,
            handled_by=_added_lines(self.base, draft),
            generation=generation,
            regression=all(differences(case.checked, other.checked) for other in same_input),
            supersedes=self.supersedes,
        )
        key = entry.new_key()
        return key, draft.edited({draft.archive_path(key): entry.serialised()})

    @property
    def _rule(self) -> str:
        return self.text.strip() or self.case.rule

    @property
    def _regression(self) -> list[Case]:
        return [case for key, case in self.base.archive.regression.items() if key not in self.supersedes]


def _added_lines(old: Sketch, new: Sketch) -> dict[str, list[str]]:
    """Return the first new lines of each file. Their text, unlike their numbers, survives later edits."""
    before, added = old.texts(old.projection), {}
    for path, text in new.texts(new.projection).items():
        known = {"", *map(str.strip, before.get(path, "").split("\n"))}
        if lines := [line[:200] for line in map(str.strip, text.split("\n")) if line not in known]:
            added[path] = lines[:MAX_LINES]
    return added
