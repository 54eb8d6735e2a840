"""`behaviour-changed`: a call ends otherwise than it did, and no test says that it should."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from jumar.admission.evidence import TestKey
from jumar.findings.behaviour.comparison import Aspect, Pair, changed_arguments, differences, paired
from jumar.findings.behaviour.describing import example, sentence
from jumar.findings.behaviour.effects import effects
from jumar.findings.behaviour.nearby import search_nearby
from jumar.findings.behaviour.substitutes import holds_the_same
from jumar.findings.experiments import OutOfTime
from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation, file_of
from jumar.findings.values import is_lazy, language_of, public_input, same_input

MOST_PER_FUNCTION = 3
TRIED_AGAIN = 3  # calls of each group

_GRAVE = (Aspect.ARGUMENT, Aspect.LAZY, Aspect.EXCEPTION, Aspect.TYPE)
_STEADY = (Aspect.ARGUMENT, Aspect.LAZY)  # neither the clock nor chance brings these about
_WRONG_INPUT = ("TypeError", "AttributeError")
_CRASHES = (
    *_WRONG_INPUT,
    "IndexError",
    "KeyError",
    "ZeroDivisionError",
    "UnboundLocalError",
    "StopIteration",
)
_CONVERTIBLE = ("bool", "int", "float", "list", "tuple", "set", "frozenset", "dict", "str")


class Group(NamedTuple):
    """Differences that one finding stands for."""

    function: str
    aspect: Aspect
    transition: tuple[str, str] | None


def find(case: Investigation) -> Iterator[Finding]:
    if not case.compared_functions:
        return
    comparison = _Comparison(case)
    try:
        comparison.compare_own_calls()
        if case.experiments.can_confine:
            comparison.compare_nearby_calls()
    except OutOfTime:
        yield from comparison.conclude()
        raise
    yield from comparison.conclude()


@dataclass
class _Comparison:
    case: Investigation
    pairs: list[Pair] = field(default_factory=list)
    varied: list[Pair] = field(default_factory=list)
    found: dict[Group, Pair] = field(default_factory=dict)
    stated: dict[Group, str] = field(default_factory=dict)  # by which test's file
    noisy: set[str] = field(default_factory=set)
    steady_in_kind: set[str] = field(default_factory=set)

    def compare_own_calls(self) -> None:
        case = self.case
        every = paired(case.calls(case.baseline), case.calls(case.new))
        usable = case.new.passed & (case.baseline.passed | case.proof)
        self.pairs = [
            p for p in every if p.test in usable and (not p.new.inner or case.is_public(p.function))
        ]
        self.noisy |= {pair.function for pair in self.pairs if pair.uses_chance}
        groups: defaultdict[Group, list[Pair]] = defaultdict(list)
        for pair in sorted(
            self._differing, key=lambda pair: (pair.test in case.proof, pair.new.inner, pair.size)
        ):
            for group in self._unasked(pair):
                groups[group].append(pair)
        steady = self._steady([pair for members in groups.values() for pair in members[:TRIED_AGAIN]])
        for group, members in groups.items():
            for pair in [each for each in members[:TRIED_AGAIN] if each in steady][:1]:
                if not case.policy.same_behaviour and (test := self._stating_test(group, pair)):
                    self.stated[group] = test
                if group not in self.stated or pair.test not in case.proof:
                    self.found[group] = pair

    def compare_nearby_calls(self) -> None:
        nearby = search_nearby(self.case, self.pairs, self._nearby_group)
        self.noisy |= nearby.noisy
        self.steady_in_kind, self.varied = nearby.steady_in_kind, nearby.tried
        for pair in nearby.pairs:
            self.found.setdefault(_group(pair, pair.aspects[0]), pair)

    def conclude(self) -> Iterator[Finding]:
        """Yield the findings, and leave the effects and what was not compared with the case."""
        case = self.case
        steady = (
            [p for p in pairs if p.function not in self.noisy] for pairs in (self._differing, self.varied)
        )
        case.effects += effects(case, *steady)
        compared = {pair.function for pair in self.pairs if pair.is_comparable or pair.aspects}
        inner = {call.function for _, call in case.calls(case.new) if call.inner} if self.pairs else set()
        existed = {function for function in case.functions if case.versions(function)[0]}
        case.left_out(
            "Not compared, as no test gave a result to compare on both trees", existed - compared - inner
        )
        case.left_out("Values not compared, as they change from one call to the next", self.noisy)
        by_function: defaultdict[str, list[Finding]] = defaultdict(list)
        for group, pair in self.found.items():
            keeps_kind = group.aspect in _GRAVE and group.function in self.steady_in_kind and not pair.variant
            if group.function not in self.noisy or group.aspect in _STEADY or keeps_kind:
                by_function[group.function].append(self._finding(group, pair))
        for findings in by_function.values():
            yield from sorted(findings, key=lambda finding: not finding.holds)[:MOST_PER_FUNCTION]

    @cached_property
    def _differing(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.aspects]

    @cached_property
    def _asked(self) -> list[Pair]:
        """The differences in the tests that went from red to green."""
        proof = set() if self.case.policy.same_behaviour else self.case.proof
        return [pair for pair in self._differing if pair.test in proof]

    def _unasked(self, pair: Pair) -> Iterator[Group]:
        """Yield the groups of a test's own call, but not for the values that the patch is meant to change."""
        is_proof = pair.test in self.case.proof and not self.case.policy.same_behaviour
        for aspect in filter(
            lambda aspect: aspect is not Aspect.STATE or self._state_matters(pair), pair.aspects
        ):
            if aspect is Aspect.VALUE and Aspect.TYPE in pair.aspects:
                continue
            if aspect is Aspect.ARGUMENT and "raised" in pair.before and not self._left_arguments(pair):
                continue
            if _reversal(pair, aspect) or not (is_proof or (aspect not in _GRAVE and self._asking(pair))):
                yield _group(pair, aspect)

    def _state_matters(self, pair: Pair) -> bool:
        """Return whether to report state. A patch that is no refactor may keep what it likes in private."""
        before, after = (
            public_input(outcome.get("after", pair.input)) for outcome in (pair.before, pair.after)
        )
        return self.case.policy.same_behaviour or not same_input(before, after)

    def _left_arguments(self, pair: Pair) -> bool:
        """Return whether the start's function was seen to return, and never to change an argument."""
        calls = [call for _, call in self.case.calls(self.case.baseline) if call.function == pair.function]
        changing = any(changed_arguments(call.input, call.outcome) for call in calls)
        return not changing and any("returned" in call.outcome for call in calls)

    def _changed_before(self, pair: Pair) -> bool:
        """Return whether the start's function changed those very arguments in place, in other calls."""
        calls = (call for _, call in self.case.calls(self.case.baseline) if call.function == pair.function)
        usual = {name for call in calls for name in changed_arguments(call.input, call.outcome)}
        return usual >= changed_arguments(pair.input, pair.after).keys()

    def _asking(self, pair: Pair) -> bool:
        asked = (each for each in self._asked if each.function == pair.function)
        return any(same_input(each.input, pair.input) for each in asked)

    def _steady(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Run the pairs' tests again on both trees, and return those that end as they did."""
        if not pairs:
            return []
        case, tests = self.case, {pair.test for pair in pairs}
        trials = [
            case.experiments.run(tree, tests, plan, confined=False, attempt=1) for tree, plan in case.sides
        ]
        again = {(p.test, p.function, p.new.order): p for p in paired(*map(case.calls, trials))}
        steady = []
        for pair in pairs:
            if second := again.get((pair.test, pair.function, pair.new.order)):
                sames = ((pair.before, second.before), (pair.after, second.after))
                if any(
                    a != b and differences(pair.input, a, b, language_of(pair.function)) for a, b in sames
                ):
                    self.noisy.add(pair.function)
                steady += [pair] * (second.aspects == pair.aspects)
            elif any(trial.timed_out for trial in trials):
                raise OutOfTime
        return steady

    def _stating_test(self, group: Group, pair: Pair) -> str | None:
        """Return the file of a test that went from red to green, and asks for this very difference."""
        case = self.case
        tests = case.proof & case.entering([group.function])
        if reversal := _reversal(pair, group.aspect):
            noticed = self._noticing(group.function, reversal, tests)
        elif group.aspect in _GRAVE:
            noticed = {each.test for each in self._asked if _group(each, each.aspects[0]) == group}
            calls = ((test, call) for test, call in case.calls(case.new) if test in tests)
            noticed |= {
                t for t, c in calls if c.function == group.function and same_input(c.input, pair.input)
            }
            if "raised" in pair.after and language_of(group.function) == "python":
                noticed = self._noticing(group.function, pair.transition[1], noticed)
        else:
            noticed = set()
        return file_of(min(noticed)) if noticed else None

    def _noticing(self, function: str, reversal: str, tests: set[TestKey]) -> set[TestKey]:
        """Return those of the tests that fail once the recorder takes an aspect of the calls back."""
        case = self.case
        plan = case.new_plan.model_copy(update={"revert": {function: reversal}})
        return tests and case.experiments.run(case.patch.new, tests, plan, confined=False).failed & tests

    def _nearby_group(self, pair: Pair) -> Group | None:
        """Return the group of a varied call's difference, or None if it is not worth a finding."""
        aspect, policy = pair.aspects[0], self.case.policy
        group, raised = _group(pair, aspect), pair.before.get("raised")
        if group in self.found or group in self.stated or (raised in _WRONG_INPUT and "raised" in pair.after):
            return None
        if aspect is Aspect.STATE and not self._state_matters(pair):
            return None
        if aspect is Aspect.HANG:  # on a larger input, it may only be slower
            return group if pair.size <= Pair(pair.test, pair.old, pair.new).size else None
        if holds_the_same(pair.new.input, pair.input):
            took_it = not differences(pair.input, pair.old.outcome, pair.before, language_of(pair.function))
            refuses = "raised" in pair.after or any(map(is_lazy, pair.input["args"]))  # or has used it up
            changed = refuses and pair.after != pair.new.outcome
            return group if took_it and changed and "returned" in pair.before else None
        if policy.same_behaviour or policy.refactor:
            return group
        asked = [each for each in self._asked if each.function == pair.function]
        if aspect in (Aspect.VALUE, Aspect.STATE):
            return None if asked or pair.function in self._proved else group
        intended = any(
            each.transition[1] == pair.transition[1] for each in asked if each.aspects[0] in _GRAVE
        )
        return None if raised in _CRASHES or (intended and aspect not in _STEADY) else group

    @cached_property
    def _proved(self) -> set[str]:
        """The functions that a test which went from red to green runs, whose values are meant to change."""
        case = self.case
        return {each for each in case.compared_functions if case.proof & case.entering([each])}

    def _finding(self, group: Group, pair: Pair) -> Finding:
        case, test = self.case, self.stated.get(group)
        remark = "No test makes this call." if pair.variant else "No test noticed."
        if test or (case.policy.same_behaviour and pair.test in case.proof and not pair.variant):
            remark = f"{test or file_of(pair.test)} asks for that."
        is_usual = group.aspect is Aspect.ARGUMENT and self._changed_before(pair)
        grave = not pair.variant and group.aspect in _GRAVE and not is_usual
        message = f"{sentence(pair, group.aspect)} {remark}"
        place = case.place_of(group.function)
        finding = case.finding(Code.BEHAVIOUR_CHANGED, *place, message, grave=grave, example=example(pair))
        return finding.model_copy(update={"holds": False}) if test else finding


def _group(pair: Pair, aspect: Aspect) -> Group:
    return Group(
        pair.function, aspect, pair.transition if aspect in (Aspect.EXCEPTION, Aspect.TYPE) else None
    )


def _reversal(pair: Pair, aspect: Aspect) -> str | None:
    """Return how the recorder can take back this aspect alone, if it can. See `RecorderPlan.revert`."""
    if aspect in _STEADY:
        return "lazy" if aspect is Aspect.LAZY else "arguments"
    was, now = pair.transition
    only_type = aspect is Aspect.TYPE and Aspect.VALUE not in pair.aspects and now != "iterator"
    return was if only_type and was in _CONVERTIBLE else None
