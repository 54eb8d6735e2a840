"""Runs the admitted attempts on the same tests and calls, and returns where their answers differ."""

import re
import time
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.findings.api import is_public
from jumar.findings.behaviour.comparison import Aspect, Pair, paired
from jumar.findings.behaviour.describing import example, name_of, shown_outcome
from jumar.findings.behaviour.nearby import search_nearby, tried
from jumar.findings.experiments import Experiments, OutOfTime, Trial
from jumar.findings.finding import Policy
from jumar.findings.investigation import calls_of, file_of
from jumar.findings.kinds.proves_nothing import lacks_name_from
from jumar.findings.patch import Patch
from jumar.findings.recording import RECORDED_LANGUAGES, Outcome, RecorderPlan, WatchedFile
from jumar.findings.source import Function, Source
from jumar.findings.values import equal, key, language_of, public, value_text, without_tokens
from jumar.findings.variation import interleaved
from jumar.findings.watching import watched_in
from jumar.repair.attempts.cases import arguments_of, output_of
from jumar.repair.attempts.events import Answer, Candidate, Compared, Difference
from jumar.text import count, map_text, printable, some
from jumar.workspace.merge import merge_what_fits

MOST_CALLS = 5  # that a person is shown
MOST_TESTS = 5
BUDGETS = 2  # the time for each attempt, as a multiple of that for findings
NOT_COMPARED = "not compared"

_UNSTEADY = "Values not compared, as they change from one call to the next"
# An input with a negative number, or something empty, may be no valid one. So another is shown beside it.
_EDGE = re.compile(r'[\[ ]-\d|\[\]|""')
_CRASH = re.compile(r"(Index|UnboundLocal|Name|Reference)Error|.*('NoneType' object|Cannot read propert)")
_UNDEFINED = re.compile(r"\b(NameError|ReferenceError): |: (command )?not found|cannot find symbol")


def compare(
    gate: Gate, candidates: Sequence[Candidate], policy: Policy, entries: Collection[str] = ()
) -> Compared:
    """Compare the candidates, of which the first is preferred. The caller records the result.

    `entries` are further functions to compare, as "PATH::NAME". Their differences keep their values as JSON.
    """
    began, order = time.monotonic(), [each.attempt for each in candidates]
    if len({each.tree for each in candidates}) < 2:
        return Compared(attempts=order)
    start = gate.screen(gate.start).evidence
    experiments = _experiments(gate, policy, len(candidates))
    comparison = _Comparison(gate, experiments, candidates, entries)
    try:
        comparison.run()
    except OutOfTime:
        experiments.cut_short = True
    if experiments.cut_short:
        comparison.not_checked.append(
            f"The {experiments.seconds:.0f} s to compare attempts ran out. --findings-seconds allows more."
        )

    def safe(text: str) -> str:
        shown = printable(start.redact(text))
        return without_tokens(shown) if experiments.sees_secrets else shown

    found = [*comparison.differing_calls[:MOST_CALLS], *comparison.differing_tests[:MOST_TESTS]]
    return Compared(
        attempts=order,
        differences=[Difference.model_validate(map_text(each.model_dump(), safe)) for each in found],
        calls=comparison.calls,
        not_checked=[*map(safe, dict.fromkeys(comparison.not_checked))],
        seconds=round(time.monotonic() - began, 3),
    )


def fails_another(gate: Gate, owner: Candidate, others: Sequence[Candidate], policy: Policy) -> bool:
    """Return whether any test that `owner` added or edited was seen to fail on one of the others."""
    comparison = _Comparison(gate, _experiments(gate, policy, len(others)), [owner, *others], ())
    with suppress(OutOfTime):
        comparison.compare_tests(owner)
    return bool(comparison.differing_tests)


def _experiments(gate: Gate, policy: Policy, attempts: int) -> Experiments:
    """Return experiments with the time for that many attempts. A short time for findings does not cut it."""
    check_seconds = gate.screen(gate.start).evidence.own.executions[0].seconds
    seconds = max(policy.budget(check_seconds), Policy().budget(check_seconds)) * BUDGETS * attempts
    return Experiments(gate, seconds, unconfined=policy.unconfined)


@dataclass(eq=False)
class _Code:
    """The change to the code that one or more attempts made, under the starting suite."""

    patch: Patch
    attempts: list[int]
    functions: dict[str, Function] = field(default_factory=dict)  # those that are compared, as it has them

    @property
    def plan(self) -> RecorderPlan:
        files: dict[str, WatchedFile] = {}
        for path, _, name in (function.partition("::") for function in self.functions):
            files.setdefault(path, WatchedFile(functions=[])).functions.append(name)
        return RecorderPlan(files=files)


