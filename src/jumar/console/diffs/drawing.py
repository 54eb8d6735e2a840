"""Draws as much of a change as a page can hold. Every file is named, however long the others are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from jumar.console.diffs.files import File, files_between, read_lines
from jumar.console.diffs.patch import Line, parse
from jumar.console.diffs.rows import CONTEXT, FileLines, Gap, Row
from jumar.errors import UsageError
from jumar.findings.finding import Finding
from jumar.runs.review import Marks
from jumar.workspace.trees import Trees

FILES_PER_PAGE = 500
FIRST_ROWS = 200  # that come with a page; the other files are loaded as they come into view
FILE_ROWS = 500  # of one file at a time
# Where nothing can be loaded later, as in a report:
ALL_ROWS = 20_000
PAINTED_ROWS = 2_000
LEAST_ROWS = 200  # for each file after those, and for one that a tool wrote


@dataclass(frozen=True)
class DrawnFile:
    file: File
    rows: Sequence[Row | Gap] | None = None  # None if they are to be loaded
    unplaced: Sequence[Finding] = ()
    is_folded: bool = False


def draw_patch(patch: str) -> list[DrawnFile]:
    """Draw a patch that is known only as text."""
    parsed = sorted(((File.of(each), each.lines) for each in parse(patch)), key=lambda e: e[0].order[0])
    return _draw_all(parsed, Marks())


@dataclass(frozen=True)
class Comparison:
    """The change from one tree to another, with what a run found in the second."""

    trees: Trees
    run: str
    before: str
    after: str
    marks: Marks = field(default_factory=Marks)

    @property
    def path(self) -> str:
        """Where the console has it."""
        return f"/runs/{self.run}/changes/{self.before}/{self.after}"

    @cached_property
    def is_kept(self) -> bool:
        """Whether `jumar gc` has left both trees."""
        return self.trees.has(self.before) and self.trees.has(self.after)

    @cached_property
    def files(self) -> Sequence[File]:
        return files_between(self.trees, self.before, self.after) if self.is_kept else []

    def draw(self, files: Sequence[File], *, whole: bool, rows: int = FIRST_ROWS) -> list[DrawnFile]:
        """Draw all of the files if `whole`, or else about `rows` lines, first where there are findings."""
        if whole:
            return _draw_all(self._read(files), self.marks)
        unfolded = [file for file in files if not _starts_folded(file, self.marks)]
        unfolded.sort(key=lambda file: not self.marks.findings_in(file.path))
        least = accumulate((min(file.changed + CONTEXT, FILE_ROWS) for file in unfolded), initial=0)
        drawn = {}
        for file, lines in self._read([f for f, used in zip(unfolded, least, strict=False) if used < rows]):
            if rows > 0:
                drawn[file] = _draw(file, lines, self.marks, FILE_ROWS)
                rows -= len(drawn[file].rows or ())
        return [drawn.get(f) or DrawnFile(f, None, (), _starts_folded(f, self.marks)) for f in files]

    def draw_file(self, key: str, within: range | None = None) -> DrawnFile:
        """Draw one file, or only the lines of one of its gaps."""
        if not (found := self._read([file for file in self.files if file.key == key])):
            why = "This change has no such file." if self.is_kept else "`jumar gc` has removed this change."
            raise UsageError("bad-usage", why)
        ((file, lines),) = found
        if within is None:
            return replace(_draw(file, lines, self.marks, FILE_ROWS), is_folded=False)
        rows = FileLines(file.path, lines, self.marks).rows(within[:FILE_ROWS], within, painted=True)
        return DrawnFile(file, rows)

    def _read(self, files: Sequence[File]) -> list[tuple[File, Sequence[Line]]]:
        lines: dict[str, list[Line]] = {}
        for start in range(0, len(files), FILES_PER_PAGE):  # a command line has a limit
            lines |= read_lines(self.trees, self.before, self.after, files[start : start + FILES_PER_PAGE])
        return [(file, lines[file.path]) for file in files]


def _starts_folded(file: File, marks: Marks) -> bool:
    is_bulk = file.generated or (file.remark.startswith("deleted") and file.removed > LEAST_ROWS)
    return bool(is_bulk) and not marks.findings_in(file.path)


def _draw_all(files: Sequence[tuple[File, Sequence[Line]]], marks: Marks) -> list[DrawnFile]:
    drawn, used = [], 0
    for file, lines in files:
        most = LEAST_ROWS if file.generated else max(ALL_ROWS - used, LEAST_ROWS)
        drawn.append(_draw(file, lines, marks, most, painted=used + file.changed < PAINTED_ROWS))
        used += len(drawn[-1].rows or ())
    return drawn


def _draw(file: File, lines: Sequence[Line], marks: Marks, most: int, *, painted: bool = True) -> DrawnFile:
    own = FileLines(file.path, lines, marks)
    rows = own.rows(own.overview(most), painted=painted)
    return DrawnFile(file, rows, own.placed.get(None, ()), _starts_folded(file, marks))
