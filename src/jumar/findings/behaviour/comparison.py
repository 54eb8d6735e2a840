"""Pairs the calls of two trees, and says in what ways their outcomes differ. Nothing here runs anything."""

import marshal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from jumar.admission.evidence import TestKey
from jumar.findings.recording import Call, Input, Outcome, Value
from jumar.findings.values import (
    equal,
    is_lazy,
    is_opaque,
    language_of,
    part,
    public,
    public_input,
    same_input,
    size,
    type_of,
)


class Aspect(Enum):
    """A way in which two outcomes differ, the gravest first."""

    ARGUMENT = auto()  # one is newly changed in place
    LAZY = auto()  # an iterator has become a collection
    EXCEPTION = auto()
    TYPE = auto()
    HANG = auto()
    VALUE = auto()
    STATE = auto()  # the receiver or an argument is left otherwise


@dataclass(frozen=True)
class Pair:
    """One input, and its outcome on the start and on the candidate."""

    test: TestKey
    old: Call
    new: Call
    variant: Input | None = None  # the input, if it is not the test's own
    outcomes: tuple[Outcome, Outcome] | None = None  # those of the variant

    @property
    def function(self) -> str:
        return self.new.function

    @property
    def input(self) -> Input:
        return self.variant or self.new.input

    @property
    def before(self) -> Outcome:
        return self.outcomes[0] if self.outcomes else self.old.outcome

    @property
    def after(self) -> Outcome:
        return self.outcomes[1] if self.outcomes else self.new.outcome

    @cached_property
    def size(self) -> float:
        return size({name: each for name, each in self.input.items() if name != "defaults"})

    @cached_property
    def aspects(self) -> list[Aspect]:
        return differences(self.input, self.before, self.after, language_of(self.function))

    @property
    def transition(self) -> tuple[str, str]:
        """The kinds of the two outcomes, such as ("int", "raised KeyError")."""
        language = language_of(self.function)
        return kind_of(self.before, language), kind_of(self.after, language)

    @property
    def is_comparable(self) -> bool:
        """Whether enough is known of the outcomes to tell if they differ."""
        outcomes = (self.before, self.after)
        return "timeout" not in self.before and not any(is_opaque(each.get("returned")) for each in outcomes)

    @property
    def uses_chance(self) -> bool:
        return "chance" in self.before or "chance" in self.after


def paired(old: Iterable[tuple[TestKey, Call]], new: Iterable[tuple[TestKey, Call]]) -> Iterator[Pair]:
    """Pair each of a test's calls of a function with the first one left that has an equal input."""
    waiting: defaultdict[tuple[TestKey, str], list[Call]] = defaultdict(list)
    for test, call in sorted(old, key=lambda each: each[1].order):
        waiting[test, call.function].append(call)
    for test, call in sorted(new, key=lambda each: each[1].order):
        earlier = waiting[test, call.function]
        if earlier and _identical(earlier[0].input, call.input):
            yield Pair(test, earlier.pop(0), call)
            continue
        given = public_input(call.input)  # private state may follow from the patch
        for index, other in enumerate(earlier):
            if same_input(other.input, given):
                yield Pair(test, earlier.pop(index), call)
                break


def differences(given: Input, before: Outcome, after: Outcome, language: str) -> list[Aspect]:
    """Return the ways in which two outcomes of one input differ. If the first did not end, there is none."""
    if "timeout" in before or _identical(before, after):
        return []
    if "timeout" in after:
        return [Aspect.HANG]
    found = [Aspect.EXCEPTION] * (before.get("raised") != after.get("raised"))
    if changed_arguments(given, after).keys() - changed_arguments(given, before).keys():
        found.append(Aspect.ARGUMENT)
    old, new = before.get("returned"), after.get("returned")
    is_eager = not is_lazy(new) and (part(new, "items") is not None or is_opaque(new))
    if Aspect.EXCEPTION in found:
        return found + [Aspect.LAZY] * ("lazy" in before and is_eager)
    if is_lazy(old) and is_eager:
        found.append(Aspect.LAZY)
    elif kind_of(before, language) != kind_of(after, language):
        found.append(Aspect.TYPE)
    if not equal(old, new):
        found.append(Aspect.VALUE)
    changed = "after" in before or "after" in after
    if changed and not found and not same_input(before.get("after", given), after.get("after", given)):
        found.append(Aspect.STATE)
    return found


def _identical(one: Value, other: Value) -> bool:
    """Return quickly whether two values are the very same, as most are. `==` would take True for 1."""
    return marshal.dumps(one, 2) == marshal.dumps(other, 2)  # later versions depend on what is shared


def kind_of(outcome: Outcome, language: str) -> str:
    if "raised" in outcome:
        return f"raised {outcome['raised']}"
    if "returned" not in outcome:
        return "timeout"
    return "iterator" if is_lazy(outcome["returned"]) else type_of(outcome["returned"], language)


def changed_arguments(given: Input, outcome: Outcome) -> dict[int | str, Value]:
    """Return what the call left in each argument that it changed. Writing to a stream changes none."""
    if "after" not in outcome:
        return {}
    was, now = (
        {**dict(enumerate(each["args"])), **each.get("named", {})} for each in (given, outcome["after"])
    )
    kept = (name for name in was.keys() & now.keys() if part(now[name], "text") is None)
    return {name: now[name] for name in kept if not equal(public(was[name]), public(now[name]))}


def shared_input(pair: Pair) -> Input:
    """Return the pair's input with only the fields and defaults that both trees have."""
    old, new = pair.old.input, pair.new.input
    shared = {name: _shared(old.get(name), value) for name, value in new.items()}
    if "defaults" in new:
        common = new["defaults"].items()
        shared["defaults"] = {
            n: each for n, each in common if n in old["defaults"] and old["defaults"][n] == each
        }
    return shared


def _shared(old: Value, new: Value) -> Value:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_shared, old, new))
    if isinstance(old, dict) and isinstance(new, dict) and old.get("$type") == new.get("$type"):
        return {name: _shared(old[name], each) for name, each in new.items() if name in old}
    return new
