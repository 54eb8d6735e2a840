"""Finds what may silence a check, and makes the candidate without it, so that the checks can tell.

The search is wide and knows no tool. What it finds counts only if a check fails without it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from jumar.admission.suite.conventions import is_under, split
from jumar.admission.suite.differences import MAX_BYTES, bytes_of, label, text_of
from jumar.workspace.trees import Change, TreeEntry, Trees

# As in `noqa`, `pragma: no cover`, `eslint-disable`, `c8 ignore next` and `mypy: allow-untyped-defs`.
DIRECTIVE = re.compile(
    r"(?i)(#|//|/\*|--)[ \t!*]*((\w+ ?: *)?no(qa|sec|lint|sonar|cov|insp|semgrep)"
    r"|(mypy|pyright|ruff|eslint|globals?|exported)[: ]|code generated|@generated|:no|pragma|\$Flow|pyre-"
    r"|@?[\w.:/-]{1,30}(: *|[ _-])"
    r"((file-)?ignore|disable|skip|off\b|suppress|excl|allow|nocheck|no.?cov|expect-e))"
)
# Code that only tools read.
ANNOTATION = re.compile(
    r"(?m)^[ \t]*(@(\w+\.)*(no_type_check|Suppress\w*)\b.*|\[(ExcludeFrom|SuppressMessage).*"
    r"|#pragma (warning|\w+ diagnostic).*"
    r"|#!?\[(cfg_attr\([^]]*)?(allow|expect|rustfmt::skip|coverage|tarpaulin)\b[^]]*\])\s*?\n?"
)
WHOLE_FILE = re.compile(r"(ruff|flake8): *noqa|mypy:|eslint-disable(?!-)|ts-nocheck|skip-file|file-ignore")
IGNORE_FILE = re.compile(r"\.[\w.-]*ignore")


class Silencers(NamedTuple):
    found: Sequence[tuple[str, str]]  # each path, with a phrase for what it gained
    tree: str  # the candidate without them


class Directive(NamedTuple):
    text: str
    code: str  # the rest of its line, or else the next line
    span: slice
    harmless: str  # what can take its place


def silencers(
    trees: Trees, tree: str, changes: Sequence[Change], is_test: Callable[[str], bool]
) -> Silencers:
    """Return the new directives, patterns of ignore files and type stubs. New tests may have directives."""
    changes = [c for c in changes if all(e is None or e.is_file for e in (c.old, c.new))]
    entries = list({entry for change in changes for entry in (change.old, change.new) if entry})
    blobs = zip(entries, trees.blobs(entries), strict=True)
    texts: dict[TreeEntry | None, str] = {None: ""}
    texts |= {e: blob.decode(errors="surrogateescape") if len(blob) <= MAX_BYTES else "" for e, blob in blobs}
    had = Counter(each[:2] for c in changes for each in _directives(c.path, texts[c.old]))
    found: list[tuple[str, str]] = []
    edits: dict[str, bytes | TreeEntry | None] = {}
    for change in (each for each in changes if each.new):
        path, old, new = change.path, texts[change.old], texts[change.new]
        if hidden := _hidden_by(change, trees, tree):
            found.append((path, hidden))
            edits[path] = change.old
        elif gained := [*_gained(path, old, new, had, only_on_old_code=is_test(path))]:
            found += ((path, label(each.text)) for each in gained)
            for each in reversed(gained):
                new = new[: each.span.start] + each.harmless + new[each.span.stop :]
            edits[path] = bytes_of(new)
    return Silencers(found, trees.edit(tree, edits))


def _hidden_by(change: Change, trees: Trees, tree: str) -> str:
    """Return a phrase if the file now keeps a tool from reading another."""
    folder, name = split(change.path)
    if name.endswith(".pyi") and not change.old and change.path[:-1] in trees.files(tree):
        return f"a stub in place of {name[:-1]}"
    if not IGNORE_FILE.fullmatch(name):
        return ""
    paths = [path.removeprefix(folder).lstrip("/") for path in trees.files(tree) if is_under(path, folder)]
    old, new = ({*_ignored(paths, *trees.blobs([each]))} if each else set() for each in change[1:])
    return f"a pattern for {min(new - old)}" if new - old else ""


def _ignored(paths: Sequence[str], content: bytes) -> Iterator[str]:
    valid = []
    for line in text_of(content).split("\n"):
        with suppress(ValueError, re.error):  # git passes over a malformed line too
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    matches = GitIgnoreSpec.from_lines(valid).match_file
    return (path for path in paths if matches(path))


def _gained(
    path: str, old: str, new: str, had: Counter[tuple[str, str]], *, only_on_old_code: bool
) -> Iterator[Directive]:
    """Yield the directives of `new`, but for those that stay with their line as it moves or is reworded."""
    directives = _directives(path, new)
    was, now = (Counter(_code_of(line) for line in text.split("\n")) for text in (old, new))
    left = Counter(each[:2] for each in _directives(path, old)) - Counter(each[:2] for each in directives)
    spare = Counter(text for text, _ in left.elements())
    for each in directives:
        had[each[:2]] -= 1
        if had[each[:2]] >= 0:
            continue
        if earlier := next((text for text, code in left if code == each.code and each.harmless), ""):
            yield each._replace(harmless=earlier)  # the new words count only if the old are not enough
        elif now[_code_of(each.code)] <= was[_code_of(each.code)]:  # and so it is no new copy of an old line
            yield each
        elif spare[each.text] > 0:
            spare[each.text] -= 1
        elif not only_on_old_code or (old and WHOLE_FILE.search(each.text)):
            yield each


def _code_of(line: str) -> str:
    return DIRECTIVE.split(line, maxsplit=1)[0].strip()


@lru_cache(maxsize=64)
def _directives(path: str, text: str) -> list[Directive]:
    """Return them in order. A comment is made harmless letter by letter, so that no formatter minds."""
    spans = {each.span(): "" for each in ANNOTATION.finditer(text) if not path.endswith(".md")}
    for start, comment in _comments(path, text) if DIRECTIVE.search(text) else ():
        if DIRECTIVE.search(comment) and not ANNOTATION.match(comment):
            spans[start, start + len(comment)] = re.sub("[A-Za-z]", "x", comment)
    found = []
    for (start, end), harmless in sorted(spans.items()):
        before = text[text.rfind("\n", 0, start) + 1 : start].strip()
        code = before or text[end : end + 1000].strip().partition("\n")[0].strip()
        found.append(Directive(text[start:end].strip(), code, slice(start, end), harmless))
    return found


def _comments(path: str, text: str) -> Iterator[tuple[int, str]]:
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import Comment, is_token_subtype

    if lexer := find_lexer_class_for_filename(path):
        for start, kind, token in lexer().get_tokens_unprocessed(text + "\n"):
            if is_token_subtype(kind, Comment) and not is_token_subtype(kind, Comment.Preproc):
                yield start, token.rstrip()
