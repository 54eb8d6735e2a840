"""A sketch as one tree holds it: its text, settings, anchors, projection and archive."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, Field, model_validator

from jumar.config import CONFIG_FILE, Command, RepositoryPath, Seconds, Settings, parse_toml
from jumar.errors import UsageError
from jumar.records.values import NOT_TEXT
from jumar.sketch.cases.case import FieldComparison, digest
from jumar.sketch.spec.archive import Archive, Counterexample, parse_record
from jumar.sketch.spec.known import EnforcedCases, Known, KnownFile, parse_known
from jumar.workspace.git import Git
from jumar.workspace.trees import Edits, TreeEntry, Trees

if TYPE_CHECKING:  # the parsers are slow to import, and most commands need none
    from jumar.sketch.spec.parts import Part

FOLDER = "sketches"
MAX_SKETCH_BYTES = 1 << 20

_FUNCTION = r"^[^\W\d][\w.-]*:[^\W\d][\w.]*$"
_SCRIPT_FUNCTION = r"^((?:\./)?(?:[^/:.][^/:]*/)*[^/:]+\.(?:[cm]?[jt]s|[jt]sx)):[\w$]+(?:\.[\w$]+)*$"
_PART = re.compile(r"(.+\.(?:py|[cm]?[jt]s|[jt]sx))::?([\w$]+)")
_SETTINGS_PATH = re.compile(rf"{FOLDER}/([^/]+)/sketch\.toml")
_RECORD = re.compile(
    rf"{FOLDER}/[^/]+/(SKETCH\.md|sketch\.toml|helpers\.json|(archive|known|replies)/[^/]+\.json)"
)
_NEVER_SHOWN = re.compile(
    rf"{FOLDER}/[^/]+/(archive|known|replies)/.*|\.oh/knowledge/.*|(.*/)?__pycache__/.*"
)
_NEVER_WRITTEN = re.compile(
    rf"{FOLDER}/[^/]+/(sketch\.toml|SKETCH\.md|helpers\.json)|{CONFIG_FILE}|(.*/)?\.git\w*"
)
_TEST = re.compile(
    r"(^|/)(tests|__tests__|__snapshots__)(/|$)|\.(test|spec)\.\w+$"
    r"|(^|/)(test_[^/]*|conftest|[^/]*_test)\.(py|go)$"
)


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
        if odd := [each for each in self.projection if "::" in each and not _PART.fullmatch(each)]:
            form = "FILE::NAME, with a top-level function or class of Python, JavaScript or TypeScript"
            raise ValueError(f"{odd[0]} should be {form}")
        return self

    @property
    def projection_paths(self) -> tuple[str, ...]:
        """The projection's files, folders and globs, without the names that narrow a file."""
        return _split(*self.projection)[0]

    @property
    def parts(self) -> Mapping[str, Sequence[str]]:
        """The files of which only some definitions are the projection, each with their names."""
        return _split(*self.projection)[1]

    def is_anchor(self, path: str) -> bool:
        """Say whether a file is an anchor. A folder of anchors leaves out a projection that lies in it."""
        anchors = [each for each in self.anchors if _matches([each], path)]
        naming = [each for each in self.projection_paths if _matches([each], path)] if anchors else []
        return any(not any(_matches([anchor], inner) for inner in naming) for anchor in anchors)

    def names_anchor(self, path: str) -> bool:
        """Say whether a file is an anchor by its own name, and not through a folder or a glob."""
        return Path(path) in map(Path, self.anchors)

    def is_predicate(self, path: str) -> bool:
        return self.replay is not None and import_folder(self.replay, path) is not None

    def is_projection(self, path: str) -> bool:
        """Say whether the Developer may write this file. Anchors and settings never count.

        Nor does a test that a folder or a glob takes in, unless that lies among the tests itself.
        """
        patterns = self.projection_paths
        if not _matches([*filter(_TEST.search, patterns)] if _TEST.search(path) else patterns, path):
            return False
        return not (self.is_anchor(path) or self.is_predicate(path) or _NEVER_WRITTEN.fullmatch(path))


class Helpers(BaseModel):
    """The contents of `helpers.json`: the modules that the Developer has added to the projection."""

    version: Literal[1] = 1
    files: list[RepositoryPath]


