"""Calls the changed functions of both trees with inputs near those of the tests, and keeps what differs."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Protocol

from jumar.admission.evidence import TestKey
from jumar.findings.behaviour.comparison import Aspect, Pair, differences, shared_input
from jumar.findings.behaviour.substitutes import substitutes
from jumar.findings.experiments import Experiments
from jumar.findings.recording import Input, Outcome, RecorderPlan, Seed
from jumar.findings.source import Function, ancestors, text_of, walk
from jumar.findings.values import key, language_of
from jumar.findings.variation import Constant, random_variations, simpler, variations

MAX_FUNCTIONS = 30
SEEDS = 4  # for each function
VARIANTS = 1_600  # for each function, where the input is plain data
VARIANTS_WITH_OBJECTS = 200  # each of these costs a process
MOST_VARIANTS = 8_000
REPEATS = 8  # of a test's own input, to see whether the function agrees with itself
SHRINKS = 60

_NUMBERS = ("integer", "float", "number")
_TEXTS = ("string_content", "string_fragment")

Trials = list[tuple[Pair, list[Input]]]  # each seed, with the inputs to try in its place


class TwoTrees(Protocol):
    """Two versions of the code under the same tests, such as the start and a candidate."""

    @property
    def experiments(self) -> Experiments: ...

    @property
    def sides(self) -> Sequence[tuple[str, RecorderPlan]]:
        """The old tree and then the new one, each with the plan that records it."""

    def versions(self, function: str) -> tuple[Function | None, Function | None]:
        """Return a recorded function as the old tree has it, and as the new one does."""

    def left_out(self, why: str, functions: Collection[str]) -> None:
        """Note what was not checked about those functions, if there are any."""


@dataclass
class Nearby:
    """What the varied calls showed."""

    pairs: list[Pair] = field(default_factory=list)  # the smallest steady difference of each group
    tried: list[Pair] = field(default_factory=list)  # every varied call
    noisy: set[str] = field(default_factory=set)  # functions that disagree with themselves
    steady_in_kind: set[str] = field(default_factory=set)  # each input, repeated, gave one kind of outcome


def search_nearby(
    case: TwoTrees, pairs: Sequence[Pair], group_of: Callable[[Pair], Hashable | None]
) -> Nearby:
    """Vary the inputs of some of the pairs. `group_of` sorts a difference, or gives None to ignore it."""
    by_function: defaultdict[str, list[Pair]] = defaultdict(list)
    for pair in (pair for pair in pairs if pair.test.test and "timeout" not in pair.before):
        by_function[pair.function].append(pair)
    chosen = list(by_function.values())[:MAX_FUNCTIONS]
    trials = [trial for own in chosen for trial in _trials(case, own, MOST_VARIANTS // len(chosen))]
    case.left_out(
        "Not called with varied arguments, as so many functions changed", [*by_function][MAX_FUNCTIONS:]
    )
    first = tried(case, trials, attempt=0)
    nearby = Nearby(tried=first)
    suspects = [pair for group in _grouped(first, group_of) for pair in group[:3]]
    again = tried(case, [(pair, list(_second_inputs(pair))) for pair in suspects], attempt=1)
    nearby.noisy = _unsteady([*first, *again])
    kinds = {(*_call_of(pair), pair.transition) for pair in [*first, *again]}
    counts = Counter(each[:-1] for each in kinds)
    nearby.steady_in_kind = {call[1] for call in counts} - {call[1] for call, n in counts.items() if n > 1}
    nearby.pairs = [group[0] for group in _grouped(again, group_of)]
    return nearby


def _trials(case: TwoTrees, pairs: Sequence[Pair], most: int) -> Iterator[tuple[Pair, list[Input]]]:
    """Choose seeds among one function's calls, and yield each with its variants."""
    distinct = sorted({key(pair.input): pair for pair in pairs}.values(), key=lambda pair: pair.size)
    ordinary = [pair for pair in distinct if "raised" not in pair.before] or distinct
    spread = ordinary[:: max(1, len(ordinary) // SEEDS)][-SEEDS:]
    seeds = [*[pair for pair in distinct if pair.aspects and pair not in spread][:1], *spread]
    others = [shared_input(pair) for pair in distinct[:: max(1, len(distinct) // 30)]]
    old, new = case.versions(function := pairs[0].function)
    constants = _constants([old, new])
    for seed in seeds:
        known = shared_input(seed)
        has_objects = re.search(r'"fields"|"\$lazy"|"\$repr": ""', json.dumps(known))
        count = min(most, VARIANTS_WITH_OBJECTS if has_objects else VARIANTS) // len(seeds)
        single = (each for _, each in islice(variations([known], constants), 1, count // 2))
        varied = chain(single, random_variations(known, others, constants, count))
        unique = {key(each): each for each in islice(varied, count)}
        other_types = substitutes(known, old, language_of(function))
        yield seed, [*[known] * REPEATS, *other_types, *unique.values()]


def _constants(versions: Sequence[Function | None]) -> list[Constant]:
    """Return the numbers and short texts of a function, first those that only one version has."""
    found: list[dict[Constant, None]] = []
    for function in filter(None, versions):
        own: dict[Constant, None] = {}
        found.append(own)
        for node in walk(function.body):
            with suppress(ValueError):
                if node.type in _NUMBERS and abs(number := json.loads(text_of(node))) < 10**9:
                    own[number] = None
                elif node.type in _TEXTS and len(text := text_of(node)) <= 12:
                    own[text.encode("latin-1", "backslashreplace").decode("unicode_escape")] = None
                elif node.type == "regex_pattern":
                    own |= dict.fromkeys(re.findall(r"\\(\W)", text_of(node)))  # the signs that it looks for
    every = {constant: None for own in found for constant in own}
    ordered = sorted(every, key=lambda constant: all(constant in own for own in found))
    return list(dict.fromkeys([*ordered[:16], *_signs_around(versions[-1])]))


def _signs_around(function: Function | None) -> list[str]:
    """Return the marks, such as "?", that the function's file has most often as a whole text."""
    file = [*ancestors(function.node)][-1:] if function else []
    texts = (text_of(node) for root in file for node in walk(root) if node.type in _TEXTS)
    return [sign for sign, _ in Counter(t for t in texts if re.fullmatch(r"[^\w\s\\]", t)).most_common(6)]


def _second_inputs(pair: Pair) -> Iterator[Input]:
    if Aspect.HANG in pair.aspects:
        yield pair.input
        return
    for given in [pair.input, *islice(simpler(pair.input), SHRINKS)]:
        yield from (given, given)


def tried(case: TwoTrees, trials: Trials, attempt: int) -> list[Pair]:
    """Return a pair for each input that has an outcome on both trees."""
    if not trials:
        return []
    share = case.experiments.seconds_left / 5 / len(trials)
    limits = {"seconds": min(max(share, 0.1), 3), "call_seconds": 0.5 if attempt else 0.05}
    tests, sides = {pair.test for pair, _ in trials}, case.sides

    def outcomes(is_new: bool) -> dict[tuple[int, int], Outcome]:
        seeds = []
        for pair, variants in trials:
            call = pair.new if is_new else pair.old
            place = {"test": call.runner_id, "function": call.function, "order": call.order}
            seeds.append(Seed.model_construct(**place, **limits, input=shared_input(pair), variants=variants))  # type: ignore[arg-type]
        tree, plan = sides[is_new]
        plan = RecorderPlan(files=plan.files, seeds=seeds)
        limit = case.experiments.seconds_left / 2
        trial = case.experiments.run(tree, tests, plan, confined=True, timeout=limit, attempt=attempt)
        return {
            place: each for recording in trial.recordings.values() for place, each in recording.varied.items()
        }

    old, new = case.experiments.each(outcomes, [False, True])
    reached = {number for number, _ in old.keys() & new.keys()}
    missed = {pair.function for pair, _ in trials} - {
        trials[n][0].function for n in reached if n < len(trials)
    }
    case.left_out("Not called with varied arguments, as their tests need a service or more time", missed)
    return [
        replace(pair, variant=variant, outcomes=(old[number, index], new[number, index]))
        for number, (pair, variants) in enumerate(trials)
        for index, variant in enumerate(variants)
        if (number, index) in old and (number, index) in new
    ]


def _unsteady(pairs: Sequence[Pair]) -> set[str]:
    """Return the functions that drew a random number, or gave one input two outcomes on one tree."""
    noisy = {pair.function for pair in pairs if pair.uses_chance}
    first: dict[tuple[TestKey, str, int, str], Pair] = {}
    for pair in pairs:
        earlier = first.setdefault(_call_of(pair), pair)
        for one, other in ((earlier.before, pair.before), (earlier.after, pair.after)):
            if one != other and not _agree(pair, one, other):
                noisy.add(pair.function)
    return noisy


def _call_of(pair: Pair) -> tuple[TestKey, str, int, str]:
    return pair.test, pair.function, pair.new.order, key(pair.input)


def _agree(pair: Pair, one: Outcome, other: Outcome) -> bool:
    return "timeout" in other or not differences(pair.input, one, other, language_of(pair.function))


def _grouped(pairs: Sequence[Pair], group_of: Callable[[Pair], Hashable | None]) -> list[list[Pair]]:
    """Return the pairs that differ, in groups, each with its smallest input first."""
    groups: defaultdict[Hashable, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.aspects and (group := group_of(pair)):
            groups[group].append(pair)
    return [sorted(group, key=lambda pair: pair.size) for group in groups.values()]
