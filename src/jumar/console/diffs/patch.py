"""Reads a unified diff into files and numbered lines."""

import codecs
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")
_GIT = "diff --git "


class Line(NamedTuple):
    sign: str  # "+", "-" or " "
    old: int  # its number before the change, or 0 if it has none
    new: int
    text: str
    ending: str = "LF"  # or "CRLF", or "" for a last line that has none

    @property
    def changed(self) -> bool:
        return self.sign != " "


@dataclass
class FilePatch:
    path: str  # empty for text that belongs to no file, as after a cut
    lines: list[Line] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)  # what git says of modes and of binary files


def parse(patch: str) -> list[FilePatch]:
    """Return the files of a patch by git or difflib. Text that is no patch is kept, without line numbers."""
    reader = _Reader()
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        reader.take(line)
    return reader.files


class _Reader:
    def __init__(self) -> None:
        self.files: list[FilePatch] = []
        self._old = self._new = range(0)  # the numbers that the hunk has yet to give out
        self._is_loose = False  # whether the text has stopped being a patch

    def take(self, line: str) -> None:
        sign = line[:1]
        if (self._old or self._new) and sign in ("+", "-", " "):  # so `--- x` here is no header
            self._number(sign, line[1:])
        elif sign == "\\" and self.files and (lines := self.files[-1].lines):
            last = lines[-1]
            lines[-1] = last._replace(text=last.text + "\r" * (last.ending == "CRLF"), ending="")
        elif hunk := _HUNK.match(line):
            self._begin_hunk(*(int(each or 1) for each in hunk.groups()))
        elif line.startswith(_GIT):
            self._begin_file(_path_in(line.removeprefix(_GIT)))
        elif self._is_loose:
            self._keep(line)
        else:
            self._take_header(line)

    def _take_header(self, line: str) -> None:
        in_header = bool(self.files and not self.files[-1].lines)
        if self._old or self._new or not (in_header or line.startswith("--- ")):
            self._begin_file("")
            self._is_loose = True
            self._keep(line)
        elif not in_header:
            self._begin_file("")
        elif line.startswith("+++ "):
            self.files[-1].path = self.files[-1].path or line[4:]
        elif not line.startswith(("index ", "--- ")):
            self.files[-1].headers.append(line)

    def _begin_file(self, path: str) -> None:
        self.files.append(FilePatch(path))
        self._old = self._new = range(0)
        self._is_loose = False

    def _begin_hunk(self, old: int, old_count: int, new: int, new_count: int) -> None:
        if not self.files:
            self._begin_file("")
        self._old, self._new = range(old, old + old_count), range(new, new + new_count)

    def _number(self, sign: str, text: str) -> None:
        old = new = 0
        if sign != "+":
            old, self._old = self._old.start, self._old[1:]
        if sign != "-":
            new, self._new = self._new.start, self._new[1:]
        bare = text.removesuffix("\r")
        self.files[-1].lines.append(Line(sign, old, new, bare, "LF" if bare == text else "CRLF"))

    def _keep(self, line: str) -> None:
        sign, text = (line[0], line[1:]) if line[:1] in ("+", "-", " ") else (" ", line)
        self.files[-1].lines.append(Line(sign, 0, 0, text.removesuffix("\r")))


def _path_in(names: str) -> str:
    """Return the new path of `a/OLD b/NEW`, where git quotes each name that has special characters."""
    if names.endswith('"'):
        quoted = names[names.rfind(' "b/') + 4 : -1]
        return os.fsdecode(codecs.escape_decode(os.fsencode(quoted), "replace")[0])
    half = names[len(names) // 2 :]
    return half[3:] if half.startswith(" b/") else names.rpartition(" b/")[2]
