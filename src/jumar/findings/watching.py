"""Chooses the functions of a changed file whose calls are recorded and compared."""

from collections.abc import Callable, Iterator

from jumar.findings.patch import ChangedFile
from jumar.findings.source import Source, lines_of

MOST_CALLERS = 12  # in each file


def watched_in(file: ChangedFile, is_public: Callable[[str], bool]) -> dict[str, int]:
    """Return the names of the functions, each with the changed line through which it may have changed.

    They are the changed ones, and those of the file that use a changed constant or private helper. What a
    helper returns matters only as far as its callers show it.
    """
    if not file.new:
        return {}
    watched = {function.name: first_changed_line(file, function.name) for function in file.functions}
    pending = [
        *_changed_constants(file, file.new),
        *(each for each in watched.items() if not is_public(each[0])),
    ]
    most = len(watched) + MOST_CALLERS
    while pending:
        name, line = pending.pop(0)
        for caller in file.new.callers_of(name):
            if caller.name not in watched and len(watched) < most:
                watched[caller.name] = line
                pending += [] if is_public(caller.name) else [(caller.name, line)]
    return watched


def first_changed_line(file: ChangedFile, name: str) -> int:
    own = {line for each in file.functions if each.name == name for line in each.lines}
    hunks = (hunk for hunk in file.hunks if name in hunk.functions)
    return min(own & {line for hunk in hunks for line in hunk.code_lines or [hunk.line]} or own)


def _changed_constants(file: ChangedFile, source: Source) -> Iterator[tuple[str, int]]:
    changed = {line for hunk in file.hunks if hunk.acts for line in hunk.code_lines or [hunk.line]}
    for name, node in source.constants:
        if lines := changed.intersection(lines_of(node)):
            yield name, min(lines)
