"""What the patch is meant to do: the calls that its tests make, which now end otherwise."""

from collections.abc import Iterator, Sequence
from itertools import islice

from jumar.findings.behaviour.comparison import Pair
from jumar.findings.behaviour.describing import before_and_after, example, shown_outcome
from jumar.findings.behaviour.reach import beyond_tests
from jumar.findings.finding import Effect
from jumar.findings.investigation import Investigation, file_of
from jumar.findings.values import call_text, size
from jumar.findings.variation import interleaved

MOST = 8
MOST_PER_FUNCTION = 3
MOST_FURTHER = 3


def effects(case: Investigation, differing: Sequence[Pair], varied: Sequence[Pair]) -> list[Effect]:
    """Return the smallest such calls, a few for each function, and then a few that no test makes."""
    if not (differing or case.proof) or case.policy.same_behaviour:
        return []
    asked = (_distinct(_of(case, function, differing)) for function in case.compared_functions)
    further = (
        islice(_further(case, each, differing, varied), MOST_FURTHER) for each in case.compared_functions
    )
    return [*islice(interleaved(asked), MOST), *islice(interleaved(further), MOST_FURTHER)]


def _further(
    case: Investigation, function: str, differing: Sequence[Pair], varied: Sequence[Pair]
) -> Iterator[Effect]:
    """Yield what else now has another value. Only a reader can tell whether that is meant."""
    if case.policy.refactor or not case.proof & case.entering([function]) or not case.is_public(function):
        return
    path, line = case.place_of(function)
    asked = [pair for pair in differing if pair.function == function]
    known = {example(pair) for pair in asked}
    for pair in beyond_tests([each for each in varied if each.function == function], asked):
        before, after = before_and_after(pair)
        if before != after and example(pair) not in known:
            yield Effect(call=example(pair), before=before, after=after, test="", path=path, line=line)


def _of(case: Investigation, function: str, differing: Sequence[Pair]) -> Iterator[Effect]:
    path, line = case.place_of(function)
    pairs = [pair for pair in differing if pair.function == function and pair.test in case.proof]
    for pair in sorted(pairs, key=lambda pair: (pair.new.inner, pair.size)):
        before, after = before_and_after(pair)
        if before != after:
            yield Effect(
                call=example(pair), before=before, after=after, test=file_of(pair.test), path=path, line=line
            )
    # A call of a new function, or with a new parameter, has no outcome on the start.
    old, new = case.versions(function)
    if (
        pairs
        or function.endswith(".__init__")
        or (old and new and len(old.parameters) >= len(new.parameters))
    ):
        return
    known = {test for test, call in case.calls(case.old) if call.function == function}
    fresh = case.proof - known
    calls = [(t, c) for t, c in case.calls(case.new) if c.function == function and t in fresh]
    for test, call in sorted(calls, key=lambda each: size(each[1].input)):
        if not call.inner:
            after = shown_outcome(function, call.input, call.outcome)
            text = call_text(function, call.input)
            yield Effect(call=text, before="", after=after, test=file_of(test), path=path, line=line)


def _distinct(found: Iterator[Effect]) -> list[Effect]:
    distinct: dict[str, Effect] = {}
    for effect in found:
        distinct.setdefault(effect.call, effect)
        if len(distinct) == MOST_PER_FUNCTION:
            break
    return list(distinct.values())
