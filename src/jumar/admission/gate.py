"""The gate: gathers the evidence that the rules need about a candidate, and applies them."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import takewhile

from jumar.admission.checks import Check, CheckRunner
from jumar.admission.command.recognition import missing_program
from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.faults import MachineFaults
from jumar.admission.flakiness import candidate_needs_rerun, start_needs_rerun
from jumar.admission.results import CheckResult
from jumar.admission.rules import (
    AcceptanceCriteria,
    Assessment,
    CandidateEvidence,
    Status,
    assess,
    passes_starting_suite,
)
from jumar.admission.suite import Suite
from jumar.admission.withheld import Withheld
from jumar.config import SuiteSettings
from jumar.errors import Abstention
from jumar.store import Journal
from jumar.text import redact, some
from jumar.workspace.environment.manifests import lists_packages
from jumar.workspace.trees import LINK, Trees
from jumar.workspace.workspaces import Workspaces

# Returns the assessment as it stands after evidence that only a higher layer can gather.
Refinement = Callable[["Gate", Assessment], Assessment]


class Gate:
    """Judges candidates against one starting tree.

    It remembers evidence by tree, and only while it lives: a resumed run measures again, because the
    machine may have been repaired in between. The `refinements` are applied in order, for as long as the
    assessment is not red: once when a tree is screened, and once when it is certified.
    """

    def __init__(
        self,
        workspaces: Workspaces,
        journal: Journal,
        start: str,
        checks: Sequence[Check],
        suite: SuiteSettings,
        criteria: AcceptanceCriteria,
        refinements: Sequence[Refinement] = (),
    ) -> None:
        self.start = start
        self.journal = journal
        self.criteria = criteria
        self.workspaces = workspaces
        self.definitions = [check.settings for check in checks]
        self.withheld = Withheld(workspaces.trees, start, self.definitions)
        self.check_runner = CheckRunner(workspaces, journal, checks, self.withheld, start)
        checkout = workspaces.checkout
        self.faults = checkout and MachineFaults(self.check_runner, checkout.root, criteria.must_pass)
        self._suite_settings = suite.model_copy(update={"include": [*suite.include, *self.withheld.patterns]})
        self._abridged = any(check.quick or check.withheld for check in self.definitions)
        self._executions: defaultdict[tuple[str, bool, bool], list[Evidence]] = defaultdict(list)
        self._combinations: dict[tuple[str, ...], TreeEvidence] = {}
        self._refinements = refinements
        self._assessment = cache(self._assess)
        self._redact = lambda text: redact(text, workspaces.environments.secrets)
        self._suites: dict[bool, Suite] = {}
        self._start_executions, self._start_lock = self._executions, threading.Lock()

    def share_start_of(self, other: "Gate") -> None:
        """Use and add to the other gate's evidence about the start. Each may have its own thread."""
        self._start_executions, self._start_lock = other._start_executions, other._start_lock

    def screen(self, tree: str) -> Assessment:
        """Assess `tree` by the checks that every candidate gets."""
        return self._assessment(tree, False)

    def judge(self, tree: str) -> Assessment:
        """Screen `tree`, and certify it too where the checks that were left out could change the answer."""
        screened = self.screen(tree)
        return self.certify(tree) if self._abridged and screened.status is not Status.RED else screened

    def certify(self, tree: str) -> Assessment:
        """Assess `tree` by every check, run afresh in a slot that no search has used."""
        return self._assessment(tree, True)

    @property
    def suite(self) -> Suite:
        """The starting suite. It is known once a tree has been assessed."""
        return self._suites[max(self._suites)]

    def backported(self, evidence: CandidateEvidence) -> TreeEvidence:
        """Return the evidence about the starting code under the candidate's suite."""
        return self._confirmed(
            evidence.change.backported, evidence.own, evidence.own.executions[0].certifying
        )

    def apply_rules(self, evidence: CandidateEvidence) -> Assessment:
        """Return what the rules say, after running the candidate's tests on the start if proof needs that."""
        assessment, measured = assess(evidence, self.criteria), (self.start, evidence.own.tree)
        if assessment.status is Status.UNPROVEN and evidence.change.backported not in measured:
            return assess(replace(evidence, backported=self.backported(evidence)), self.criteria)
        return assessment

    def _assess(self, tree: str, certifying: bool) -> Assessment:
        evidence = self._gather(tree, certifying)
        if self.faults:
            self.faults.require_none(evidence.start, evidence.own, quick=not certifying)
        assessment = self.apply_rules(evidence)
        for refine in self._refinements:
            if assessment.status is not Status.RED:
                assessment = refine(self, assessment)
        return assessment

    def _gather(self, tree: str, certifying: bool) -> CandidateEvidence:
        trees = self.workspaces.trees
        with self._start_lock:
            if tree == self.start and certifying and not self._measured(tree, True):
                self._execute(tree, True, certifying=True)  # it then serves as the start's evidence as well
            start = self._baseline(self.start, certifying)
        change = self._suite(certifying, start.results.values()).compare(tree)
        own = self._candidate(tree, certifying)
        _require_measurable(start, own)
        restored = own if change.restored == tree else self._candidate(change.restored, certifying)
        with self._start_lock:
            start = self._confirmed(self.start, restored, certifying)
        evidence = CandidateEvidence(start, own, change, restored, redact=self._redact)
        evidence = self._with_starting_packages(evidence, certifying) or evidence
        evidence = self._with_silencers(evidence, certifying)
        if links := _new_links_out(trees, self.start, tree):
            unlinked = self._candidate(trees.edit(tree, dict.fromkeys(links)), certifying)
            evidence = replace(evidence, links_out=links, unlinked=unlinked)
        return evidence

    def _with_starting_packages(
        self, evidence: CandidateEvidence, certifying: bool
    ) -> CandidateEvidence | None:
        """Return the evidence with the starting packages put back too, if the starting suite needs them."""
        if passes_starting_suite(evidence, self.criteria) or self._is_red(evidence):
            return None
        trees, restored = self.workspaces.trees, evidence.change.restored
        lists = {path: old for path, old, _ in trees.changes(self.start, restored) if lists_packages(path)}
        if lists:
            with suppress(Abstention):  # those packages cannot be had
                earlier = self._candidate(trees.edit(restored, lists), certifying)
                evidence = replace(evidence, restored=earlier, starting_packages=True)
        return evidence if passes_starting_suite(evidence, self.criteria) else None

    def _with_silencers(self, evidence: CandidateEvidence, certifying: bool) -> CandidateEvidence:
        """Count the candidate's new directives as edits to the suite, if a check fails without them."""
        if self._is_red(evidence) or not (silencers := self.suite.silencers(evidence.own.tree)).found:
            return evidence
        if self._is_red(replace(evidence, own=self._candidate(silencers.tree, certifying))):
            return replace(evidence, change=evidence.change.silenced_by(silencers))
        return evidence

    def _is_red(self, evidence: CandidateEvidence) -> bool:
        return assess(evidence, self.criteria).status is Status.RED

    def _candidate(self, tree: str, certifying: bool) -> TreeEvidence:
        """Return a candidate's evidence, running the checks again where an outcome changed."""
        executions = self._evidence(tree, certifying, certifying=certifying)
        start = self._baseline(self.start, certifying)
        earlier = self._evidence(tree, False, certifying=False) if certifying else []
        screened = self._combined(earlier) if earlier else None
        while not executions or candidate_needs_rerun(
            start, self._combined(executions), self.criteria.reruns, certifying=certifying, screened=screened
        ):
            self._execute(tree, certifying, certifying=certifying)
        return self._combined(executions)

    def _baseline(self, tree: str, full: bool) -> TreeEvidence:
        """Return the evidence about a tree that candidates are compared with."""
        return self._combined(self._measured(tree, full) or [self._execute(tree, full, certifying=False)])

    def _measured(self, tree: str, full: bool) -> list[Evidence]:
        return self._evidence(tree, full, certifying=False) + self._evidence(tree, full, certifying=True)

    def _confirmed(self, tree: str, found: TreeEvidence, certifying: bool) -> TreeEvidence:
        """Return the baseline, run again until its failures can be told from flakiness."""
        proving = certifying and self.criteria.needs_proof
        reruns = self.criteria.reruns
        while start_needs_rerun(self._baseline(tree, certifying), found, reruns, proving=proving):
            self._execute(tree, certifying, certifying=False)
        return self._baseline(tree, certifying)

    def _combined(self, executions: Sequence[Evidence]) -> TreeEvidence:
        """Return what the executions add up to. It is kept, since adding up many tests is slow."""
        key = tuple(evidence.execution for evidence in executions)
        return self._combinations.setdefault(key, TreeEvidence(list(executions)))

    def _evidence(self, tree: str, full: bool, *, certifying: bool) -> list[Evidence]:
        executions = self._start_executions if tree == self.start else self._executions
        return executions[tree, full or not self._abridged, certifying]

    def _execute(self, tree: str, full: bool, *, certifying: bool) -> Evidence:
        evidence = self.check_runner.execute(
            tree, lambda results: self._suite(full, results).hash(tree), full=full, certifying=certifying
        )
        self._evidence(tree, full, certifying=certifying).append(evidence)
        return evidence

    def _suite(self, full: bool, results: Iterable[CheckResult]) -> Suite:
        """Return the suite. It is made from the start's results, which show tests with unusual names."""
        full = full or not self._abridged
        if full not in self._suites:
            tests = [test for result in results for test in result.tests]
            trees = self.workspaces.trees
            self._suites[full] = Suite(trees, self.start, self.definitions, self._suite_settings, tests)
        return self._suites[full]


