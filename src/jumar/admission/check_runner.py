"""Runs the checks on a tree, outside any agent's reach, and records the evidence."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from jumar.admission.checks import Check
from jumar.admission.evidence import Evidence
from jumar.admission.results import CheckResult
from jumar.admission.withheld import Withheld
from jumar.errors import Abstention
from jumar.store.runs import Journal
from jumar.text import concealer
from jumar.workspace.workspaces import Workspaces
from jumar.workspace.worktree import TooLarge


@dataclass(frozen=True)
class CheckRunner:
    workspaces: Workspaces
    journal: Journal
    checks: Sequence[Check]
    withheld: Withheld
    start: str
    criteria_digests: dict[str, str]

    def purpose(self, name: str) -> str:
        """Return the purpose of slots for `name`. One that held a file never serves a run withholding it."""
        patterns = "\n".join(self.withheld.patterns)
        return f"{name}.{hashlib.sha256(patterns.encode()).hexdigest()[:8]}" if patterns else name

    def execute(
        self, tree: str, suite_hash: Callable[[Sequence[CheckResult]], str], *, full: bool, certifying: bool
    ) -> Evidence:
        """Run the checks and record the evidence. With `full`, run withheld ones too, and no quick ones."""
        visible = [check for check in self.checks if not check.settings.withheld]
        withheld = [check for check in self.checks if check.settings.withheld and full]
        purpose = self.purpose("certify" if certifying else "check")
        run = partial(self._run, quick=not full, is_start=tree == self.start)
        results, rewritten = run(visible, self.withheld.removed_from(tree), purpose)
        hidden_results, hidden_rewritten = run(withheld, tree, "withheld")
        evidence = Evidence(
            tree=self.workspaces.trees.keep(self.journal.run, tree),
            suite=suite_hash([*results, *hidden_results]),
            execution=uuid.uuid4().hex,
            sandbox=self.workspaces.sandbox.name,
            certifying=certifying,
            results=[*results, *hidden_results],
            withheld=[check.settings.name for check in withheld],
            rewritten=[*rewritten, *(["files under a withheld check"] if hidden_rewritten else [])],
            criteria_digests=self.criteria_digests,
        )
        self.journal.record(evidence.concealed(concealer(self.workspaces.environments.secrets)))
        return evidence

    def _run(
        self, checks: Sequence[Check], tree: str, purpose: str, *, quick: bool, is_start: bool
    ) -> tuple[list[CheckResult], list[str]]:
        """Return the results, and the files that the checks rewrote."""
        if not checks:
            return [], []
        results = []
        with self.workspaces.slot(tree, purpose, forget=False) as slot:
            with self.workspaces.environment(slot) as environment:
                # The checkout's dependencies may well be newer than those of the base.
                if (error := environment.dependency_error) and (not is_start or error.code == "setup-failed"):
                    raise Abstention(error.code, error.message)
                for check in checks:
                    self.journal.note(environment.sanitize(f"Running check {check.settings.name}"))
                    results.append(check.run(environment, tree=tree, quick=quick, watch=self.journal.note))
            try:
                left = slot.capture(new_files=False)
            except TooLarge:
                return results, ["a file, to a size past the limit"]
        return results, [change.path for change in self.workspaces.trees.changes(tree, left)]
