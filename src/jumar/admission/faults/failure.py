"""A check that fails on the starting tree, and the lines of its output that say why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jumar.admission.results import CheckResult
from jumar.config import CheckSettings
from jumar.errors import Abstention
from jumar.verdict import Reason

_ERROR = re.compile(r"^E {2,}|error|exception|fatal|panic|failed to", re.IGNORECASE)
_WARNING = re.compile(r"\bwarn(ing)?\b|Warning:", re.IGNORECASE)
_LAST_LINES = 3  # a program often ends with its error, without calling it one
_LONGEST_LINE = 1000
_LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Failure:
    check: CheckSettings
    result: CheckResult
    tests: Sequence[str]  # those that must pass and do not, with broken modules; none if it reported none

    @property
    def texts(self) -> list[str]:
        """The failures of `tests` if there are any, or else the check's output."""
        known = self.result.report.failures if self.result.report else {}
        return [known[test] for test in self.tests if known.get(test)] or [self.result.output]

    @cached_property
    def errors(self) -> list[str]:
        """The lines of `texts` that state an error."""
        return list(dict.fromkeys(line for text in self.texts for line in error_lines(text)))

    def abstention(self, cause: Reason, line: str = "") -> Abstention:
        """Return the abstention that blames `cause`, and quotes `line` unless the check is withheld."""
        quote = f" The check says: {line[:_LONGEST_QUOTE]}" if line and not self.check.withheld else ""
        opening = f"Check {self.check.name} fails for a reason outside the code."
        return Abstention(cause.code, f"{opening} {cause.message}{quote}")


def error_lines(text: str) -> list[str]:
    lines = [line.strip()[:_LONGEST_LINE] for line in text.split("\n") if line.strip()]
    errors = [*filter(_ERROR.search, lines), *lines[-_LAST_LINES:]]
    return [line.removeprefix("E  ").strip() for line in errors if not _WARNING.search(line)]
