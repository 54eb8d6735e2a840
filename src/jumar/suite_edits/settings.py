"""Finds what edits to a runner's settings change that no run of today's tests would show."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.suite import SuiteEdit

# Settings that fail a test for more than its assertions: a warning, a type error, an unexpected pass.
DEMANDS = re.compile(
    r"(?<![\w:.])(-w)?error\b[\w:.]*|strict(?!.(peer|markers|config))|fail.under \d+"
    r"|\b(branches|lines|functions|statements) -?\d+|check-?leaks|forbid-?\w+|erroron\w+|requireassertions"
    r"|typecheck|ts-jest|throw-deprecation"
)
TURNED_OFF = re.compile(r"--no-\S+|\S+ (false|0|no|off)(?!\S)")
# Settings that let a failure pass, or that load code beside the tests.
ALLOWANCES = re.compile(
    r"retr(y|ies)|rerun|flaky|dangerously|diagnostics|unhandled-rejections (warn|none)"
    r"|isolatedmodules|no:warnings|optionflags\W+[\w ]+|update-?snapshot|snapshot-update|--update"
    r"|(?<!\S)-u\b|(setupfiles\w*|globalsetup|require(?!\w|\()|(?<!\S)(-p(?! no:)|-r|--import) )\W*[\w./<>-]+"
)
WARNINGS_FAIL = re.compile(r"(?s)(filterwarnings|pythonwarnings|-w).*error")
# Python's other actions for a warning, any of which overrides an earlier `error`.
PASSING_WARNINGS = re.compile(r"(?<![\w.-])(-w)?(ignore|default|always|once|module)(:\S*|(?!\S))")


def loosenings(edits: Sequence[SuiteEdit]) -> Iterator[str]:
    """Yield a sentence for each demand that the settings lose, and for each allowance that they gain.

    All files are taken together, so a setting may move to another file or format.
    """
    texts = [edit.scope.settings for edit in edits if edit.scope and edit.scope.settings]
    old, new = (_plain("\n".join(pair[side] for pair in texts)) for side in (0, 1))
    had, has = (_found(DEMANDS, TURNED_OFF.sub("", text)) for text in (old, new))
    for lost in had.keys() - has.keys():
        yield f"The settings no longer have `{lost}`, which can fail a test."
    patterns = [ALLOWANCES, PASSING_WARNINGS] if WARNINGS_FAIL.search(old) else [ALLOWANCES]
    for gained in (each for pattern in patterns for each in _found(pattern, new) - _found(pattern, old)):
        yield f"The settings gain `{gained}`, which can let a failure pass."


def deselected(start: TreeEvidence, own: TreeEvidence) -> set[TestKey]:
    """Return the tests that the runner no longer reports, whether they ran on this machine or not."""
    return {key.without_parameters for key in start.outcomes} - {k.without_parameters for k in own.outcomes}


def _plain(text: str) -> str:
    """Return settings of any format as words, with no comments and no levels of logging."""
    text = re.sub(r"(?m)(^|\s)(#|//).*|log[\w-]*level\W+\w+", "", text.lower())
    return re.sub(r"(\s|[][\"',=]|:(?=[\s\"']))+", " ", text)


def _found(pattern: re.Pattern[str], text: str) -> Counter[str]:
    return Counter(match[0] for match in pattern.finditer(text))
