"""What a proposer's workspace holds of its harness, and what is read back from there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jumar.evolve.harness.files import bytes_of, changed, texts_of
from jumar.evolve.harness.source import (
    HARNESS_FILE,
    LARGEST_HARNESS,
    InvalidHarness,
    may_hold,
    patterns_of,
    require_room,
    source_of,
)
from jumar.guest import Harness
from jumar.text import printable, redact, some
from jumar.workspace.trees import Change, Trees

NOTES_FILE, PROBE_FILE, TRY_FILE = "jumar-notes.md", "probe.py", "try.txt"
LONGEST_NOTES = 4000

_JUMARS = re.compile(r"(candidates|traces|matrix\.md|jumar-notes\.md|probe\.py|try\.txt)(/|$)")


class Editable:
    """The files of a harness that a proposer may change."""

    def __init__(self, patterns: Sequence[str] = (), left_out: Sequence[str] = ()) -> None:
        """`patterns` are as in `.gitignore`. With none, any file may change but those `left_out`."""
        self._spec, self._left_out = patterns_of("--edit", patterns or ["*"]), set(map(Path, left_out))

    def is_users(self, harness: Harness, path: str) -> bool:
        """Say whether the harness has this file, or else the user's folder has something in its place."""
        return path in harness.files or not self._left_out.isdisjoint([Path(path), *Path(path).parents])

    def allows(self, harness: Harness, path: str) -> bool:
        if _JUMARS.match(path) or not may_hold(path) or isinstance(harness.others.get(path), bytes):
            return False
        if path not in harness.files and self.is_users(harness, path):  # `jumar apply` could not write it
            return False
        return (harness.is_folder or path == HARNESS_FILE) and self._spec.match_file(path)

    def of(self, harness: Harness) -> list[str]:
        return [path for path in harness.files if self.allows(harness, path)]


@dataclass(frozen=True)
class Draft:
    """A proposer's work so far."""

    harness: Harness
    notes: str = ""
    problem: str = ""  # why the files that it left cannot be a harness
    rejected: tuple[tuple[str, str], ...] = ()  # those files, for it to mend
    dropped: str = ""  # a sentence on its changes to files that may not change
    probe: bytes | None = None
    to_try: str | None = None  # the text of TRY_FILE

    @property
    def wants_trial(self) -> bool:
        return self.probe is not None or self.to_try is not None

    def workspace(self) -> dict[str, str]:
        """Return its files for the proposer. Those of a folder that have a name of Jumar's are not shown."""
        files = {path: text for path, text in texts_of(self.harness).items() if not _JUMARS.match(path)}
        return files | dict(self.rejected) | ({NOTES_FILE: self.notes} if self.notes else {})

    def after(self, trees: Trees, given: str, left: str, editable: Editable) -> "Draft":
        """Return the draft after a call, which was `given` one tree and `left` another."""
        changes, old = trees.changes(given, left), self.harness
        edits: dict[str, bytes | None] = {path: text.encode() for path, text in self.rejected}
        edits |= {c.path: _content(trees, c) for c in changes if editable.allows(old, c.path)}
        said = {c.path: _content(trees, c) for c in changes if c.path in (NOTES_FILE, PROBE_FILE, TRY_FILE)}
        fixed = [c.path for c in changes if editable.is_users(old, c.path) and c.path not in {*edits, *said}]
        notes = redact(_text(said[NOTES_FILE]))[:LONGEST_NOTES] if NOTES_FILE in said else self.notes
        draft = Draft(
            old,
            notes,
            dropped=f"Its changes to {some(fixed)} were dropped, as not allowed." if fixed else self.dropped,
            probe=said.get(PROBE_FILE),
            to_try=_text(said[TRY_FILE]) if TRY_FILE in said else None,
        )
        try:
            return replace(draft, harness=_edited(old, edits))
        except InvalidHarness as problem:
            kept = ((path, data.decode(errors="replace")) for path, data in edits.items() if data is not None)
            return replace(draft, problem=str(problem), rejected=tuple(kept))


def _content(trees: Trees, change: Change) -> bytes | None:
    return trees.blobs([change.new])[0] if change.new and change.new.is_file else None


def _text(content: bytes | None) -> str:
    return printable((content or b"").decode("utf-8-sig", "replace"))


def _edited(harness: Harness, edits: dict[str, bytes | None]) -> Harness:
    """Return the harness with the edits. Raise `InvalidHarness`, with a sentence, if that is none."""
    if edits.get(HARNESS_FILE, b"") is None:
        raise InvalidHarness(f"It removed {HARNESS_FILE}.")
    texts: dict[str, str | None] = dict.fromkeys(edits)
    for path, content in edits.items():
        try:
            texts[path] = None if content is None else _checked(path, content, exact=harness.is_folder)
        except InvalidHarness as problem:
            where = f"in {path}, " if harness.is_folder else ""
            raise InvalidHarness(f"It does not load: {where}{problem}.") from None
    new = changed(harness, texts)
    paths = bytes_of(new)
    for path in (path for path in paths if any(other.startswith(f"{path}/") for other in paths)):
        raise InvalidHarness(f"It makes {path} both a file and a folder.")
    try:
        require_room({path: len(content) for path, content in paths.items()})
    except InvalidHarness as problem:
        raise InvalidHarness(f"It is too large: {problem}.") from None
    return new


def _checked(path: str, content: bytes, *, exact: bool) -> str:
    if path.endswith(".py"):
        source = source_of(content)
        return content.decode() if exact else source
    if len(content) > LARGEST_HARNESS:
        raise InvalidHarness(f"it is over the limit of {LARGEST_HARNESS:,} bytes")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InvalidHarness("it is not UTF-8 text") from None