@dataclass(frozen=True, eq=False)
class _Side:
    """One attempt's code under one suite, and a recorded run of it."""

    code: _Code
    tree: str
    trial: Trial

    def fails(self, test: TestKey) -> bool:
        if test.test:
            return test in self.trial.failed
        result = self.trial.results.get(test.check)
        return bool(result and not result.passed and not (result.timed_out or self.trial.faults))


@dataclass(frozen=True)
class _TwoSides:
    """Two sides, as the search for nearby inputs takes them."""

    old: _Side
    new: _Side
    experiments: Experiments
    not_checked: list[str]

    @property
    def sides(self) -> list[tuple[str, RecorderPlan]]:
        return [(side.tree, side.code.plan) for side in (self.old, self.new)]

    def versions(self, function: str) -> tuple[Function | None, Function | None]:
        return self.old.code.functions.get(function), self.new.code.functions.get(function)

    def left_out(self, why: str, functions: Collection[str]) -> None:
        if functions:
            self.not_checked.append(f"{why} (between attempts): {some(sorted(map(name_of, functions)), 5)}.")

    def pairs(self) -> Iterator[Pair]:
        return paired(calls_of(self.old.trial), calls_of(self.new.trial))


class _Comparison:
    """Compares each attempt with the preferred one: under the starting suite, then under each one's tests."""

    def __init__(
        self, gate: Gate, experiments: Experiments, candidates: Sequence[Candidate], entries: Collection[str]
    ) -> None:
        self.gate, self.experiments, self.candidates, self.entries = gate, experiments, candidates, entries
        self.trees, self.visible = gate.workspaces.trees, gate.withheld.removed_from
        self.start = self.visible(gate.start)
        self.differing_calls: list[Difference] = []
        self.differing_tests: list[Difference] = []
        self.not_checked: list[str] = []
        self.calls = 0
        self._compared: set[tuple[_Code, str]] = set()  # each function, after the code in which it was
        self._varied: set[tuple[_Code, str]] = set()
        self._public: set[str] = set()  # the functions that the start offers its users
        by_tree: dict[str, list[int]] = {}
        for each in candidates:
            by_tree.setdefault(gate.suite.compare(each.tree).restored, []).append(each.attempt)
        self.codes = [_Code(Patch(self.trees, self.start, self.visible(t)), n) for t, n in by_tree.items()]

    def run(self) -> None:
        if len(self.codes) < 2:
            return
        self._choose_functions()
        if any(code.functions for code in self.codes):
            checks = [TestKey(name) for name in self.experiments.checks]
            self._compare_calls([self._side(code, code.patch.new, checks) for code in self.codes])
        for candidate in self.candidates:
            self.compare_tests(candidate)
        self._note_gaps()

    def _choose_functions(self) -> None:
        """Give each code its version of every function that any attempt changed."""
        wanted = dict.fromkeys(self.entries)
        for patch in (code.patch for code in self.codes):
            for file in (f for f in patch.product if f.new and f.new.language.name in RECORDED_LANGUAGES):
                existing = {each.name for each in file.old.functions} if file.old else set()
                for name in watched_in(file, partial(is_public, patch, file.path)):
                    wanted[function := f"{file.path}::{name}"] = None
                    if name in existing and is_public(patch, file.path, name):
                        self._public.add(function)
        for code in self.codes:
            for path in dict.fromkeys(function.partition("::")[0] for function in wanted):
                source = Source.of(path, self.trees.read(code.patch.new, path))
                named = {f"{path}::{each.name}": each for each in source.functions} if source else {}
                code.functions |= {function: each for function, each in named.items() if function in wanted}

    def _side(self, code: _Code, tree: str, tests: Collection[TestKey], attempt: int = 0) -> _Side:
        return _Side(
            code, tree, self.experiments.run(tree, tests, code.plan, confined=False, attempt=attempt)
        )

    def compare_tests(self, owner: Candidate) -> None:
        """Run the tests that an attempt added or edited on every attempt's code."""
        change = self.gate.suite.compare(owner.tree)
        known = self.gate.screen(self.gate.start).evidence.own.outcomes
        visible = (test for test in owner.passing if test.check in self.experiments.checks and change.paths)
        tests = {
            test for test in visible if not test.test or test not in known or file_of(test) in change.paths
        }
        if not tests:
            return
        self.gate.journal.note(f"Running the tests of attempt {owner.attempt} on the others")
        sides, suite = [], self.visible(change.backported)
        for code in self.codes:
            tree, conflicts = merge_what_fits(self.trees, self.start, code.patch.new, suite)
            if owner.attempt in code.attempts:
                sides.append(own := self._side(code, self.visible(owner.tree), tests))
            elif conflicts:
                self._not_run(owner, code, f"are amid code that it changes too, in {some(conflicts)}")
            else:
                sides.append(self._side(code, tree, tests))
        tests &= own.trial.passed
        failing = {side: self._failing(owner, own.code, side, tests) for side in sides if side is not own}
        for test in sorted(set().union(*failing.values())):
            answers = {side.code: "passes" for side in sides if test in side.trial.passed}
            answers |= {side.code: "fails" for side, failed in failing.items() if test in failed}
            listed = [Answer(attempt=n, answer=answers.get(code, NOT_COMPARED)) for n, code in self._attempts]
            if not any((each.call, each.answers) == (str(test), listed) for each in self.differing_tests):
                self.differing_tests.append(Difference(call=str(test), answers=listed, test_of=owner.attempt))
        self._compare_calls(sides)

    def _failing(self, owner: Candidate, own: _Code, side: _Side, tests: set[TestKey]) -> set[TestKey]:
        """Return the tests that fail twice on another attempt, and not for lack of the owner's names."""
        failures = {test: side.trial.failure(test) for test in tests if side.fails(test)}
        failed = {
            test
            for test, failure in failures.items()
            if not (lacks_name_from(own.patch, failure) or _UNDEFINED.search(failure))
        }
        if silent := tests - failed - side.trial.passed:
            names = some(sorted(map(str, silent)))
            self._not_run(owner, side.code, f"need a name that it lacks, or gave no result: {names}")
        return failed and set(filter(self._side(side.code, side.tree, failed, attempt=1).fails, failed))

    def _not_run(self, owner: Candidate, code: _Code, why: str) -> None:
        other = code.attempts[0]
        self.not_checked.append(
            f"Tests of attempt {owner.attempt} say nothing of attempt {other}. They {why}."
        )

    def _compare_calls(self, sides: Sequence[_Side]) -> None:
        """Compare the calls that one suite makes, and calls near them, and keep the smallest that differ."""
        self.gate.journal.note("Comparing the attempts' answers")
        rivals = [_TwoSides(sides[0], side, self.experiments, self.not_checked) for side in sides[1:]]
        own = [[pair for pair in rival.pairs() if self._is_shared(pair)] for rival in rivals]
        found = [self._differing(rival, pairs) for rival, pairs in zip(rivals, own, strict=True)]
        reported = {each.function for each in self.differing_calls}
        smallest = _smallest(pair for pairs in found for pair in pairs if pair.function not in reported)
        outcomes = {sides[0].code: [pair.before for pair in smallest]} | {
            rival.new.code: _outcomes(rival, [*recorded, *differing], smallest)
            for rival, recorded, differing in zip(rivals, own, found, strict=True)
        }
        for number, pair in enumerate(smallest):
            known = {code: outcome for code, each in outcomes.items() if (outcome := each[number])}
            self.differing_calls.append(self._difference(pair, known))

    def _is_shared(self, pair: Pair) -> bool:
        """Return whether the call means the same in both. Two helpers may share only their name."""
        return not (pair.old.inner or pair.new.inner) or pair.function in {*self._public, *self.entries}

    def _differing(self, rival: _TwoSides, pairs: Sequence[Pair]) -> list[Pair]:
        """Return the smallest call of each group to which two sides steadily give different answers."""
        code = rival.new.code
        self._compared |= {(code, pair.function) for pair in pairs if pair.is_comparable}
        self.calls += len(pairs)
        noisy = {pair.function for pair in pairs if pair.uses_chance}
        fresh = [pair for pair in pairs if (code, pair.function) not in self._varied]
        found: list[Pair] = []
        try:
            found += self._steady(rival, [pair for pair in pairs if _group(pair)])
            if fresh and self.experiments.can_confine:
                nearby = search_nearby(rival, fresh, _group)
                self._varied |= {(code, pair.function) for pair in nearby.tried}
                self.calls += len(nearby.tried)
                found, noisy = found + nearby.pairs, noisy | nearby.noisy
        except OutOfTime:  # what was found so far still counts
            self.experiments.cut_short = True
        rival.left_out(_UNSTEADY, noisy)
        largest_first = sorted(found, key=lambda pair: -pair.size)
        return [*{_group(pair): pair for pair in largest_first if pair.function not in noisy}.values()]

    def _steady(self, rival: _TwoSides, pairs: Sequence[Pair]) -> list[Pair]:
        """Run the pairs' tests again, and return those that end as they did."""
        if not (tests := {pair.test for pair in pairs}):
            return []
        old, new = (self._side(side.code, side.tree, tests, attempt=1) for side in (rival.old, rival.new))
        again = {(_place(p), key([p.before, p.after])) for p in replace(rival, old=old, new=new).pairs()}
        steady = [pair for pair in pairs if (_place(pair), key([pair.before, pair.after])) in again]
        unsteady = {pair.function for pair in pairs} - {pair.function for pair in steady}
        rival.left_out(_UNSTEADY, unsteady)
        return steady

    def _difference(self, pair: Pair, outcomes: dict[_Code, Outcome]) -> Difference:
        function = next(code.functions[pair.function] for code in outcomes if pair.function in code.functions)
        arguments = arguments_of(function, pair.input) if pair.function in self.entries else None
        answers = []
        for attempt, code in self._attempts:
            outcome = outcomes.get(code)
            value = output_of(outcome) if outcome and arguments is not None else None
            answers.append(Answer(attempt=attempt, answer=_answer(pair, outcome), value=value))
        return Difference(call=example(pair), answers=answers, function=pair.function, arguments=arguments)

    @property
    def _attempts(self) -> list[tuple[int, _Code]]:
        """Each attempt's number and code, in the order of the numbers."""
        return sorted(((n, code) for code in self.codes for n in code.attempts), key=lambda each: each[0])

    def _note_gaps(self) -> None:
        first, *others = self.codes
        shared = {(code, f) for code in others for f in code.functions if f in first.functions}
        if missed := {f for _, f in shared - self._compared if f in self._public or not self._compared}:
            names = some(sorted(map(name_of, missed)), 5)
            self.not_checked.append(f"Not compared between attempts, as no test calls them on each: {names}.")
        files = {file.path: file for code in self.codes for file in code.patch.product}
        recorded = {function.partition("::")[0] for code in self.codes for function in code.functions}
        if rest := sorted(p for p, f in files.items() if p not in recorded and any(h.acts for h in f.hunks)):
            amount = count(len(rest), "file")
            self.not_checked.append(
                f"The attempts were compared only by their tests in {amount}: {some(rest)}."
            )
        if shared and not self.experiments.can_confine:
            self.not_checked.append(
                "The attempts were compared on no varied call, since no sandbox here can discard its writes. "
                "--unconfined-findings tries them all the same."
            )


