"""Puts a pair of outcomes into words."""

from jumar.findings.behaviour.comparison import Aspect, Pair, changed_arguments
from jumar.findings.recording import Input, Outcome
from jumar.findings.values import (
    REDACTED,
    call_text,
    equal,
    first_difference,
    has_secret,
    language_of,
    outcome_text,
    part,
    type_of,
    value_text,
)


def name_of(function: str) -> str:
    return function.partition("::")[2]


def example(pair: Pair) -> str:
    return call_text(pair.function, pair.input, pair.new.input.get("defaults"))


def sentence(pair: Pair, aspect: Aspect) -> str:
    """Return what has changed about the call, in one of the ways in which it differs."""
    name, language = name_of(pair.function), language_of(pair.function)
    if aspect is Aspect.LAZY:
        kind = type_of(pair.after["returned"], language)
        return f"{name} was lazy, and is now {'an' if kind[0] in 'AEIOUaeiou' else 'a'} {kind}."
    if aspect is Aspect.ARGUMENT:
        left = next(iter(changed_arguments(pair.input, pair.after).values()))
        return (
            f"{name} now changes its argument in place, to {_hidden(pair.input, value_text(left, language))}."
        )
    before, after = before_and_after(pair)
    if aspect is Aspect.STATE:
        return f"{name} left {before}, and now leaves {after}."
    was = (
        before.replace("raises", "raised").replace("throws", "threw")
        if "raised" in pair.before
        else f"returned {before}"
    )
    now = f"returns {after}" if "returned" in pair.after else after
    types = f": {pair.transition[1]}, not {pair.transition[0]}" if aspect is Aspect.TYPE else ""
    return f"{name} {was}, and now {now}{types}."


def before_and_after(pair: Pair) -> tuple[str, str]:
    """Return the two outcomes. Where the results are equal, return the parts of the input that are not."""
    language, outcomes = language_of(pair.function), (pair.before, pair.after)
    if pair.aspects in ([Aspect.STATE], [Aspect.ARGUMENT]):
        old, new = (_parts(outcome.get("after", pair.input)) for outcome in outcomes)
        name = next((name for name in new if name in old and not equal(old[name], new[name])), None)
        if name:
            parts = [old[name], new[name]]
            if len({value_text(each, language) for each in parts}) == 1:  # what differs is cut, or private
                path, *parts = first_difference(old[name], new[name], language)
                name += path
            before, after = (f"{name} as {_hidden(pair.input, value_text(p, language, name))}" for p in parts)
            return before, after
    before, after = (shown_outcome(pair.function, pair.input, outcome) for outcome in outcomes)
    if all("returned" in outcome for outcome in outcomes) and "..." in before + after:
        path, *parts = first_difference(pair.before["returned"], pair.after["returned"], language)
        if path:
            before, after = (f"(...){path} = {value_text(each, language, path)}" for each in parts)
            return _hidden(pair.input, before), _hidden(pair.input, after)
    return before, after


def shown_outcome(function: str, given: Input, outcome: Outcome) -> str:
    text = outcome_text(outcome, language_of(function), name_of(function))
    return _hidden(given, text) if "returned" in outcome else text


def _hidden(given: Input, text: str) -> str:
    """Blank what was made from a secret, since it may hold a part of it."""
    return REDACTED if has_secret(given) else text


def _parts(given: Input) -> dict[str, object]:
    receiver = {f"its {name}": each for name, each in (part(given.get("self"), "fields") or {}).items()}
    arguments = {
        f"argument {n}": each for n, each in [*enumerate(given["args"], 1), *given.get("named", {}).items()]
    }
    return receiver | arguments | {"itself": given.get("self")}
