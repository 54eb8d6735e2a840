"""The mutants of a patch's changed lines."""

from collections.abc import Iterator
from dataclasses import dataclass

from jumar.findings.mutation import Mutation, mutants_of
from jumar.findings.patch import ChangedFile, Patch
from jumar.findings.variation import interleaved


@dataclass(frozen=True)
class Mutant:
    file: ChangedFile
    code: str  # the file's text
    mutation: Mutation

    @property
    def line(self) -> int:
        return self.mutation.line(self.code)

    @property
    def phrase(self) -> str:
        return self.mutation.phrase(self.code)

    @property
    def edits(self) -> dict[str, bytes | None]:
        return {self.file.path: self.mutation.apply(self.code).encode(errors="surrogateescape")}


def mutants_in(patch: Patch) -> list[Mutant]:
    """Return the mutants of the product's changed code, the likeliest first. Files take turns."""
    return list(interleaved(map(_mutants, patch.product)))


def _mutants(file: ChangedFile) -> Iterator[Mutant]:
    hunks = [hunk for hunk in file.hunks if hunk.functions or (hunk.acts and not file.new)]
    lines = {line for hunk in hunks for line in hunk.new if not file.new or file.new.functions_at(line)}
    code = (file.after or b"").decode(errors="surrogateescape")
    return (Mutant(file, code, each) for each in (mutants_of(file.path, code, lines) if lines else ()))
