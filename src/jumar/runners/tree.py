"""A project's files, as runners look at them to detect its checks."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MAX_MANIFEST_BYTES = 1 << 20
FILES_SAMPLED = 50  # how many test files are read to tell which runner they are written for
ReadFile = Callable[[str], bytes | None]

# A manifest in one of these folders belongs to a sample or to someone else's code.
_NOT_THE_PROJECT = re.compile(
    r"(?:^|/)(?:node_modules|vendor(?:ed)?|third_party|site-packages|testdata|_*fixtures_*|_?examples?|samples"
    r"|templates|docs?|bench(?:es|marks?)?|_*tests?_*|\.[^/]+)(?:/|$)"
)


@dataclass(frozen=True)
class DetectedCheck:
    toolchain: str  # a folder gets one check for each, and it names them where there are several
    directory: str
    run: str
    env: dict[str, str] = field(default_factory=dict)
    recursive: bool = False  # it also runs this toolchain's tests in the folders below
    guessed: bool = False  # there is no test yet, so it is used only if no other check is found


class ProjectTree:
    """The tracked files of a checkout. Paths are relative to its root, which is "."."""

    def __init__(self, root: Path, files: Sequence[str], read: ReadFile) -> None:
        self._read = read
        self.root = root
        self.files = sorted(files)
        self.tracked = frozenset(files)

    def has(self, folder: str, *names: str) -> bool:
        return any(_join(folder, name) in self.tracked for name in names)

    def read(self, folder: str, *names: str) -> str:
        """Return the joined text of those of `names` that `folder` has."""
        contents = (self._read(_join(folder, name)) or b"" for name in names if self.has(folder, name))
        return "\n".join(content[:MAX_MANIFEST_BYTES].decode("utf-8-sig", "replace") for content in contents)

    def folders_with(self, *names: str) -> list[str]:
        """Return the project's own folders that hold one of `names`."""
        endings = tuple(f"/{name}" for name in names)
        folders = {posixpath.dirname(file) for file in self.files if f"/{file}".endswith(endings)}
        return sorted(folder or "." for folder in folders if not _NOT_THE_PROJECT.search(folder))

    def group(self, pattern: str, folders: Iterable[str]) -> dict[str, list[str]]:
        """Return the files that match, each under the nearest of `folders` and by its path from there."""
        known, groups = set(folders), defaultdict(list)
        for file in filter(re.compile(pattern).search, self.files):
            if folder := next((above for above in upwards(file) if above in known), None):
                groups[folder].append(file.removeprefix(f"{folder}/"))
        return dict(groups)


def upwards(path: str) -> Iterator[str]:
    """Yield the path, then each folder above it, up to "."."""
    while path not in ("", "."):
        yield path
        path = posixpath.dirname(path)
    yield "."


def contains(folder: str, path: str) -> bool:
    return folder in upwards(path)


def _join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"
