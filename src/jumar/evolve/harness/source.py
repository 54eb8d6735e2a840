"""Reads a harness from a user's file or folder, without running it."""

import ast
import io
import os
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from jumar.errors import UsageError
from jumar.guest import Harness
from jumar.text import CONCEALED, concealer, one_line
from jumar.workspace.environment.virtualenvs import active_virtualenv, is_virtualenv, managed_virtualenv
from jumar.workspace.git import Git

HARNESS_FILE = "harness.py"
LARGEST_HARNESS = 200_000  # bytes of one file, if it is the whole harness or a proposer wrote it
LARGEST_FOLDER, MOST_FILES = 5_000_000, 500

_NEVER_TAKEN = re.compile(
    r"(^|/)(\.|(__pycache__|node_modules|[^/]+\.egg-info)/|id_\w+sa$|jumar\.toml$|[^/]+\.(pyc|pem|key|p12|env)$)"
)
_LEAVE_OUT = "Move what the harness does not need, or list it in .gitignore"


class InvalidHarness(Exception):
    """Some bytes cannot be a harness. The message says why."""


def source_of(content: bytes) -> str:
    """Return the content as text. Raise `InvalidHarness` if it is too large or does not compile."""
    if len(content) > LARGEST_HARNESS:
        raise InvalidHarness(f"it is over the limit of {LARGEST_HARNESS:,} bytes")
    try:
        source = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
        parse(source)
    except UnicodeDecodeError:
        raise InvalidHarness("it is not UTF-8 text") from None
    except SyntaxError as error:
        raise InvalidHarness(f"line {error.lineno or 1} is not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InvalidHarness(f"it is not valid Python: {error}") from None
    return source


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as one for "\d"
        return ast.parse(source)


def read_harness(path: Path, hidden: Collection[Path] = (), shared: Collection[Path] = ()) -> Harness:
    """Return the harness in a file or a folder, without the `hidden` paths in it.

    `shared` are those of the hidden files that are taken after all, if they are modules that it imports.
    Raise `UsageError` if it cannot be a harness, and `OSError` if it cannot be read.
    """
    try:
        if path.is_dir():
            return _read_folder(path.resolve(), hidden, shared)
        with path.open("rb") as file:
            return Harness(source_of(file.read(LARGEST_HARNESS + 1)))
    except InvalidHarness as problem:
        raise UsageError("bad-harness", f"{path} is no harness: {one_line(str(problem))}.") from None


def left_out(folder: Path, harness: Harness) -> list[str]:
    """Return the files and folders that the user has among a harness's files, and that are no part of it."""
    taken = {place for name in harness.files for place in (Path(name), *Path(name).parents)}
    there = (entry for place in taken if (folder / place).is_dir() for entry in (folder / place).iterdir())
    others = {entry.relative_to(folder) for entry in there} - taken
    return sorted(filter(may_hold, map(Path.as_posix, others)))


def may_hold(path: str) -> bool:
    """Say whether a file can be part of a harness. Dot files, caches, keys and config cannot."""
    return path.isprintable() and not _NEVER_TAKEN.search(path)


def patterns_of(flag: str, patterns: Collection[str]) -> GitIgnoreSpec:
    """Return a flag's patterns. Raise `UsageError` for one that `.gitignore` could not hold."""
    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise UsageError("bad-harness", f"{flag} takes patterns as in .gitignore: {error}.") from None


def require_room(sizes: Mapping[str, int]) -> None:
    """Raise `InvalidHarness` if the files, whose bytes are given by path, are too much for a folder."""
    if len(sizes) > MOST_FILES:
        raise InvalidHarness(f"it has more than {MOST_FILES} files. {_LEAVE_OUT}")
    if sum(sizes.values()) > LARGEST_FOLDER:
        largest = max(sizes, key=sizes.__getitem__)
        problem = f"it is over the limit of {LARGEST_FOLDER:,} bytes, and {largest} has {sizes[largest]:,}"
        raise InvalidHarness(f"{problem}. {_LEAVE_OUT}")


def python_for(folder: Path, project: Path) -> Path | None:
    """Return the interpreter of the virtual environment nearest to a harness's folder, if there is one."""
    above = (parent for parent in folder.resolve().parents if parent.is_relative_to(project))
    nearby = (place / name for place in (folder.resolve(), *above, project) for name in (".venv", "venv"))
    found = next(filter(is_virtualenv, nearby), None) or active_virtualenv() or managed_virtualenv(project)
    return found and found / "bin" / "python"


def libraries_of(python: Path) -> list[str]:
    """Return the names of the packages that are installed beside an interpreter."""
    found = python.parent.parent.glob("lib/*/site-packages/*.dist-info")
    return sorted({info.name.partition("-")[0].lower() for info in found})


def advice_on(error: str, harness: Harness) -> str:
    """Return a line on where to get what a harness failed to load, if that is why."""
    if "ModuleNotFoundError" not in error and "FileNotFoundError" not in error:
        return ""
    libraries = f"the libraries of {harness.python}" if harness.python else "the standard library"
    if harness.is_folder:
        files = "its folder, without dot files, links, ignored files, the domain, and what may hold gold"
        flags = "--python names another interpreter, and --include takes a file that has no gold."
        return f"\nIt has {libraries}, and {files}. {flags}"
    return f"\nOne file has only {libraries}. Give its folder instead, or an interpreter with --python."


def _read_folder(folder: Path, hidden: Collection[Path], shared: Collection[Path]) -> Harness:
    inside = {path for path in map(Path.resolve, hidden) if folder in path.parents}
    paths = (folder / name for name in _names(folder))
    visible = (path for path in paths if inside.isdisjoint((path, *path.parents)))
    # A link could lead to gold or to a key.
    plain = islice((path for path in visible if path.is_file() and path.resolve() == path), MOST_FILES + 1)
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in plain}
    if HARNESS_FILE not in sizes:
        there = os.path.lexists(folder / HARNESS_FILE)
        raise InvalidHarness(
            f"its {HARNESS_FILE} is a link, or is hidden with the gold"
            if there
            else f"it has no {HARNESS_FILE}, which should define `solve(task, tools)`"
        )
    require_room(sizes)
    contents, hide = {name: (folder / name).read_bytes() for name in sorted(sizes)}, concealer()
    for name, content in contents.items():
        for variable in filter(None, CONCEALED.findall(hide(content.decode(errors="replace")))):
            raise InvalidHarness(
                f"{name} holds the value of ${variable}, which agents would read. Take it out"
            )
    if shared and (wanted := inside.intersection(shared, (folder / name for name in _imported(contents)))):
        return _read_folder(folder, inside - wanted, shared)
    source_of(source := contents.pop(HARNESS_FILE))
    others = {name: _text_or_bytes(content) for name, content in contents.items()}
    return Harness(source.decode(), others, is_folder=True)


