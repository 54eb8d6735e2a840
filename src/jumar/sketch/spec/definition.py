"""A sketch as one tree holds it: its text, settings, anchors, projection and archive."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self

from pathspec import GitIgnoreSpec
from pydantic import Field, model_validator

from jumar.config import CONFIG_FILE, Command, RepositoryPath, Seconds, Settings, parse_toml
from jumar.errors import UsageError
from jumar.records.values import NOT_TEXT
from jumar.sketch.cases.case import FieldComparison, digest
from jumar.sketch.spec.archive import Archive, Counterexample, parse_record
from jumar.sketch.spec.known import EnforcedCases, Known, KnownFile, parse_known
from jumar.workspace.git import Git
from jumar.workspace.trees import Edits, TreeEntry, Trees

FOLDER = "sketches"
MAX_SKETCH_BYTES = 1 << 20

_FUNCTION = r"^[^\W\d][\w.-]*:[^\W\d][\w.]*$"
_SCRIPT_FUNCTION = r"^((?:\./)?(?:[^/:.][^/:]*/)*[^/:]+\.(?:[cm]?[jt]s|[jt]sx)):[\w$]+(?:\.[\w$]+)*$"
_SETTINGS_PATH = re.compile(rf"{FOLDER}/([^/]+)/sketch\.toml")
_RECORD = re.compile(rf"{FOLDER}/[^/]+/(SKETCH\.md|sketch\.toml|(archive|known|replies)/[^/]+\.json)")
_NEVER_SHOWN = re.compile(
    rf"{FOLDER}/[^/]+/(archive|known|replies)/.*|\.oh/knowledge/.*|(.*/)?__pycache__/.*"
)
_NEVER_WRITTEN = re.compile(rf"{FOLDER}/[^/]+/(sketch\.toml|SKETCH\.md)|{CONFIG_FILE}|(.*/)?\.git\w*")


class SketchSettings(Settings):
    """The contents of `sketch.toml`."""

    version: Literal[1] = 1
    projection: list[RepositoryPath] = Field(min_length=1)
    anchors: list[RepositoryPath] = []
    entry: str | None = Field(None, pattern=f"{_FUNCTION}|{_SCRIPT_FUNCTION}")
    command: Command | None = None
    replay: str | None = Field(None, pattern=_FUNCTION)
    unordered: bool | list[str] = False
    tolerance: float = Field(0.0, ge=0, allow_inf_nan=False)
    timeout: Seconds = 10
    max_repairs: int = Field(12, ge=0, le=1000, strict=True)
    spec_first: bool = False

    @model_validator(mode="after")
    def _require_consistent(self) -> Self:
        if (self.entry is None) == (self.command is None):
            raise ValueError('give either entry = "module:function" or command = "..."')
        if both := set(self.projection) & set(self.anchors):
            raise ValueError(f"{min(both)} cannot be both in the projection and an anchor")
        return self

    def is_anchor(self, path: str) -> bool:
        return _matches(self.anchors, path)

    def is_predicate(self, path: str) -> bool:
        return self.replay is not None and import_folder(self.replay, path) is not None

    def is_projection(self, path: str) -> bool:
        """Say whether the Developer may write this file. Anchors and settings never count."""
        if not _matches(self.projection, path):
            return False
        return not (self.is_anchor(path) or self.is_predicate(path) or _NEVER_WRITTEN.fullmatch(path))


def _matches(patterns: Sequence[str], path: str) -> bool:
    return (path in patterns or _spec(*patterns).match_file(path)) and not _NEVER_SHOWN.fullmatch(path)


@lru_cache(maxsize=64)
def _spec(*patterns: str) -> GitIgnoreSpec:
    paths = (Path(pattern).as_posix() for pattern in patterns)
    return GitIgnoreSpec.from_lines("*" if path == "." else f"/{path}" for path in paths)


def import_folder(function: str, path: str) -> str | None:
    """Return the folder from which "module:function" would import the file `path`, if any."""
    module = function.partition(":")[0].replace(".", "/")
    found = re.fullmatch(rf"(?:(.*)/)?{re.escape(module)}(?:/__init__)?\.py", path)
    return (found[1] or ".") if found else None


def sketch_names(paths: Iterable[str]) -> list[str]:
    return sorted(found[1] for path in paths if (found := _SETTINGS_PATH.fullmatch(path)))


@dataclass(frozen=True)
class Sketch:
    """The files of one sketch at one moment. Editing it gives a new `Sketch`, and writes no work tree."""

    trees: Trees
    name: str
    settings: SketchSettings
    files: Mapping[str, TreeEntry]  # all that belongs to the sketch, and nothing else
    found_tree: str  # the project's tree, in which the files were found before any edit
    found_files: Mapping[str, TreeEntry]
    repository: Git | None = None  # the checkout, whose commits show where a clause came from

    @classmethod
    def read(cls, trees: Trees, tree: str, name: str, repository: Git | None = None) -> "Sketch":
        """Return the sketch `name` in a tree. Raise `UsageError` if it is missing or its settings are bad."""
        files, folder = trees.files(tree), f"{FOLDER}/{name}"
        if missing := [f for f in (f"{folder}/sketch.toml", f"{folder}/SKETCH.md") if f not in files]:
            known = ", ".join(other for other in sketch_names(files) if other != name)
            hint = f"The sketches here are: {known}." if known else "`jumar sketch init` starts a sketch."
            raise UsageError("no-sketch", f"{missing[0]} is missing, or git ignores it. {hint}")
        path = f"{folder}/sketch.toml"
        settings = parse_toml(SketchSettings, trees.blob(files[path]), path)
        return cls(trees, name, settings, {}, tree, {}, repository).found_in(tree)

    def found_in(self, tree: str) -> "Sketch":
        """Return the sketch with its files taken from `tree`, and its settings unchanged."""
        settings = self.settings
        tests = (self.is_record, settings.is_anchor, settings.is_predicate, settings.is_projection)
        files = {p: e for p, e in self.trees.files(tree).items() if any(test(p) for test in tests)}
        return Sketch(self.trees, self.name, settings, files, tree, files, self.repository)

    def is_record(self, path: str) -> bool:
        """Say whether a file is the sketch's text or settings, or holds its cases or recorded replies."""
        return path.startswith(f"{self.folder}/") and bool(_RECORD.fullmatch(path))

    @property
    def folder(self) -> str:
        return f"{FOLDER}/{self.name}"

    @property
    def text_path(self) -> str:
        return f"{self.folder}/SKETCH.md"

    @property
    def settings_path(self) -> str:
        return f"{self.folder}/sketch.toml"

    def archive_path(self, key: str) -> str:
        return f"{self.folder}/archive/{key}.json"

    def known_path(self, key: str) -> str:
        return f"{self.folder}/known/{key}.json"

    @cached_property
    def tree(self) -> str:
        """A tree of these files alone. It changes exactly when one of them does."""
        return self.trees.edit(self.trees.empty, self.files)

    @cached_property
    def project_tree(self) -> str:
        """The whole project's tree, with these files as edited. It holds the archive, and may hold cases."""
        old, new = self.found_files, self.files
        edits = {path: new.get(path) for path in {*old, *new} if old.get(path) != new.get(path)}
        return self.trees.edit(self.found_tree, edits)

    @property
    def entry_script(self) -> str | None:
        """The JavaScript or TypeScript file that `entry` names. None for Python, or for a command."""
        entry = self.settings.entry or ""
        found = re.fullmatch(_SCRIPT_FUNCTION, entry)
        if not found or any(import_folder(entry, path) for path in self.files):  # `pkg.ts` may be pkg/ts.py
            return None
        return Path(found[1]).as_posix()

    @property
    def spec_hash(self) -> str:
        """A hash of the text and the settings. A decision lapses when it changes."""
        return digest(self.files[self.text_path].id, self.files[self.settings_path].id)

    @cached_property
    def text(self) -> str:
        content = self.trees.blob(self.files[self.text_path])
        if len(content) > MAX_SKETCH_BYTES:
            raise UsageError("bad-sketch", f"{self.text_path} is larger than the limit of 1 MiB.")
        text = content.decode("utf-8-sig", errors="surrogateescape")
        if found := NOT_TEXT.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise UsageError("bad-sketch", f"{self.text_path}:{line}: not UTF-8 text. Save it as UTF-8.")
        return text.replace("\r\n", "\n")

    @property
    def comparison(self) -> FieldComparison:
        return FieldComparison(self.settings.unordered, self.settings.tolerance)

    @cached_property
    def projection(self) -> list[str]:
        return sorted(filter(self.settings.is_projection, self.files))

    @property
    def has_code(self) -> bool:
        return any(map(bytes.strip, self.contents(self.projection).values()))

    @cached_property
    def anchors(self) -> list[str]:
        return sorted(filter(self.settings.is_anchor, self.files))

    @cached_property
    def archive(self) -> Archive:
        files = self.contents(self.inside("archive"))
        entries = {Path(path).stem: parse_record(Counterexample, files[path], path) for path in files}
        return Archive(entries, self.comparison)

    @cached_property
    def known(self) -> Known:
        files = self.contents(self.inside("known"))
        return Known({Path(path).stem: parse_known(files[path], path) for path in files}, self.archive)

    @cached_property
    def enforced(self) -> EnforcedCases:
        """Every case that the projection must pass: the active counterexamples and the known cases."""
        return EnforcedCases(self.known)

    def inside(self, folder: str) -> list[str]:
        """Return the paths of the files in one of the sketch's own folders, such as `archive`."""
        return [path for path in self.files if path.startswith(f"{self.folder}/{folder}/")]

    def contents(self, paths: Sequence[str]) -> dict[str, bytes]:
        return dict(zip(paths, self.trees.blobs([self.files[path] for path in paths]), strict=True))

    def texts(self, paths: Sequence[str]) -> dict[str, str]:
        return {path: data.decode(errors="replace") for path, data in self.contents(paths).items()}

    def edited(self, edits: Edits) -> "Sketch":
        """Return the sketch with files changed or removed. Its parsed settings stay as they are."""
        if not edits:
            return self
        tree = self.trees.edit(self.tree, edits)
        edited = replace(self, files=self.trees.files(tree))
        vars(edited)["tree"] = tree
        return edited

    def amended(self, keys: Iterable[str], **fields: object) -> "Sketch":
        """Return the sketch with these fields set in counterexamples. Only a file that differs is written."""
        old = self.archive.entries
        new = ((key, old[key].model_copy(update=fields)) for key in keys)
        return self.edited({self.archive_path(key): one.serialised() for key, one in new if one != old[key]})

    def with_known(self, files: Iterable[KnownFile]) -> "Sketch":
        return self.edited({self.known_path(file.new_key()): file.serialised() for file in files})

    def with_projection(self, other: "Sketch | None") -> "Sketch":
        """Return the sketch with the projection of `other` in place of its own, or with none."""
        files = {path: other.files[path] for path in other.projection} if other else {}
        return self.edited({**dict.fromkeys(self.projection), **files})
