"""Sorts the files that a candidate changes into prose, upkeep and product. In doubt, a file is product."""

import re
from collections.abc import Set
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from pathlib import PurePosixPath

from jumar.admission.suite.conventions import CODE, SUPPORT_FILE, TEST_FILE, TEST_FOLDER, suffix
from jumar.findings.source import Source
from jumar.repair.kinds.comments import code_of, is_version_number, stated_version
from jumar.runners.node import development_tools
from jumar.workspace.trees import FILE, Change, Trees

MAX_FILES = 2_000  # past this many, the rest count as product
MAX_READERS = 50  # a file or folder that more source files name counts as product

_PROSE_SUFFIXES = ("md", "markdown", "rst", "adoc")
_IMAGE_SUFFIXES = ("png", "jpg", "jpeg", "gif", "svg", "webp")
_IN_DOCS_SUFFIXES = ("txt", "mdx", *_IMAGE_SUFFIXES)
_PROSE_NAME = re.compile(
    r"(?i)(readme|change(log|s)|history|news|release[_-]?notes|notes?|todo|authors|contribut(ing|ors)|credits"
    r"|maintainers|thanks|licen[sc]e(-\w+)?|copying|notice|security|code_of_conduct)"
    r"(\.(txt|md|markdown|rst|adoc))?"
)
_DOCS_FOLDER = re.compile(r"docs?|documentation|change(log|s)(\.d)?|news(fragments)?|\.changeset")
_DATA_FOLDER = re.compile(r"(?i)_*(templates?|prompts?|skills|data|resources|locales?|static|public)")
_DATA_NAME = re.compile(r"(?i).*(prompt|template).*|skill\.md")
_AS_PATH = r"""["'`]([^\s"'`:]*/)?{0}["'`?/]|go:embed .*{0}"""
_SOURCE_FOLDERS = ("src", "lib", "app")

_UPKEEP_FOLDER = re.compile(
    r"docs?|documentation|examples?|samples|bench(marks?|es)?|playground|scripts|tools|ci|requirements"
    r"|\.(?!well-known$).+"
)
_UPKEEP_NAME = re.compile(
    r"""pyproject\.toml | setup\.cfg | tox\.(ini|toml) | MANIFEST\.in | Pipfile | py\.typed
    | ([\w.-]*[_.-])?(requirements|constraints)([_.-][\w.-]*)?\.(txt|in)
    | (package|package-lock|npm-shrinkwrap|jsr|[tj]sconfig[\w.-]*)\.json | pnpm-(lock|workspace)\.yaml
    | (uv|poetry|pdm|Pipfile|yarn|bun|deno|Cargo|Gemfile|composer|flake)\.lockb? | pylock[\w.]*\.toml
    | Cargo\.toml | go\.(mod|sum|work) | Gemfile | pom\.xml | (GNUm|M|m)akefile | CMakeLists\.txt
    | make\.bat | CODEOWNERS | (AGENTS|CLAUDE|GEMINI)\.md | \.(?!env|htaccess).+""",
    re.VERBOSE,
)
_UPKEEP_AT_ROOT = re.compile(
    r"""(setup|noxfile|dodo)\.py | [Jj]ustfile | Taskfile\.ya?ml | Dockerfile | CITATION\.cff | action\.ya?ml
    | (mkdocs|readthedocs|codecov|appveyor|azure-pipelines|environment|lefthook)\.ya?ml
    | (jumar|ruff|rustfmt|clippy|deny|rust-toolchain|hatch|uv|towncrier|cliff|_?typos|mise)\.toml
    | (mypy|pytest)\.ini | pylintrc | (renovate|biome|pyrightconfig|typedoc|lerna|turbo|knip)\.json[5c]?
    | (eslint|prettier|vitest|jest|rollup|tsup|tsdown|build|babel|commitlint|automd)\.config\.[cm]?[jt]s""",
    re.VERBOSE,
)
_TOOL_SETTINGS = re.compile(r"([\w-]+)(\.(config|workspace)\.[cm]?[jt]s|(\.config)?\.(json[5c]?|ya?ml|toml))")


