"""Compute each file's new text from a reply's edits. Nothing is written, so all apply or none does."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from jumar.agents.model.answer import Code, Delete, Edit, Replace
from jumar.agents.model.files import BadEdit, Files
from jumar.agents.model.outline import definitions, indentation, outline, reindent
from jumar.agents.model.splice import is_whole_file, splice
from jumar.agents.model.view import FileView
from jumar.models.replies import lines_of
from jumar.text import some

_ELISION = re.compile(
    r"(#+|//|/\*|\{/\*|<!--|--|\.\.\.|\[)[\s(\[]*(\.\.\.|…|(the )?(rest|remainder) of (the )?"
    r"(code|file|function|class|method|module|implementation|tests)"
    r"|((keep|other|existing|previous|remaining|original) )+(code|methods|functions|imports|tests|content)"
    r"\W*($|here|goes|unchanged|remain|stay)|(code )?(unchanged|omitted|same as before)\W*$)",
    re.IGNORECASE,
)
_SUFFIXES = {"python": "py", "python3": "py", "markdown": "md", "javascript": "js", "typescript": "ts"}
_SUFFIXES |= {"rust": "rs", "ruby": "rb", "bash": "sh", "text": "txt"}


class Draft:
    """Holds the files as they would be after the edits so far."""

    def __init__(self, files: Files, view: FileView) -> None:
        self._files, self._view = files, view
        self._texts: dict[str, str | None] = {}

    def changes(self, edits: Sequence[Edit]) -> dict[str, str | None]:
        """Return each changed file's new text, or None to delete it. Raise `BadEdit` if an edit fails."""
        for edit in edits:
            self._apply(edit)
        if not self._texts:
            raise BadEdit("It is not clear which file the code is for. Put its path on the line above it.")
        changes = {path: text for path, text in self._texts.items() if text != self._files.text(path)}
        for path, text in changes.items():
            _refuse_elision(path, self._files.text(path) or "", text or "")
        return changes

    def _text(self, path: str) -> str | None:
        return self._texts[path] if path in self._texts else self._files.text(path)

    def _apply(self, edit: Edit) -> None:
        named = posixpath.normpath(edit.path) if edit.path else None
        match edit:
            case Delete() if named:
                if self._text(named) is None:
                    raise BadEdit(f"There is no text file {named} to delete.")
                self._texts[named] = None
            case Replace(search=search) if named and not search.strip():
                old = self._text(named) or ""
                self._texts[named] = old + "\n" * (old[-1:] not in "\n") + edit.replacement
            case Replace():
                path = self._file_to_search(named, edit.search)
                self._texts[path] = replace_once(path, self._text(path) or "", edit.search, edit.replacement)
            case Code():
                if target := self._target(named, edit):
                    self._texts[target] = self._rewritten(target, edit.text)

    def _file_to_search(self, named: str | None, search: str) -> str:
        if named:
            path = named if named in self._texts else self._files.find(named)
            if path is None or self._text(path) is None:
                raise BadEdit(f"There is no text file {named}.")
            return path
        candidates = [path for path in self._view.shown if _matches(lines_of(self._text(path) or ""), search)]
        if len(candidates) != 1:
            raise BadEdit("A SEARCH block names no file. Put the file's path on the line above it.")
        return candidates[0]

    def _target(self, named: str | None, code: Code) -> str | None:
        """Return the file that the code is for, or None for code such as a usage example."""
        open_files = [path for path in self._view.shown if self._files.may_edit(path)]
        if named and code.named:
            if self._text(named) is not None:
                return named
            meant = [path for path in open_files if path.endswith(f"/{named}") and self._shares(path, code)]
            return meant[0] if len(meant) == 1 else named
        suffix = _SUFFIXES.get(code.language, code.language)
        candidates = [*open_files, *(self._files.editable or [])]
        fitting = [path for path in candidates if path.endswith(f".{suffix}") or not suffix]
        shared = {path: self._shares(path, code) for path in fitting}
        best = [path for path, count in shared.items() if count == max(shared.values()) > 0]
        if named in best:
            return named
        if len(best) > 1:
            raise BadEdit(f"The code fits {some(best)}. Put its file's path on the line above it.")
        if best or self._files.editable is None:
            return best[0] if best else None
        only = [named] if named in shared else [path for path in shared if PurePosixPath(path).suffix]
        alike = len(only) == 1 and (only[0].endswith(".md") or _defined(only[0], code.text))
        return only[0] if alike and only[0] not in self._texts else None

    def _shares(self, path: str, code: Code) -> int:
        return len(_defined(path, code.text) & _defined(path, self._text(path) or ""))

    def _rewritten(self, path: str, code: str) -> str:
        old = self._text(path) or ""
        if not old.strip():
            return code
        seen = self._view.is_whole(path) or self._files.text(path) is None
        if seen and is_whole_file(path, old, code, own=self._files.editable is not None):
            return code
        return splice(path, old, code)


def replace_once(path: str, text: str, search: str, replacement: str) -> str:
    """Replace the one match of `search`: as exact lines, else with any indentation, else within a line."""
    lines, wanted = lines_of(text), lines_of(search)
    starts = _matches(lines, search)
    exact = [n for n in starts if "".join(lines[n : n + len(wanted)]).rstrip("\n") == search.rstrip("\n")]
    starts = exact or starts
    if len(starts) == 1:
        start, stop = starts[0], starts[0] + len(wanted)
        first = next(offset for offset, line in enumerate(wanted) if line.strip())
        new = reindent(lines_of(replacement), indentation(wanted[first]), indentation(lines[start + first]))
        ending = "\n" if new and not new[-1].endswith("\n") and lines[stop - 1].endswith("\n") else ""
        return "".join([*lines[:start], *new, ending, *lines[stop:]])
    found = len(starts) or text.count(search.strip("\n"))
    if found == 1:
        return text.replace(search.strip("\n"), replacement.strip("\n"))
    problem = f"matches {found} places in {path}; add lines around it" if found else f"is not in {path}"
    raise BadEdit(f"The SEARCH text that starts with `{search.strip().splitlines()[0][:80]}` {problem}.")


def _matches(lines: Sequence[str], search: str) -> list[int]:
    wanted, have = [line.strip() for line in lines_of(search)], [line.strip() for line in lines]
    if not any(wanted):
        return []
    return [n for n, line in enumerate(have) if line == wanted[0] and have[n : n + len(wanted)] == wanted]


def _defined(path: str, text: str) -> set[str]:
    return {part.names[0] for part in definitions(outline(path, text))}


def _refuse_elision(path: str, old: str, new: str) -> None:
    known = {line.strip() for line in lines_of(old)}
    for line in map(str.strip, lines_of(new)):
        # A bare ellipsis is also Python, so it counts only where the file has shrunk.
        if line not in known and (_ELISION.match(line) or (line in ("...", "…") and len(new) < len(old))):
            raise BadEdit(f"The new {path} leaves code out (`{line[:80]}`). Write every line.")