def _require_measurable(start: TreeEvidence, found: TreeEvidence) -> None:
    """Raise `Abstention` for what is wrong on the starting tree too, which is not the candidate's fault."""
    for name, result in found.results.items():
        if (program := missing_program(result)) and missing_program(start.results[name]):
            raise Abstention("missing-program", f"Check {name} cannot run: {program} is not installed.")
    if start.rewritten and found.rewritten:
        raise Abstention(
            "files-rewritten",
            f"The checks rewrite {some(start.rewritten, 10)}, so their results describe no single tree. "
            "Make the checks leave these files alone, or remove and ignore the files.",
        )


def _new_links_out(trees: Trees, start: str, tree: str) -> list[str]:
    """Return the new links that may lead out of the repository, to what is no part of the tree."""
    links = {path: new for path, _, new in trees.changes(start, tree) if new and new.mode == LINK}
    targets = trees.blobs(list(links.values()))
    return [path for path, target in zip(links, targets, strict=True) if leads_out(path, os.fsdecode(target))]


def leads_out(path: str, target: str) -> bool:
    """Return whether a link at `path` could reach outside the repository, going by its text alone."""
    steps = [step for step in target.split("/") if step not in ("", ".")]
    climbs = len(list(takewhile("..".__eq__, steps)))
    # After a name, ".." climbs from wherever that name leads, and the name may be a link itself.
    return target.startswith("/") or climbs > path.count("/") or ".." in steps[climbs:]
