"""How far a change reaches: calls that it alters, one small edit away from a call that it leaves alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jumar.findings.behaviour.comparison import Aspect, Pair
from jumar.findings.recording import Input, Value
from jumar.findings.values import key
from jumar.text import shared_length


class Edit(NamedTuple):
    """What turns a test's own argument into the varied one."""

    removed: str
    added: str


def beyond_tests(varied: Sequence[Pair], asked: Sequence[Pair]) -> Iterator[Pair]:
    """Yield varied calls whose value changes, those least like any that a test asks for first.

    Each is one edit from a call that ends as it did, and no two are made by the same edit. There is none
    if most varied calls change, since the tests' own calls then show the rule.
    """
    if sum(bool(pair.aspects) for pair in varied) * 2 > len(varied):
        return iter(())
    known = "".join(key(pair.input.get(group)) for pair in asked for group in ("args", "named"))
    found: dict[Edit, Pair] = {}
    seeds = {id(pair.new): Pair(pair.test, pair.old, pair.new) for pair in varied}  # each is compared once
    for pair in sorted(
        (each for each in varied if each.aspects == [Aspect.VALUE]), key=lambda pair: pair.size
    ):
        if not (own := seeds[id(pair.new)]).aspects and (edit := _edit(own.input, pair.input)):
            found.setdefault(edit, pair)

    def rank(edit: Edit) -> tuple[bool, bool, int]:
        is_sign = edit.added.isascii() and edit.added.isprintable() and not edit.added.strip().isalnum()
        return edit.added in known, not (is_sign and edit.added.strip()), len(edit.removed + edit.added)

    return (found[edit] for edit in sorted(found, key=rank))


def _edit(own: Input, varied: Input) -> Edit | None:
    was, now = map(_arguments, (own, varied))
    changed = [(was[name], now[name]) for name in was.keys() & now.keys() if key(was[name]) != key(now[name])]
    if len(changed) != 1 or own.get("self") != varied.get("self"):
        return None
    before, after = (each if isinstance(each, str) else key(each) for each in changed[0])
    start = shared_length(before, after)
    end = shared_length(before[start:][::-1], after[start:][::-1])
    return Edit(before[start : len(before) - end], after[start : len(after) - end])


def _arguments(given: Input) -> dict[int | str, Value]:
    return {**dict(enumerate(given["args"])), **given.get("named", {}), **given.get("defaults", {})}
