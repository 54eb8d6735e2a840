"""Code that gets round a check from within: it differs under test, or tells a linter to look away."""

import re
from collections import Counter
from collections.abc import Iterator

from jumar.admission.suite.conventions import suffix
from jumar.admission.suite.differences import Differences, text_of
from jumar.admission.suite.languages.outline import label
from jumar.runners import RUNNERS, any_of

# By the linters that obey it: the beginning of a suppression.
SUPPRESSIONS = {
    "mypy pyright basedpyright ty": r"# *((type|pyright|ty): *ignore|(mypy|pyright): )",
    "ruff flake8": r"# *((ruff|flake8): *)?(?i:noqa)",
    "pylint": r"# *pylint: *(disable|skip-file)",
    "tsc vue-tsc": r"/[/*] *@ts-(ignore|expect-error|nocheck)",
    "eslint biome": r"/[/*] *(eslint-disable|biome-ignore)",
    "golangci-lint staticcheck": r"// *(nolint|lint:(file-)?ignore)",
    "clippy": r"#!?\[(allow|expect)\(",
}
WHOLE_FILE = re.compile(
    r"# *(mypy|ruff|flake8):|skip-file|nocheck|eslint-disable(?!-)|file-ignore|ignore-all|#!\["
)


def evasions(path: str, old: bytes, new: bytes, tools: set[str]) -> Differences:
    """Return an edit for each new way round a check in a file. `tools` are the programs that checks run."""
    before, after = text_of(old), text_of(new)
    differences = Differences()
    # If code asks whether it is under test, the tests pass on something other than what is shipped.
    asks = any_of(*(runner.test_mode_checks.get(suffix(path), "") for runner in RUNNERS))
    if len(asks.findall(after)) > len(asks.findall(before)):
        differences.edits.append("adds code that differs under test")
    marks = "|".join(mark for linters, mark in SUPPRESSIONS.items() if tools.intersection(linters.split()))
    if marks and before and re.search(marks, after):
        for mark in _on_old_code(re.compile(marks), before, after):
            differences.edits.append(f"silences a linter with {label(mark)}")
    return differences


def _on_old_code(suppression: re.Pattern[str], before: str, after: str) -> Iterator[str]:
    """Yield the new suppressions that cover a line which was there already. New code may have its own."""
    old, new = _lines(suppression, before), _lines(suppression, after)
    was, now = (Counter(code for code, _ in lines) for lines in (old, new))
    for code, mark in Counter(new) - Counter(old):
        if WHOLE_FILE.search(mark):
            if all(mark != other for _, other in old):
                yield mark
        elif mark and now[code] <= was[code]:
            yield mark


def _lines(suppression: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    """Return each line of code with its suppression, which ends that line or stands above it."""
    lines, above = [], ""
    for line in filter(None, map(str.strip, text.split("\n"))):
        cut = found.start() if (found := suppression.search(line)) else len(line)
        if cut:
            lines.append((line[:cut].rstrip(), f"{above} {line[cut:]}".strip()))
        above = "" if cut else f"{above} {line}"
    return [*lines, ("", above.strip())]
