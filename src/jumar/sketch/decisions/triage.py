"""What the kind of a failure means for the Developer, the gate and the archive."""

from dataclasses import dataclass, field
from functools import cached_property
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

    @cached_property
    def archived(self) -> list[str]:
        """The keys under which the archive already has the failing case."""
        claim = self.original.claim
        return [key for key, case in self.base.archive.active.items() if case.claim == claim]

    @cached_property
    def supersedes(self) -> list[str]:
        """The keys of the enforced cases that the ruling replaces. Only a counterexample replaces another."""
        base, claim = self.base, self.original.claim
        keys = {*base.enforced.contradicted_by(self.case), *self.archived}
        keys |= {claim} if claim != self.case.claim and claim in base.known.guarded else set()
        return sorted(
            key for key in keys if self.choice == "counterexample" or key not in base.archive.entries
        )

    def brief(self) -> DeveloperBrief:
        if self.choice != "counterexample":
            return DeveloperBrief(Authority.FIXED, self.outcome)
        return DeveloperBrief(
            Authority.MUST_CHANGE, self.outcome, self._rule, self.case.leaves_open, bool(self.supersedes)
        )

    def cases(self) -> list[Case]:
        """Return the cases to review: the failing one and the regression set."""
        return [self.case, *(case for case in self._regression if case.claim != self.case.claim)]

    def recorded_in(
        self, draft: Sketch, approval: Approval | None = None, generation: int = 0
    ) -> tuple[str | None, Sketch]:
        """Return the key of the new counterexample, if any, and the draft with the ruling in its files."""
        known, why = self.base.known, self.approval.model_copy(update={"why": self.text})
        if self.choice == "dismiss" and self.archived:
            return None, draft.amended(self.archived, retired=why)
        if self.choice == "dismiss":
            return None, draft.with_known([known.ruling("dismissed", self.original, why)])
        replaced = {key: known.guarded[key].case for key in self.supersedes if key in known.guarded}
        if self.choice == "defect" and self.original.expected and self.original.claim != self.case.claim:
            replaced[self.original.claim] = self.original
        by_this = self.approval.model_copy(update={"why": f"Superseded by the ruling on {self.case.id}."})
        draft = draft.with_known(known.ruling("superseded", case, by_this) for case in replaced.values())
        if self.choice == "counterexample":
            return self._archived_in(draft, approval, generation)
        draft = Lineage(self.base).carried_into(draft)  # a person's answer may have changed the text
        if self.archived:  # an archived case that failed again rejoins the regression set
            return None, draft.amended(self.archived, regression=True)
        return None, draft.with_known([known.ruling("defect", self.case, why if why.by else None)])

    def _archived_in(self, draft: Sketch, approval: Approval | None, generation: int) -> tuple[str, Sketch]:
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
            supersedes=[key for key in self.supersedes if key in self.base.archive.entries],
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
