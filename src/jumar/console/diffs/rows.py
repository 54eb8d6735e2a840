"""Chooses the lines of a file that are shown, and puts the findings on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from jumar.console.diffs.painting import paint, visible
from jumar.console.diffs.patch import Line
from jumar.findings.finding import Code, Finding
from jumar.runs.review import Marks
from jumar.text import redactor

CONTEXT = 3

_LONGEST_LEAD = 80
_LONGEST_HEADING = 120
_DEFINITION = re.compile(
    r"\s*((export|default|pub|pub\(crate\)|async|public|private|protected|static|abstract) )*"
    r"(def|class|func|fn|function|impl|struct|enum|trait|interface) "
)


class Row(NamedTuple):
    line: Line
    html: Markup
    ending: str  # what to say of the line's end, if that is part of the change
    is_unrun: bool
    findings: Sequence[Finding]


class Gap(NamedTuple):
    """Lines that are not shown."""

    places: range  # in the file's lines; empty where the patch lacks them too
    changed: int = 0
    heading: str = ""  # the definition in which the next line stands


@dataclass
class FileLines:
    path: str
    lines: Sequence[Line]
    marks: Marks

    @cached_property
    def placed(self) -> dict[int | None, list[Finding]]:
        """The file's findings, by the place of their line. Under None are those whose line is not here."""
        placed: dict[int | None, list[Finding]] = {}
        for finding in self.marks.findings_in(self.path):
            placed.setdefault(self._place_of(finding), []).append(finding)
        return placed

    def overview(self, most: int) -> set[int]:
        """Return the places of the first `most` lines of the change, and of each finding's surroundings."""
        changed = [at for at, line in enumerate(self.lines) if line.changed or not line.new]
        found = (at for at in self.placed if at is not None)
        shown = {*sorted(self._around(changed[:most]))[:most], *self._around(found)}
        bounds = {-1, *shown, len(self.lines)}
        return shown | {at + 1 for at in bounds if at + 2 in bounds}  # to fold one line saves nothing

    def rows(self, shown: Iterable[int], within: range | None = None, *, painted: bool) -> list[Row | Gap]:
        """Return a row for each line at the places `shown`, and a gap for the others `within`."""
        wanted, places = set(shown), range(len(self.lines))
        places = places[within.start : within.stop] if within is not None else places
        rows: list[Row | Gap] = []
        for is_shown, group in groupby(places, wanted.__contains__):
            first, *rest = group
            run = range(first, first + len(rest) + 1)
            rows += self._shown(run, painted) if is_shown else [self._gap(run)]
        return rows

    def _around(self, places: Iterable[int]) -> set[int]:
        end = len(self.lines)
        return {near for at in places for near in range(max(at - CONTEXT, 0), min(at + CONTEXT + 1, end))}

    def _place_of(self, finding: Finding) -> int | None:
        """A finding has its line's number in the new file. A name that is gone has that in the old one."""
        new = next((at for at, line in enumerate(self.lines) if line.new == finding.line > 0), None)
        if finding.code != Code.API_REMOVED:
            return new
        name = "".join(re.findall(r"[\w$]+", (finding.example or "").partition("(")[0])[-1:])
        old = next((at for at, line in enumerate(self.lines) if line.old == finding.line > 0), None)
        naming = (at for at in (new, old) if at is not None and name in self.lines[at].text)
        return max(naming, key=lambda at: self.lines[at].changed, default=old if new is None else new)

    def _shown(self, run: range, painted: bool) -> Iterator[Row | Gap]:
        hide, unrun = redactor(), set(self.marks.unrun.get(self.path, ()))
        # Redacted first, since colours and marks would split a secret.
        lines = [line._replace(text=hide(line.text)) for line in self.lines[run.start : run.stop]]
        drawn = (
            paint(self.path, lines, self._lead(run.start)) if painted else [visible(e.text) for e in lines]
        )
        for at, line, html in zip(run, lines, drawn, strict=True):
            if self._follows_a_hole(at):
                yield Gap(range(0))
            is_unrun = line.new in unrun and bool(line.text.strip())
            yield Row(line, html, self._ending(line), is_unrun, self.placed.get(at, ()))

    def _follows_a_hole(self, at: int) -> bool:
        line, last = self.lines[at], self.lines[at - 1] if at else Line(" ", 0, 0, "")
        return not (line.changed or last.changed) and line.new > last.new + 1

    def _gap(self, run: range) -> Gap:
        changed = sum(line.changed for line in self.lines[run.start : run.stop])
        start = self._definition_before(run.stop, run.start) if run.stop < len(self.lines) else None
        heading = "" if start is None else redactor()(self.lines[start].text).strip()
        return Gap(run, changed, heading[:_LONGEST_HEADING] + "…" * (len(heading) > _LONGEST_HEADING))

    def _lead(self, at: int) -> Sequence[Line]:
        """Return the lines from where a lexer can begin, which is not inside a string or a comment."""
        start = self._definition_before(at, max(at - _LONGEST_LEAD, 0))
        return self.lines[start if start is not None else 0 if at <= _LONGEST_LEAD else at : at]

    def _definition_before(self, at: int, earliest: int) -> int | None:
        return next((n for n in reversed(range(earliest, at)) if _DEFINITION.match(self.lines[n].text)), None)

    def _ending(self, line: Line) -> str:
        if line.changed and not line.ending:
            return "no line end"
        return line.ending if line.changed and self._mixes_endings else ""

    @cached_property
    def _mixes_endings(self) -> bool:
        return {"LF", "CRLF"} <= {line.ending for line in self.lines}