class Part(IntEnum):
    """The part of a project that a file's change touches, the least risky first."""

    PROSE = auto()  # comments and docstrings too
    UPKEEP = auto()  # tests, tools, build settings, dependencies, formatting and the version number
    PRODUCT = auto()


@dataclass
class ChangedFiles:
    """The change from `start` to `tree`. `backported` is the start's code under the suite of `tree`."""

    trees: Trees
    start: str
    tree: str
    backported: str

    def beyond(self, part: Part) -> list[str]:
        """Return the paths whose change is riskier than `part`."""
        return [path for path, found in self._parts.items() if found > part]

    def restating_version(self) -> set[str]:
        """Return the files whose only change is the project's new version for its old one."""
        changes = self.trees.changes(self.start, self.tree)
        texts = {path: self.trees.blobs([old, new]) for path, old, new in changes if old and new}
        stated = (map(stated_version, texts[path]) for path in texts.keys() & self._outside_suite)
        bumps = [(old, new) for old, new in stated if old and new and old != new]
        return {
            path
            for path, (before, after) in texts.items()
            if any(before.replace(*bump) == after for bump in bumps)
        }

    @cached_property
    def _parts(self) -> dict[str, Part]:
        changes = enumerate(self.trees.changes(self.start, self.tree))
        return {each.path: self._part(each) if n < MAX_FILES else Part.PRODUCT for n, each in changes}

    @cached_property
    def _outside_suite(self) -> Set[str]:
        return {change.path for change in self.trees.changes(self.backported, self.tree)}

    @cached_property
    def _source_folders(self) -> Set[PurePosixPath]:
        paths = (path for tree in (self.start, self.tree) for path in self.trees.files(tree))
        return {PurePosixPath(path).parent for path in paths if suffix(path) in CODE}

    @cached_property
    def _tools(self) -> Set[str]:
        """The packages that the project needs only for its development, before or after the change."""
        texts = (self.trees.read(tree, "package.json") or b"" for tree in (self.start, self.tree))
        return {name for text in texts for name in development_tools(text.decode(errors="replace"))}

    def _part(self, change: Change) -> Part:
        path = PurePosixPath(change.path)
        edited = self._part_of_edit(change)
        if edited is Part.PROSE:
            return edited
        if change.path not in self._outside_suite:
            return edited if self._is_imported_by_product(path) else Part.UPKEEP
        if any(map(_DATA_FOLDER.fullmatch, path.parent.parts)) and not self._in_upkeep_folder(path):
            return edited
        if self._is_hidden_data(path):
            return edited
        if _UPKEEP_NAME.fullmatch(path.name) or _UPKEEP_AT_ROOT.fullmatch(change.path):
            return Part.UPKEEP
        if (settings := _TOOL_SETTINGS.fullmatch(change.path)) and settings[1] in self._tools:
            return Part.PRODUCT if self._is_read(path) else Part.UPKEEP
        entries = [entry for entry in (change.old, change.new) if entry]
        if all(
            entry.mode == FILE or (entry.is_file and path.suffix) for entry in entries
        ) and self._looks_like_prose(path):
            return Part.PRODUCT if self._is_read(path) else Part.PROSE
        return Part.UPKEEP if self._in_upkeep_folder(path) else edited

    def _part_of_edit(self, change: Change) -> Part:
        """Return what an edit touches, going by the file's content alone."""
        path, old, new = change
        is_version_file = PurePosixPath(path).name.lower() in ("version", "version.txt")
        if not (old and new and old.is_file and old.mode == new.mode):
            return Part.PRODUCT
        contents = self.trees.blobs([old, new]) if is_version_file or suffix(path) in CODE else [b"", b""]
        if is_version_file and all(map(is_version_number, contents)):
            return Part.UPKEEP
        before, after = (Source.of(path, content) for content in contents)
        if not (before and after) or before.root.has_error or after.root.has_error:
            return Part.PRODUCT
        if code_of(before) == code_of(after):
            return Part.PROSE
        only_upkeep = code_of(before, with_upkeep=False) == code_of(after, with_upkeep=False)
        return Part.UPKEEP if only_upkeep else Part.PRODUCT

    def _looks_like_prose(self, path: PurePosixPath) -> bool:
        if _PROSE_NAME.fullmatch(path.name) and (path.stem.isupper() or len(path.parts) == 1):
            return True
        folders, ending = path.parent.parts, suffix(path.name)
        in_package = not self._in_upkeep_folder(path) and any(
            folder.name in _SOURCE_FOLDERS or folder in self._source_folders for folder in path.parents[:-1]
        )
        if in_package:
            return False
        if any(map(_DOCS_FOLDER.fullmatch, folders)):
            return ending in (*_PROSE_SUFFIXES, *_IN_DOCS_SUFFIXES) and path.name != "robots.txt"
        if ending in _IMAGE_SUFFIXES:  # it is what the files that show it are
            showing = {
                each for tree in (self.start, self.tree) for each in self.trees.containing(tree, [path.name])
            }
            return bool(showing) and all(suffix(each) in _PROSE_SUFFIXES for each in showing)
        return ending in _PROSE_SUFFIXES and not _DATA_NAME.fullmatch(path.name)

    def _is_read(self, path: PurePosixPath) -> bool:
        """Return whether code names the file or its folder as a path. What reads a README only shows it."""
        if _PROSE_NAME.fullmatch(str(path)):
            return False
        is_ordinary = _PROSE_NAME.fullmatch(path.name) or any(map(_DOCS_FOLDER.fullmatch, path.parent.parts))
        names = [path.name] if is_ordinary or self._in_upkeep_folder(path) else {path.name, path.parts[0]}
        return any(self._is_in_code(name, _AS_PATH.format(re.escape(name))) for name in names)

    def _is_imported_by_product(self, path: PurePosixPath) -> bool:
        """Return whether a module is named as a test is, but code that is not a test uses it."""
        if not _is_named_as_test(path) or _in_test_folder(path) or path.stem in ("test", "tests", "conftest"):
            return False
        return self._is_in_code(path.stem, rf"\b{re.escape(path.stem)}\b", in_tests=False)

    def _is_hidden_data(self, path: PurePosixPath) -> bool:
        """Return whether a file is named as a tool's settings are, but a package's code names it."""
        in_package = len(path.parts) > 1 and not self._in_upkeep_folder(path)
        as_path = _AS_PATH.format(re.escape(path.name))
        return in_package and path.name.startswith(".") and self._is_in_code(path.name, as_path)

    def _in_upkeep_folder(self, path: PurePosixPath) -> bool:
        return len(path.parts) > 1 and path.parts[0] in self._upkeep_folders

    @cached_property
    def _upkeep_folders(self) -> Set[str]:
        """The changed folders at the root that are named for upkeep, and that no other code imports."""
        changed = {change.path.partition("/")[0] for change in self.trees.changes(self.start, self.tree)}
        return {
            folder
            for folder in filter(_UPKEEP_FOLDER.fullmatch, changed)
            if folder.startswith(".")
            or not self._is_in_code(folder, rf"""\b(from|import) {folder}\b|["']\.[./]*/{folder}["'/]""")
        }

    def _is_in_code(self, word: str, pattern: str, *, in_tests: bool = True) -> bool:
        """Return whether the code of a source file that holds `word`, other than a tool's, matches."""
        paths = [
            path
            for path in self.trees.containing(self.tree, [word])
            if suffix(path) in CODE
            if not (_UPKEEP_FOLDER.fullmatch(path.partition("/")[0]) or _UPKEEP_AT_ROOT.fullmatch(path))
            if in_tests
            or not (_is_named_as_test(PurePosixPath(path)) or _in_test_folder(PurePosixPath(path)))
        ]
        texts = (_code_text(path, self.trees.read(self.tree, path) or b"") for path in paths)
        return len(paths) > MAX_READERS or any(re.search(pattern, text) for text in texts)


def _is_named_as_test(path: PurePosixPath) -> bool:
    return bool(TEST_FILE.fullmatch(path.name) or SUPPORT_FILE.fullmatch(path.name))


def _in_test_folder(path: PurePosixPath) -> bool:
    return any(map(TEST_FOLDER.fullmatch, path.parent.parts))


def _code_text(path: str, content: bytes) -> str:
    source = Source.of(path, content)
    if not source:
        return content.decode(errors="replace")
    return " ".join(text for _, _, text in code_of(source) if text)
