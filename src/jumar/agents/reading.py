"""Reads a CLI's output as it comes, by the rules of its definition: progress, usage and complaints."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import jmespath
from jmespath.exceptions import JMESPathError

from jumar.config import OutputRules
from jumar.errors import UsageError
from jumar.models.cli_errors import Cause, cause_of
from jumar.usage import Usage

LONGEST_TEXT = 20_000  # of a line, for patterns

# How many complaints in a row show that a CLI's retries are in vain. After one 401 it may renew its token.
_HOPELESS_AFTER = {Cause.NO_LOGIN: 1, Cause.LOGIN: 3, Cause.QUOTA: 2}
_HOPELESS_AT_THE_START = 5  # later it may retry for as long as it likes, since it has work to lose


class FatalAgentError(Exception):
    """Ends the CLI. The reader's `complaints` say why."""


class OutputReader:
    def __init__(self, rules: OutputRules, tell: Callable[[str], None]) -> None:
        self._rules, self._tell = rules, tell
        self._totals: dict[str, float] = {}
        self.worked = False  # its model has answered
        self.errors: list[str] = []  # since it last made progress
        self.denied = self.answer = ""

    @property
    def usage(self) -> Usage:
        tokens = (round(self._totals.get(name, 0)) for name in ("input_tokens", "output_tokens"))
        return Usage(1, next(tokens), next(tokens), self._totals.get("dollars"))

    def watch(self, line: str) -> None:
        """As `read`, for a CLI that is still running."""
        self.read(line)
        if is_fatal(self.errors, worked=self.worked):
            raise FatalAgentError

    def read(self, line: str) -> None:
        rules, subject = self._rules, _parse(line)
        if not rules.progress:
            self._tell(line)
        if progress := _text(rules.progress, subject):
            self.advance(progress)
        if complaint := _text(rules.error, subject):
            self.errors.append(complaint)
            self._tell(complaint)
        self.denied = _text(rules.denied, subject) or self.denied
        self.answer = _text(rules.answer, subject) or self.answer
        for name in ("input_tokens", "output_tokens", "dollars"):
            for number in _numbers(getattr(rules, name), subject):
                self._totals[name] = self._totals.get(name, 0) + number

    def advance(self, progress: str) -> None:
        self.worked, self.errors = True, []
        self._tell(progress)


def is_fatal(errors: Sequence[str], *, worked: bool) -> bool:
    latest = [cause_of(complaint) for complaint in errors[-_HOPELESS_AT_THE_START:]]
    if not worked and len(latest) == _HOPELESS_AT_THE_START:
        return True
    return any(latest.count(cause) >= limit for cause, limit in _HOPELESS_AFTER.items())


def check_rules(agent: str, rules: OutputRules) -> None:
    for field, selectors in rules:
        for selector in selectors:
            try:
                re.compile(selector) if selector.startswith("^") else jmespath.compile(selector)
            except (re.error, JMESPathError, RecursionError) as error:
                raise UsageError(
                    "bad-config", f"jumar.toml: agents.{agent}.output.{field}: {error}"
                ) from None


def _parse(line: str) -> object:
    """A JSON object, or else the text."""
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
    parts = (
        json.dumps(part) if isinstance(part, dict) else str(part) for part in _select(selectors, subject)
    )
    return " ".join(parts).strip()[:LONGEST_TEXT]


def _numbers(selectors: Sequence[str], subject: object) -> Iterator[float]:
    for value in _select(selectors, subject):
        with suppress(ValueError):
            number = float(str(value).replace(",", "").replace("k", "e3"))
            if math.isfinite(number) and number >= 0:
                yield number
