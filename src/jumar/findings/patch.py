"""The change to the code, without the change to the suite: its files, hunks and changed functions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, is_token_subtype

from jumar.findings.source import MAX_BYTES, Function, Source, Token
from jumar.workspace.trees import Trees

MAX_FILES = 300

_INDEX = re.compile(rb"(?m)^index (\w+)\.\.(\w+)")
_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_NOT_PRODUCT = re.compile(r"(docs?|examples?|bench(marks?|es)?|playground|\.[^/]+)/|.*\.(d\.[cm]?ts|pyi)$")
_VERSION = re.compile(rb"(?i)[^\n]*version[^\n]*\d\.\d[^\n]*\n?")
_NOT_CODE = re.compile(r"\.(configs|css|data|diff|html|json5|make|markup|special|templates|text|textfmts)$")


class Nature(Enum):
    """What a hunk changes."""

    COMMENT = auto()  # or layout
    DECLARATION = auto()  # docstrings, types and imports
    DATA = auto()  # constants, settings and whatever else is outside a function
    FUNCTION = auto()


@dataclass(frozen=True)
class Hunk:
    """Lines that were replaced. An empty range starts at the line that follows the gap."""

    file: "ChangedFile"
    old: range
    new: range

    @property
    def line(self) -> int:
        """The line to point at in the candidate's file."""
        return max(1, min(self.new.start, len(self.file.new_lines)))

    @cached_property
    def nature(self) -> Nature:
        file = self.file
        if not (file.new or file.old):
            before, after = (_words(file.lexer, text) for text in (self.old_text, self.text))
            return Nature.COMMENT if before == after else Nature.DATA
        if _spelling(self._old_tokens) == _spelling(self._new_tokens):
            return Nature.COMMENT
        if _spelling(_acting(self._old_tokens)) == _spelling(_acting(self._new_tokens)):
            return Nature.DECLARATION
        return Nature.FUNCTION if self._functions else Nature.DATA

    @property
    def acts(self) -> bool:
        """Whether it may change what the code does."""
        return self.nature in (Nature.DATA, Nature.FUNCTION)

    @property
    def functions(self) -> set[str]:
        """The names of the functions whose code it changes, adds or removes."""
        return self._functions if self.nature is Nature.FUNCTION else set()

    @property
    def code_lines(self) -> list[int]:
        """The new lines on which there is code that acts."""
        return sorted({max(token.lines.start, self.new.start) for token in _acting(self._new_tokens)})

    @property
    def text(self) -> bytes:
        """The new lines."""
        return b"".join(_slice(self.file.new_lines, self.new))

    @property
    def old_text(self) -> bytes:
        return b"".join(_slice(self.file.old_lines, self.old))

    @property
    def only_sets_version(self) -> bool:
        return not self.functions and bool(_VERSION.fullmatch(self.text))

    def undone(self) -> bytes:
        return self.file.undone([self])

    @cached_property
    def _functions(self) -> set[str]:
        sides = ((self.file.old, self._old_tokens), (self.file.new, self._new_tokens))
        lines = ((source, each.lines.start) for source, tokens in sides if source for each in _acting(tokens))
        return {function.name for source, line in lines for function in source.functions_at(line)}

    @cached_property
    def _old_tokens(self) -> list[Token]:
        return self.file.old.tokens(self.old) if self.file.old else []

    @cached_property
    def _new_tokens(self) -> list[Token]:
        return self.file.new.tokens(self.new) if self.file.new else []


