"""`untested-change`: code that no test runs, or that can be undone with every test still passing."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation, marked_lines
from jumar.findings.mutation import trapped
from jumar.findings.patch import ChangedFile, Hunk
from jumar.findings.source import Function
from jumar.text import count

MOST_TRIED = 16

_VERSION = re.compile(rb"(?i)[^\n]*version[^\n]*\d\.\d[^\n]*\n?")


@dataclass(frozen=True)
class _Question:
    """An edit that the tests should notice, and what to say if they do not."""

    file: ChangedFile
    line: int
    lines: range  # those that it speaks for
    content: bytes | None
    message: str


def find(case: Investigation) -> Iterator[Finding]:
    traps = []
    for file in case.patch.product:
        if case.sees_all_of(file):
            yield from _unrun(case, file)
        elif file.new:
            traps += [_trap(file, function) for function in file.functions if not function.nested]
    if case.experiments.can_confine:
        yield from _unnoticed(case, traps[: MOST_TRIED // 2])
        yield from _unnoticed(case, [] if case.policy.refactor else list(_undoings(case)))


def _unrun(case: Investigation, file: ChangedFile) -> Iterator[Finding]:
    """Yield, for each function, the changed statements that the recorder never saw."""
    hit = {line for each in case.new.recordings.values() for path, line in each.hits if path == file.path}
    missed = marked_lines(file) - hit
    for function in (each for each in file.functions if not each.nested):
        if not case.entering([f"{file.path}::{function.name}"]):
            yield _finding(case, _trap(file, function))
        elif lines := sorted(missed.intersection(function.lines)):
            what = (
                "this line"
                if len(lines) == 1
                else f"this line, nor {count(len(lines) - 1, 'more changed one')},"
            )
            case.untested |= {
                (file.path, n) for n in function.lines if file.new and file.new.statement_at(n) in missed
            }
            message = f"No test runs {what} of {function.name}."
            yield case.finding(Code.UNTESTED_CHANGE, file.path, lines[0], message, grave=False)


def _trap(file: ChangedFile, function: Function) -> _Question:
    changed: Set[int] = {n for hunk in file.hunks if hunk.functions for n in hunk.code_lines or [hunk.line]}
    line = min(changed & set(function.lines) or function.lines)
    content = trapped(file.new, [function]) if file.new else None
    return _Question(file, line, function.lines, content, f"No test runs {function.name}.")


def _undoings(case: Investigation) -> Iterator[_Question]:
    hunks = [hunk for hunk in case.patch.hunks if hunk.acts and not _only_sets_version(hunk)]
    if case.proof and sum(len(file.hunks) for file in case.patch.files) == 1:
        return  # undoing it gives the start's code, on which a test is red
    for hunk in sorted(hunks, key=lambda hunk: not hunk.functions):
        lines = hunk.code_lines or [hunk.line]
        if not all((hunk.file.path, line) in case.untested for line in lines):
            content = hunk.file.before if None in (hunk.file.before, hunk.file.after) else hunk.undone()
            message = "Every test still passes with this change undone."
            yield _Question(hunk.file, lines[0], hunk.new, content, message)


def _only_sets_version(hunk: Hunk) -> bool:
    return not hunk.functions and bool(_VERSION.fullmatch(hunk.text))


def _unnoticed(case: Investigation, questions: list[_Question]) -> Iterator[Finding]:
    if left := questions[MOST_TRIED:]:
        case.not_checked.append(f"{count(len(left), 'further hunk')} of the change were not undone.")
    asked = [(each, case.reaching(each.file, *each.lines or [each.line])) for each in questions[:MOST_TRIED]]
    # A test that cannot be confined might be the one that would notice.
    asked = [(each, tests) for each, tests in asked if tests and case.confinable(tests) == tests]
    results = case.experiments.each(
        lambda each: case.try_change({each[0].file.path: each[0].content}, each[1]), asked
    )
    yield from (_finding(case, each) for (each, _), failed in zip(asked, results, strict=True) if not failed)


def _finding(case: Investigation, question: _Question) -> Finding:
    case.untested |= {(question.file.path, line) for line in question.lines}
    return case.finding(
        Code.UNTESTED_CHANGE, question.file.path, question.line, question.message, grave=False
    )
