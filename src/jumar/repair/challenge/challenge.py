"""Calls the challenger on a tree that passes its checks, and turns its failing tests into findings."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment
from jumar.admission.suite.conventions import CODE, suffix
from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Request, Unparsed
from jumar.findings.finding import Code, Finding, Findings, Policy
from jumar.repair.briefing import check_commands
from jumar.repair.challenge.events import CarriedOver, Challenged, ExposingTest
from jumar.repair.challenge.files import AddedTests, added_text, files_of, source_of
from jumar.repair.challenge.mending import still_failing
from jumar.repair.challenge.settings import trusted_context
from jumar.repair.challenge.trials import Outcomes, Trials
from jumar.repair.plan import RepairPlan
from jumar.runs.lifecycle import ActiveRun
from jumar.templates import render
from jumar.text import clip, count, fenced, one_line, printable, some

PATCH_FILE = ".jumar-change.patch"  # in the challenger's workspace, so that it can run the start's code too
_LONGEST_DIFF = 60_000
_LONGEST_SOURCE = _LONGEST_FAILURE = 1_500
_MOST_FINDINGS = 10  # that the brief lists, and that a version gets
_SEEN = {
    Code.REGRESSION: "passes on the start, and fails with this change",
    Code.INCOMPLETE: "fails with this change, as it does on the start",
}


@dataclass(frozen=True)
class Challenge:
    """The challenge of one certified tree."""

    run: ActiveRun[RepairPlan]
    gate: Gate
    assessment: Assessment
    policy: Policy

    def added_to(self, found: Findings) -> Findings:
        """Return the tree's findings, with those of this round and what earlier rounds' tests still show."""
        journal, tree = self.run.journal, self.assessment.tree
        earlier = [each for each in journal.read(Challenged) if each.tree != tree]
        in_force = [*journal.read(CarriedOver), *earlier]
        tests = [test for each in in_force for test in still_failing(self.gate, each, tree)]
        latest = journal.last(Challenged, subject=tree)
        if not latest and (limit := self._limit_reached(len(earlier))):
            notes = [f"The challenger did not see this version of the change, as {limit}."]
        else:
            latest = latest or journal.record(self._round(found, earlier))
            tests, notes = tests + latest.exposing, latest.not_checked
        findings = [*map(self._finding, self._reported(tests)), *found.findings]
        return found.model_copy(update={"findings": findings, "not_checked": [*found.not_checked, *notes]})

    def _reported(self, tests: Sequence[ExposingTest]) -> list[ExposingTest]:
        """Return the tests that become findings: one case of each, and first those that hold."""
        by_name: dict[TestKey, ExposingTest] = {}
        for test in sorted(tests, key=lambda test: not self._holds(Code(test.code))):
            by_name.setdefault(test.key.without_parameters, test)
        return list(by_name.values())[:_MOST_FINDINGS]

    def _limit_reached(self, rounds: int) -> str | None:
        if rounds >= self.run.plan.run.challenge_rounds:
            return f"it has had its {count(rounds, 'round')}. --challenge-rounds allows more"
        calls = (call for call in self.run.journal.read(AgentCalled) if call.role == "challenger")
        cap = None if any(call.revision > rounds for call in calls) else self.run.budget.exhausted()
        return f"the run has spent its {cap.amount}. {cap.flag} raises the cap" if cap else None

    def _round(self, found: Findings, earlier: Sequence[Challenged]) -> Challenged:
        gate, evidence, journal = self.gate, self.assessment.evidence, self.run.journal
        trees, number = gate.workspaces.trees, len(earlier) + 1
        call = self._call(number, found, earlier)
        began, tree = time.monotonic(), gate.withheld.removed_from(self.assessment.tree)
        left = gate.withheld.removed_from(trees.edit(call.tree, {PATCH_FILE: None}))
        tests = AddedTests.between(gate, tree, left)
        journal.note("Running the challenger's tests")
        outcomes = Trials(gate, evidence.own, evidence.change.backported).outcomes(tests)
        texts = {p: added_text(trees, tree, tests.tree, p) for p in tests.paths if p not in outcomes.unusable}
        exposing = self._exposing(outcomes)

        def files(keys: Iterable[TestKey]) -> set[str]:
            return {path for key in keys for path in files_of(key.test, texts)}

        support = texts.keys() - tests.test_files - files(outcomes.ran)
        needed = files(exposing) | support if exposing else set()
        unasked = {key for key, code in outcomes.exposing.items() if not self._holds(code)}
        dropped = [change.path for change in trees.changes(tests.tree, left)]
        return Challenged(
            round=number,
            tree=self.assessment.tree,
            with_tests=trees.keep(journal.run, tests.tree),
            paths=sorted(needed),
            delivered=sorted(needed - files(outcomes.flaky | unasked)),
            tests=len(outcomes.ran),
            exposing=[self._described(key, outcomes, texts) for key in exposing],
            not_checked=[*map(self._safe, self._left_out(call, tests, outcomes, dropped))],
            usage=call.usage,
            seconds=round(call.seconds + time.monotonic() - began, 3),
        )

    def _call(self, number: int, found: Findings, earlier: Sequence[Challenged]) -> AgentCalled:
        gate, plan, journal = self.gate, self.run.plan, self.run.journal
        trees, evidence = gate.workspaces.trees, self.assessment.evidence
        start, backported, tree = map(
            gate.withheld.removed_from, (gate.start, evidence.change.backported, self.assessment.tree)
        )
        brief = render(
            "repair/challenge/brief.md",
            goal=self.policy.goal.strip(),
            same_behaviour=self.policy.same_behaviour,
            diff=clip(self._safe(trees.diff(start, tree)), _LONGEST_DIFF),
            findings=found.findings[:_MOST_FINDINGS],
            earlier=some([test.name for each in earlier for test in each.exposing], _MOST_FINDINGS),
            commands=check_commands(plan),
            patch_file=PATCH_FILE,
            fenced=fenced,
        )
        patch = trees.diff(backported, tree, binary=True).encode(errors="surrogateescape")
        changed = [change.path for change in trees.changes(start, tree)]
        request = Request(
            journal.run, "challenger", number, brief, changed, progress=journal.note, may_keep=True
        )
        agent = trusted_context(self.run.context, plan).agent(plan.challenger or plan.agent)
        journal.note(f"Round {number}: waiting for the challenger")
        given, purpose = trees.edit(tree, {PATCH_FILE: patch}), gate.check_runner.purpose("challenger")
        return call_agent(agent, request, given, gate.workspaces, journal, purpose=purpose)

    def _exposing(self, outcomes: Outcomes) -> list[TestKey]:
        """Return the tests that later versions must pass. None is of a goal that was not stated."""
        codes = set(self.policy.look_for) - (set() if self.policy.goal.strip() else {Code.INCOMPLETE})
        return [key for key, code in outcomes.exposing.items() if code in codes]

    def _holds(self, code: Code) -> bool:
        return code in self.policy.look_for and self.policy.holds(code, grave=True)

    def _described(self, key: TestKey, outcomes: Outcomes, texts: dict[str, str]) -> ExposingTest:
        source = source_of(key.test, "\n".join(texts[path] for path in files_of(key.test, texts)))
        quoted = {line.strip() for line in source.splitlines()} | {""}  # a runner may print the source too
        failure = "\n".join(
            line for line in outcomes.failures[key].splitlines() if line.strip() not in quoted
        )
        return ExposingTest(
            check=key.check,
            test=self.assessment.evidence.redact(key.test),
            code=outcomes.exposing[key],
            source=clip(self._safe(source), _LONGEST_SOURCE),
            failure=clip(self._safe(failure), _LONGEST_FAILURE),
        )

    def _left_out(
        self, call: AgentCalled, tests: AddedTests, outcomes: Outcomes, dropped: Sequence[str]
    ) -> Iterator[str]:
        if isinstance(call.action, Unparsed):
            yield f"The challenger failed, so the change was not challenged: {one_line(call.action.reason)}"
        if dropped:
            yield f"The challenger's edits to {some(dropped)} were dropped, as it may only add tests."
        if unusable := outcomes.unusable:
            yield f"The challenger's tests in {some(unusable)} do not load or end, so they show nothing."
        elif tests.paths and not outcomes.ran:
            yield f"No check runs a new test in the challenger's {some(tests.paths)}."
        if flaky := sorted(map(str, outcomes.flaky)):
            yield f"The challenger's flaky tests show nothing, and their files are left out: {some(flaky)}."
        if not self.policy.goal.strip():
            yield "The challenger looked only for regressions, as no goal was stated. --goal states one."

    def _finding(self, test: ExposingTest) -> Finding:
        code, example = Code(test.code), f"{test.source}\n\n{test.failure}".strip()
        path, line = self._place(example)
        return Finding(
            code=code,
            path=self._safe(path),
            line=line,
            message=f"The challenger's test {test.name} {_SEEN[code]}.",
            holds=self._holds(code),
            example=example,
        )

    def _place(self, example: str) -> tuple[str, int]:
        """Return the first changed line of the file that the example most likely concerns."""
        trees, start, tree = self.gate.workspaces.trees, self.gate.start, self.assessment.tree

        def likelihood(path: str) -> tuple[bool, ...]:
            is_product = not self.gate.suite.includes(path)
            return is_product, suffix(path) in CODE, path in example, PurePosixPath(path).stem in example

        path = max((change.path for change in trees.changes(start, tree)), key=likelihood)
        hunk = re.search(r"(?m)^@@ \S+ \+(\d+).*\n((?: .*\n)*)", trees.diff(start, tree, [path]))
        return path, max(int(hunk[1]) + hunk[2].count("\n"), 1) if hunk else 1

    def _safe(self, text: str) -> str:
        return printable(self.assessment.evidence.redact(text))