def _imported(contents: Mapping[str, bytes]) -> set[str]:
    """Return the paths that the harness may import, by itself or through its modules. Not all exist."""
    found, waiting = {HARNESS_FILE}, [HARNESS_FILE]
    while waiting:
        name = waiting.pop()
        with suppress(InvalidHarness):
            modules = list(_modules_named(Path(name), parse(source_of(contents[name]))))
            new = {f"{module}{end}" for module in modules for end in (".py", "/__init__.py")} - found
            found |= new
            waiting += new & contents.keys()
    return found


def _modules_named(file: Path, source: ast.Module) -> Iterator[Path]:
    """Yield the place of each module that a file imports, and of the packages around it."""
    for node in ast.walk(source):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = (node.module or "", node.level) if isinstance(node, ast.ImportFrom) else ("", 0)
            roots = file.parents[level - 1 : level] if level else (Path(), Path("src"))
            for module in (Path(*package.split("."), *alias.name.split(".")) for alias in node.names):
                yield from (root / part for root in roots for part in (module, *module.parents[:-1]))


def _names(folder: Path) -> Iterator[str]:
    """Yield the paths of the files that git does not ignore, outside a repository too."""
    listed = Git(folder).attempt("ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    names = set(os.fsdecode(listed).split("\0")) if listed else set()
    rules = folder / ".gitignore"
    lines = rules.read_text("utf-8-sig", "replace").splitlines() if rules.is_file() else []
    spec = GitIgnoreSpec.from_lines(lines)
    known = {*names, *(f"{parent}/" for name in names for parent in Path(name).parents)}

    def is_taken(path: Path, ending: str = "") -> bool:
        name = path.relative_to(folder).as_posix() + ending
        return may_hold(name) and (name in known if HARNESS_FILE in names else not spec.match_file(name))

    for top, folders, files in os.walk(folder):
        below = (Path(top, name) for name in sorted(folders))
        folders[:] = [path.name for path in below if is_taken(path, "/") and not is_virtualenv(path)]
        paths = (Path(top, name) for name in files)
        yield from (path.relative_to(folder).as_posix() for path in paths if is_taken(path))


def _text_or_bytes(content: bytes) -> str | bytes:
    """Return text with its own line ends and BOM, so that a diff of it is exact."""
    try:
        return content if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return content