class ChangedFile:
    """Both versions of a file. `old` and `new` are None where there is no such version or no grammar."""

    def __init__(
        self, path: str, before: bytes | None, after: bytes | None, ranges: Sequence[tuple[range, range]]
    ) -> None:
        self.path, self.before, self.after = path, before, after
        self.old, self.new = Source.of(path, before), Source.of(path, after)
        self.old_lines, self.new_lines = _lines(before), _lines(after)
        self.hunks = [Hunk(self, old, new) for old, new in ranges]

    def undone(self, hunks: Sequence[Hunk]) -> bytes:
        """Return the candidate's file with those hunks alone taken back."""
        lines = list(self.new_lines)
        for hunk in sorted(hunks, key=lambda hunk: -hunk.new.start):
            lines[hunk.new.start - 1 : hunk.new.stop - 1] = _slice(self.old_lines, hunk.old)
        return b"".join(lines)

    @cached_property
    def lexer(self) -> Lexer | None:
        """The lexer of its programming language, or None if it is prose, data or settings."""
        is_script = (self.after or self.before or b"").startswith(b"#!")
        kind = find_lexer_class_for_filename(self.path)
        if kind and not _NOT_CODE.search(kind.__module__):
            return kind()
        kind = find_lexer_class_for_filename("script.sh") if is_script else None
        return kind() if kind else None

    @property
    def is_product(self) -> bool:
        """Whether it is code that the project ships, as opposed to data, docs or examples."""
        return bool(self.new or self.old or self.lexer) and not _NOT_PRODUCT.match(self.path)

    @cached_property
    def functions(self) -> list[Function]:
        """The candidate's functions that are new or changed."""
        names = {name for hunk in self.hunks for name in hunk.functions}
        return [each for each in (self.new.functions if self.new else ()) if each.name in names]


class Patch:
    """The regular files that differ between two trees. `left_out` are those past a limit."""

    def __init__(self, trees: Trees, old: str, new: str) -> None:
        self.trees, self.old, self.new = trees, old, new
        changes = [c for c in trees.changes(old, new) if all(e.is_file for e in (c.old, c.new) if e)]
        changes, self.left_out = changes[:MAX_FILES], [change.path for change in changes[MAX_FILES:]]
        entries = list({entry for change in changes for entry in (change.old, change.new) if entry})
        blobs = dict(zip(entries, trees.blobs(entries), strict=True))
        ranges = dict(self._ranges([change.path for change in changes])) if changes else {}
        self.files: list[ChangedFile] = []
        for path, was, now in changes:
            before, after = (blobs[entry] if entry else None for entry in (was, now))
            pair = (was.id if was else "", now.id if now else "")
            self.files.append(file := ChangedFile(path, before, after, ranges.get(pair, [])))
            if max(len(before or b""), len(after or b"")) > MAX_BYTES:
                file.hunks = []
                self.left_out += [path] if file.lexer else []

    @property
    def product(self) -> list[ChangedFile]:
        return [file for file in self.files if file.is_product]

    @property
    def hunks(self) -> list[Hunk]:
        """The hunks of the product's code."""
        return [hunk for file in self.product for hunk in file.hunks]

    def _ranges(self, paths: Sequence[str]) -> Iterator[tuple[tuple[str, str], list[tuple[range, range]]]]:
        """Yield the lines that differ, after the ids of the two blobs."""
        options = ["-p", "-U0", "--patience", "--full-index", "--no-ext-diff", "--no-renames"]
        diff = self.trees.git.run("diff-tree", *options, self.old, self.new, "--", *paths)
        for section in diff.split(b"\ndiff --git "):
            if ids := _INDEX.search(section):
                was, now = (each.decode() if each.strip(b"0") else "" for each in ids.groups())
                yield (was, now), [(_range(*h[:2]), _range(*h[2:])) for h in _HUNK.findall(section)]


def _range(start: bytes, length: bytes) -> range:
    first = int(start) + (length == b"0")  # git names the line before an empty range
    return range(first, first + int(length or 1))


def _lines(content: bytes | None) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", content or b"")


def _slice(lines: Sequence[bytes], numbers: range) -> Sequence[bytes]:
    return lines[numbers.start - 1 : numbers.stop - 1]


def _acting(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if not token.declares]


def _spelling(tokens: Sequence[Token]) -> list[tuple[str, int]]:
    return [(token.text, token.depth) for token in tokens]


def _words(lexer: Lexer | None, content: bytes) -> list[str]:
    """Return the words of a piece of text that are no comment."""
    text = content.decode(errors="replace")
    if lexer:
        kept = ((is_token_subtype(kind, Comment), kind, word) for kind, word in lexer.get_tokens(text))
        text = "".join(word for comment, kind, word in kept if not comment or "Preproc" in str(kind))
    return text.split()
