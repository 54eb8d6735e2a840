"""The gate: gathers the evidence that the rules need about a candidate, and applies them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from jumar.admission.check_runner import CheckRunner
from jumar.admission.checks import Check
from jumar.admission.command.recognition import missing_program
from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.flakiness import candidate_needs_rerun, start_needs_rerun
from jumar.admission.links import new_links_out
from jumar.admission.results import CheckResult
from jumar.admission.rules import AcceptanceCriteria, Assessment, CandidateEvidence, Status, assess
from jumar.admission.suite import Suite
from jumar.admission.withheld import Withheld
from jumar.config import SuiteSettings
from jumar.errors import Abstention
from jumar.store.runs import Journal
from jumar.text import some
from jumar.workspace.workspaces import Workspaces


class Gate:
    """Judges candidates against one starting tree.

    It remembers evidence by tree, and only while it lives: a resumed run measures again, because the
    machine may have been mended in between.
    """

    def __init__(
        self,
        workspaces: Workspaces,
        journal: Journal,
        start: str,
        checks: Sequence[Check],
        suite: SuiteSettings,
        criteria: AcceptanceCriteria,
    ) -> None:
        self.start = start
        self.criteria = criteria
        self.workspaces = workspaces
        self.definitions = [check.settings for check in checks]
        self.withheld = Withheld(workspaces.trees, start, self.definitions)
        self.check_runner = CheckRunner(workspaces, journal, checks, self.withheld, start)
        self._suite_settings = suite.model_copy(update={"include": [*suite.include, *self.withheld.patterns]})
        self._abridged = any(check.quick or check.withheld for check in self.definitions)
        self._executions: defaultdict[tuple[str, bool, bool], list[Evidence]] = defaultdict(list)
        self._assessment = cache(self._assess)
        self._suites: dict[bool, Suite] = {}

    def screen(self, tree: str) -> Assessment:
        """By the checks that every candidate gets."""
        return self._assessment(tree, False)

    def judge(self, tree: str) -> Assessment:
        """As `screen`, and by the full checks too where those that were left out could change the answer."""
        screened = self.screen(tree)
        return self.certify(tree) if self._abridged and screened.status is not Status.RED else screened

    def certify(self, tree: str) -> Assessment:
        """By every check, in executions of their own, in a slot that no search has used."""
        return self._assessment(tree, True)

    def _assess(self, tree: str, certifying: bool) -> Assessment:
        trees = self.workspaces.trees
        if tree == self.start and certifying and not self._evidence(tree, True, certifying=False):
            self._execute(tree, True, certifying=True)  # it then serves as the start's evidence as well
        start = self._baseline(self.start, certifying)
        change = self._suite(certifying, start.results.values()).compare(tree)
        own = self._findings(tree, certifying)
        _require_measurable(start, own)
        restored = own if change.restored == tree else self._findings(change.restored, certifying)
        start = self._confirmed(self.start, restored, certifying)
        evidence = CandidateEvidence(start, own, change, restored)
        if links := new_links_out(trees, self.start, tree):
            unlinked = self._findings(trees.edit(tree, dict.fromkeys(links)), certifying)
            evidence = replace(evidence, links_out=links, unlinked=unlinked)
        assessment = assess(evidence, self.criteria)
        if assessment.status is Status.UNPROVEN and change.transplanted not in (self.start, tree):
            transplanted = self._confirmed(change.transplanted, own, certifying)
            return assess(replace(evidence, transplanted=transplanted), self.criteria)
        return assessment

    def _findings(self, tree: str, certifying: bool) -> TreeEvidence:
        """A candidate's evidence, repeated where an outcome changed."""
        executions = self._evidence(tree, certifying, certifying=certifying)
        start = self._baseline(self.start, certifying)
        earlier = self._evidence(tree, False, certifying=False) if certifying else []
        screened = TreeEvidence(earlier[:]) if earlier else None
        while not executions or candidate_needs_rerun(
            start, TreeEvidence(executions[:]), self.criteria.reruns, certifying=certifying, screened=screened
        ):
            self._execute(tree, certifying, certifying=certifying)
        return TreeEvidence(executions[:])

    def _baseline(self, tree: str, full: bool) -> TreeEvidence:
        """The evidence about a tree that candidates are compared with."""
        known = self._evidence(tree, full, certifying=False) + self._evidence(tree, full, certifying=True)
        return TreeEvidence(known or [self._execute(tree, full, certifying=False)])

    def _confirmed(self, tree: str, found: TreeEvidence, certifying: bool) -> TreeEvidence:
        """As `_baseline`, repeated until its failures can be told from flakiness."""
        proving = certifying and self.criteria.needs_proof
        while start_needs_rerun(
            self._baseline(tree, certifying), found, self.criteria.reruns, proving=proving
        ):
            self._execute(tree, certifying, certifying=False)
        return self._baseline(tree, certifying)

    def _evidence(self, tree: str, full: bool, *, certifying: bool) -> list[Evidence]:
        return self._executions[tree, full or not self._abridged, certifying]

    def _execute(self, tree: str, full: bool, *, certifying: bool) -> Evidence:
        evidence = self.check_runner.execute(
            tree, lambda results: self._suite(full, results).hash(tree), full=full, certifying=certifying
        )
        self._evidence(tree, full, certifying=certifying).append(evidence)
        return evidence

    def _suite(self, full: bool, results: Iterable[CheckResult]) -> Suite:
        """Made from the first results, which are the start's: they show tests that have unusual names."""
        full = full or not self._abridged
        if full not in self._suites:
            tests = [test for result in results for test in result.tests]
            trees = self.workspaces.trees
            self._suites[full] = Suite(trees, self.start, self.definitions, self._suite_settings, tests)
        return self._suites[full]


def _require_measurable(start: TreeEvidence, found: TreeEvidence) -> None:
    """What is wrong with the checks on the starting tree as well is no fault of the candidate's."""
    for name, result in found.results.items():
        if (program := missing_program(result)) and missing_program(start.results[name]):
            raise Abstention("missing-program", f"Check {name} cannot run: {program} is not installed.")
    if start.rewritten and found.rewritten:
        raise Abstention(
            "files-rewritten",
            f"The checks rewrite {some(start.rewritten, 10)}, so their results are about no one tree. "
            "Make the checks leave these files alone, or remove and ignore the files.",
        )