def _group(pair: Pair) -> Hashable | None:
    """Return the group of a call to which two attempts return different values, or else None.

    A refusal is no answer: most varied inputs that one attempt refuses are not valid at all. A crash of the
    preferred attempt is one, on an ordinary input to which another returns a value.
    """
    if "returned" not in pair.after:
        return None
    is_edge = bool(_EDGE.search(key([pair.input["args"], pair.input.get("named")])))
    if "returned" not in pair.before:
        crashed = _CRASH.match(f"{pair.before.get('raised')}: {pair.before.get('message')}")
        return (pair.function, pair.transition) if crashed and not is_edge else None
    if Aspect.VALUE in pair.aspects:
        return pair.function, pair.transition, is_edge
    return pair.function if _receivers_differ(pair) else None


def _receivers_differ(pair: Pair) -> bool:
    if Aspect.STATE not in pair.aspects:
        return False
    old, new = (public(each.get("after", pair.input).get("self")) for each in (pair.before, pair.after))
    return not equal(old, new)


def _place(pair: Pair) -> tuple[TestKey, str, int]:
    return pair.test, pair.function, pair.old.order


def _smallest(pairs: Iterable[Pair]) -> list[Pair]:
    """Return the smallest calls, each once. The functions take turns."""
    by_function: dict[str, dict[str, Pair]] = {}
    for pair in sorted(pairs, key=lambda pair: pair.size):
        by_function.setdefault(pair.function, {}).setdefault(example(pair), pair)
    return list(interleaved(each.values() for each in by_function.values()))[:MOST_CALLS]


def _outcomes(rival: _TwoSides, made: Sequence[Pair], wanted: Sequence[Pair]) -> list[Outcome | None]:
    """Return the rival's outcome of each wanted call. Try those that are not among the calls that it made."""

    def call(pair: Pair) -> Hashable:
        return _place(pair), key(pair.variant)

    seeds, known = {_place(pair): pair for pair in made}, {call(pair): pair.after for pair in made}
    missing = [(seeds[_place(p)], [p.input]) for p in wanted if _place(p) in seeds and call(p) not in known]
    with suppress(OutOfTime):
        known |= {call(pair): pair.after for pair in tried(rival, missing, attempt=1)}
    return [known.get(call(pair)) for pair in wanted]


def _answer(pair: Pair, outcome: Outcome | None) -> str:
    if outcome is None:
        return NOT_COMPARED
    if "returned" in outcome and "returned" in pair.before and Aspect.VALUE not in pair.aspects:
        receiver = outcome.get("after", pair.input).get("self")
        return f"leaves {value_text(receiver, language_of(pair.function))}"
    return shown_outcome(pair.function, pair.input, outcome)
