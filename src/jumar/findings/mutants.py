"""The mutants of the lines that a patch adds, and of those that it removes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from jumar.findings.mutation import Mutation, mutants_of
from jumar.findings.patch import ChangedFile, Hunk, Patch
from jumar.findings.variation import interleaved
from jumar.text import shared_length

# An attribute, a keyword argument, or a function or class that is called. A local name may only be renamed.
_USED = re.compile(r"(?<=\.)[^\W\d]\w+|\b[^\W\d]\w+(?=\(|=[^=])")


@dataclass(frozen=True)
class Mutant:
    file: ChangedFile
    code: str  # the file's text
    mutation: Mutation

    @cached_property
    def line(self) -> int:
        return self.mutation.line(self.code)

    @property
    def place(self) -> tuple[str, int]:
        return self.file.path, self.line

    @property
    def original(self) -> str:
        """The code that it replaces."""
        return self.code[self.mutation.start : self.mutation.end]

    @property
    def phrase(self) -> str:
        return self.mutation.phrase(self.code)

    @property
    def edits(self) -> dict[str, bytes | None]:
        return {self.file.path: self.mutation.apply(self.code).encode(errors="surrogateescape")}


def mutants_in(patch: Patch) -> list[Mutant]:
    """Return the mutants of the product's changed code, the likeliest first. Files take turns."""
    return list(interleaved(map(_mutants, patch.product)))


def undoing(hunk: Hunk) -> Mutant:
    """Return the mutant that takes a hunk back."""
    code, undone = _text(hunk.file.after), _text(hunk.undone())
    start = shared_length(code, undone)
    end = shared_length(code[start:][::-1], undone[start:][::-1])
    return Mutant(hunk.file, code, Mutation(start, len(code) - end, undone[start : len(undone) - end]))


def dropped_by(hunk: Hunk, kept: str) -> Mutant | None:
    """Return the start's code without the smallest piece of the hunk that uses a name which `kept` lacks."""
    code, words = _text(hunk.file.before), set(re.findall(r"\w+", kept))
    pieces = (Mutant(hunk.file, code, each) for each in mutants_of(hunk.file.path, code, set(hunk.old)))
    lost = (
        each
        for each in pieces
        if each.mutation.operator.removes and not words.issuperset(_USED.findall(each.original))
    )
    return min(lost, key=lambda each: len(each.original), default=None)


def _mutants(file: ChangedFile) -> Iterator[Mutant]:
    lines = {line for hunk in file.hunks if hunk.acts and not hunk.only_sets_version for line in hunk.new}
    code = _text(file.after)
    found = [Mutant(file, code, each) for each in (mutants_of(file.path, code, lines) if lines else ())]
    replaced = {line: _text(hunk.old_text) for hunk in file.hunks for line in hunk.new}
    # Outside a function, only the choices that code compares with are worth a test of their own.
    inside = (
        m for m in found if not file.new or file.new.functions_at(m.line) or m.mutation.operator.is_subtle
    )
    return iter(sorted(inside, key=lambda each: _was_there(each, replaced[each.line])))


def _was_there(mutant: Mutant, replaced: str) -> bool:
    start, end = mutant.mutation.start, mutant.mutation.end
    margin = 4 * (end - start < 4)  # a sign or a digit is in most lines
    return mutant.code[max(start - margin, 0) : end + margin].strip() in replaced


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="surrogateescape")
