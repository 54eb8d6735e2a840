"""`untested-change`: code that no test runs, that can be undone, or that is dropped and had no test."""

from collections.abc import Iterator
from dataclasses import dataclass

from jumar.findings.alterations import Alterations
from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation, marked_lines
from jumar.findings.mutants import dropped_by, undoing
from jumar.findings.mutation import quoted, trapped
from jumar.findings.patch import ChangedFile
from jumar.findings.source import Function, text_of
from jumar.findings.watching import first_changed_line
from jumar.runners.invocation import PASSED
from jumar.text import count

MOST_TRIED = 16
MOST_DROPPED = 3


@dataclass(frozen=True)
class _Question:
    """An edit that the tests should notice, and what to say if they do not."""

    file: ChangedFile
    line: int
    lines: range  # those that it speaks for
    content: bytes | None
    message: str
    is_unrun: bool = False  # whether it shows that no test runs those lines


def find(case: Investigation) -> Iterator[Finding]:
    traps = []
    for file in case.patch.product:
        if case.sees_all_of(file):
            yield from _unrun(case, file)
        elif file.new:
            outer = (function for function in file.functions if not function.nested)
            traps += [_not_run(file, each, trapped(file.new, [each])) for each in outer]
    if case.experiments.can_confine:
        yield from _unnoticed(case, traps)
        yield from _unnoticed(case, list(_undoings(case, inside_functions=True)))


def find_less_likely(case: Investigation) -> Iterator[Finding]:
    """Yield what needs a run for each question, most of which the tests notice."""
    if case.experiments.can_confine:
        yield from _dropped(case)
        yield from _unnoticed(case, list(_undoings(case, inside_functions=False)))


def _unrun(case: Investigation, file: ChangedFile) -> Iterator[Finding]:
    """Yield, for each function, the changed statements that the recorder never saw."""
    hit = {line for each in case.new.recordings.values() for path, line in each.hits if path == file.path}
    missed = marked_lines(file) - hit
    for function in (each for each in file.functions if not each.nested):
        if not case.entering([f"{file.path}::{function.name}"]):
            yield _finding(case, _not_run(file, function))
        elif lines := sorted(missed.intersection(function.lines)):
            what = (
                "this line"
                if len(lines) == 1
                else f"this line, nor {count(len(lines) - 1, 'more changed one')},"
            )
            case.untested |= {(file.path, n) for n in _note_unrun(case, file, function.lines, missed)}
            message = f"No test runs {what} of {function.name}."
            yield case.finding(Code.UNTESTED_CHANGE, file.path, lines[0], message, grave=False)


def _note_unrun(case: Investigation, file: ChangedFile, lines: range, statements: set[int]) -> set[int]:
    """Record and return those of the lines that belong to the statements, each named by its first line."""
    unrun = {line for line in lines if file.new and file.new.statement_at(line) in statements}
    case.unrun.setdefault(file.path, set()).update(unrun)
    return unrun


def _not_run(file: ChangedFile, function: Function, trap: bytes | None = None) -> _Question:
    line = first_changed_line(file, function.name)
    return _Question(file, line, function.lines, trap, f"No test runs {function.name}.", is_unrun=True)


def _dropped(case: Investigation) -> Iterator[Finding]:
    """Yield what a rewrite leaves out, where the start's tests pass without it too."""
    added = b"".join(hunk.text for hunk in case.patch.hunks).decode(errors="replace")
    start, passing = case.evidence.start, case.tests & set(case.evidence.start.having(PASSED))
    pieces = []
    for hunk in case.patch.hunks:
        around = [each for each in hunk.file.functions if each.name in hunk.functions]
        kept = " ".join([case.policy.goal, added, *(text_of(each.node) for each in around)])
        if around and hunk.code_lines and (piece := dropped_by(hunk, kept)):
            pieces.append((hunk, piece, passing & case.reaching(hunk.file, *hunk.code_lines)))
    if left := pieces[MOST_DROPPED:]:
        case.not_checked.append(f"{count(len(left), 'further piece')} of dropped code were not tried.")
    alterations = Alterations(case.experiments, start.tree, set(), case.check_seconds)
    results = case.experiments.each(lambda p: alterations.unnoticed(p[1].edits, p[2]), pieces[:MOST_DROPPED])
    for (hunk, piece, tests), unnoticed in zip(pieces, results, strict=False):
        if unnoticed and tests.isdisjoint(alterations.needy):
            message = f"The change drops `{quoted(piece.original)}`, and no test shows what that was for."
            yield case.finding(Code.UNTESTED_CHANGE, hunk.file.path, hunk.code_lines[0], message, grave=False)


def _undoings(case: Investigation, *, inside_functions: bool) -> Iterator[_Question]:
    # To undo the only hunk gives the start's code, on which a test is red.
    if case.policy.refactor or (case.proof and sum(len(file.hunks) for file in case.patch.files) == 1):
        return
    hunks = [hunk for hunk in case.patch.hunks if hunk.acts and not hunk.only_sets_version]
    for hunk in (hunk for hunk in hunks if bool(hunk.functions) == inside_functions):
        if hunk.functions and undoing(hunk) in case.noticed:
            continue
        lines = hunk.code_lines or [hunk.line]
        if not all((hunk.file.path, line) in case.untested for line in lines):
            content = hunk.file.before if None in (hunk.file.before, hunk.file.after) else hunk.undone()
            message = "Every test still passes with this change undone."
            yield _Question(hunk.file, lines[0], hunk.new, content, message)


def _unnoticed(case: Investigation, questions: list[_Question]) -> Iterator[Finding]:
    if left := questions[MOST_TRIED:]:
        case.not_checked.append(
            f"{count(len(left), 'further part')} of the change were not tried for a test."
        )
    asked = [(each, case.reaching(each.file, *each.lines or [each.line])) for each in questions[:MOST_TRIED]]
    alterations = case.alterations
    results = case.experiments.each(
        lambda q: alterations.unnoticed({q[0].file.path: q[0].content}, q[1]), asked
    )
    for (question, tests), unnoticed in zip(asked, results, strict=True):
        if unnoticed and tests.isdisjoint(case.needy):  # such a test might be the one that would notice
            yield _finding(case, question)


def _finding(case: Investigation, question: _Question) -> Finding:
    case.untested |= {(question.file.path, line) for line in question.lines}
    if question.is_unrun:
        _note_unrun(case, question.file, question.lines, marked_lines(question.file))
    return case.finding(
        Code.UNTESTED_CHANGE, question.file.path, question.line, question.message, grave=False
    )
