"""Read progress, usage and errors from a CLI's output, by the rules of its definition."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import jmespath
from jmespath.exceptions import JMESPathError

from jumar.config import OutputRules
from jumar.errors import UsageError
from jumar.models.cli_errors import Cause, cause_of
from jumar.usage import Usage

LONGEST_TEXT = 20_000  # of a line, for patterns

# A CLI is stopped after this many errors in a row. After one 401 it may still renew its token.
_FATAL_AFTER = {Cause.NO_LOGIN: 1, Cause.LOGIN: 3, Cause.QUOTA: 2}
# Before its model first answers, these numbers stop it too. With work to lose, it may retry without limit.
_FATAL_AT_START, _SHORT_WAITS_AT_START = 5, 20
WHOLE_CALL = "total"  # the `usage_id` of a line that counts all that came before it


class FatalAgentError(Exception):
    """The CLI's retries cannot succeed, so it must be stopped. The reader's `errors` say why."""


class OutputReader:
    def __init__(
        self, rules: OutputRules, log: Callable[[str], None], charge: Callable[[Usage], None] = lambda _: None
    ) -> None:
        self._rules, self._log, self._charge = rules, log, charge
        self._counted: dict[str, Usage] = {}  # by the `usage_id` of the lines
        self.worked = False  # its model has answered
        self.errors: list[str] = []  # since it last made progress
        self.denied = self.answer = ""
        self.usage = Usage(calls=1)

    def watch(self, line: str) -> None:
        """Read a line of a running CLI. Raise `FatalAgentError` if it must be stopped."""
        self.read(line)
        latest = [cause_of(error) for error in self.errors[-_SHORT_WAITS_AT_START:]]
        grave = len(latest) - latest.count(Cause.MINUTE_LIMIT)
        never_worked = not self.worked and (grave >= _FATAL_AT_START or len(latest) == _SHORT_WAITS_AT_START)
        if never_worked or any(latest.count(cause) >= limit for cause, limit in _FATAL_AFTER.items()):
            raise FatalAgentError

    def read(self, line: str) -> None:
        rules, subject = self._rules, _parse(line)
        if not rules.progress:
            self._log(line)
        if progress := _text(rules.progress, subject):
            self.advance(progress)
        if error := _text(rules.error, subject):
            self.errors.append(error)
            self._log(error)
        self.denied = _text(rules.denied, subject) or self.denied
        self.answer = _text(rules.answer, subject) or self.answer
        read, wrote = (round(sum(_numbers(r, subject))) for r in (rules.input_tokens, rules.output_tokens))
        prices = list(_numbers(rules.dollars, subject))
        if read or wrote or prices:
            self.count(Usage(0, read, wrote, sum(prices) if prices else None), _text(rules.usage_id, subject))

    def count(self, usage: Usage, identity: str = WHOLE_CALL) -> None:
        """Add usage in place of any earlier count of this `identity`. A total replaces them all."""
        earlier = (
            replace(self.usage, calls=0) if identity == WHOLE_CALL else self._counted.get(identity, Usage())
        )
        if not usage.tokens:  # a CLI that has crashed may report totals of zero
            usage = replace(earlier, dollars=usage.dollars)
        if identity:
            self._counted[identity] = usage
        self.usage += usage - earlier
        self._charge(usage - earlier)

    def advance(self, progress: str) -> None:
        """Record progress, which clears the errors."""
        self.worked, self.errors = True, []
        self._log(progress)


def check_rules(agent: str, rules: OutputRules) -> None:
    """Raise `UsageError` if a rule is neither valid JMESPath nor a valid pattern."""
    for field, selectors in rules:
        for selector in selectors:
            try:
                re.compile(selector) if selector.startswith("^") else jmespath.compile(selector)
            except (re.error, JMESPathError, RecursionError) as error:
                problem = f"jumar.toml: agents.{agent}.output.{field}: {error}"
                raise UsageError("bad-config", problem) from None


def _parse(line: str) -> object:
    """Return the line's JSON object, or else its text."""
    with suppress(ValueError, RecursionError):
        if line.startswith("{"):
            return json.loads(line)
    return line[:LONGEST_TEXT].rstrip()


def _select(selectors: Sequence[str], subject: object) -> Iterator[object]:
    for selector in selectors:
        if not selector.startswith("^"):
            with suppress(JMESPathError, RecursionError):  # a line of another shape
                yield from _flatten(jmespath.search(selector, subject) if isinstance(subject, dict) else None)
        elif isinstance(subject, str) and (found := re.match(selector, subject)):
            yield from _flatten(list(found.groups()) or found[0])


def _flatten(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for inner in value:
            yield from _flatten(inner)
    elif value is not None and not isinstance(value, bool):
        yield value


def _text(selectors: Sequence[str], subject: object) -> str:
    parts = (json.dumps(p) if isinstance(p, dict) else str(p) for p in _select(selectors, subject))
    return " ".join(parts).strip()[:LONGEST_TEXT]


def _numbers(selectors: Sequence[str], subject: object) -> Iterator[float]:
    for value in _select(selectors, subject):
        with suppress(ValueError):
            number = float(str(value).replace(",", "").replace("k", "e3"))
            if math.isfinite(number) and number >= 0:
                yield number