@lru_cache(maxsize=64)
def _split(*projection: str) -> tuple[tuple[str, ...], dict[str, list[str]]]:
    whole, parts = [each for each in projection if not _PART.fullmatch(each)], dict[str, list[str]]()
    for found in filter(None, map(_PART.fullmatch, projection)):
        if not _matches(whole, path := Path(found[1]).as_posix()):
            parts.setdefault(path, []).append(found[2])
    return (*whole, *parts), parts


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


def module_name(path: str) -> str:
    """Return the last word by which a source file is imported."""
    file = Path(path)
    return file.parent.name or file.stem if file.stem in ("__init__", "index") else file.stem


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
        present = self.trees.files(tree)
        files = {p: e for p, e in present.items() if any(test(p) for test in tests)}
        files |= {path: present[path] for path in self._helpers_among(present)}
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

    @property
    def helpers_path(self) -> str:
        return f"{self.folder}/helpers.json"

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
        return sorted([*filter(self.settings.is_projection, self.files), *self.helpers])

    @cached_property
    def helpers(self) -> list[str]:
        """The files of the projection that the Developer added, and that `sketch.toml` does not name."""
        return self._helpers_among(self.files)

    def _helpers_among(self, files: Mapping[str, TreeEntry]) -> list[str]:
        if not (record := files.get(self.helpers_path)):
            return []
        listed = parse_record(Helpers, self.trees.blob(record), self.helpers_path).files
        return sorted({path for path in listed if path in files and self.may_be_helper(path)})

    def may_be_helper(self, path: str) -> bool:
        settings = self.settings
        is_taken = settings.is_projection(path) or settings.is_predicate(path) or settings.names_anchor(path)
        is_barred = path.startswith(f"{FOLDER}/") or _NEVER_WRITTEN.fullmatch(path) or _TEST.search(path)
        return not (is_taken or is_barred)

    def part(self, path: str) -> "Part":
        """Return the projection's part of a file. Raise `UsageError` if the file cannot be parsed."""
        from jumar.sketch.spec.parts import Part
        from jumar.sketch.spec.statements import Module

        module = Module.of(path, self.trees.blob(self.files[path]) if path in self.files else b"")
        if not module or not module.is_divisible:
            problem = f"{path} has a syntax error, ends its lines in CR alone, or is larger than 2 MiB"
            raise UsageError("bad-sketch", f"{problem}, so its part of the projection cannot be found.")
        return Part(module, self.settings.parts[path], lambda name: self.is_used_outside(path, name))

    def is_used_outside(self, path: str, name: str) -> bool:
        """Say whether a file of the project, outside the projection, seems to use a name of that file."""
        found = {*self.trees.containing(self.found_tree, [name])} - {path, *self.projection}
        files = self.trees.files(self.found_tree)
        others = [files[each] for each in found if not each.startswith((f"{FOLDER}/", ".oh/"))]
        words = {name.encode(), module_name(path).encode()}
        return any(words <= {*re.findall(rb"[\w$-]+", content)} for content in self.trees.blobs(others))

    @property
    def has_code(self) -> bool:
        parts = self.settings.parts
        whole = self.contents([path for path in self.projection if path not in parts])
        return any(map(bytes.strip, whole.values())) or any(self.part(path).is_written for path in parts)

    @cached_property
    def anchors(self) -> list[str]:
        return sorted({*filter(self.settings.is_anchor, self.files)} - {*self.helpers})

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
        edits: dict[str, bytes | TreeEntry | None] = dict.fromkeys([*self.projection, self.helpers_path])
        if other:
            return self.edited(
                edits | {p: other.files.get(p) for p in (*other.projection, self.helpers_path)}
            )
        parts = (path for path in self.settings.parts if path in self.files)
        return self.edited(edits | {path: self.part(path).erased() for path in parts})

    def with_helpers(self, paths: Iterable[str]) -> "Sketch":
        """Return the sketch with those of its files listed as the Developer's helper modules."""
        record = Helpers(files=sorted(path for path in set(paths) if path in self.files))
        content = f"{record.model_dump_json(indent=2)}\n".encode()
        return self.edited({self.helpers_path: content if record.files else None})
