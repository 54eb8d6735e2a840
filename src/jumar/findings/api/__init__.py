"""A project's public API, read from its syntax, and what a patch takes from it."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from jumar.findings.api.go import GoReader
from jumar.findings.api.javascript import JavaScriptReader
from jumar.findings.api.losses import Comparison, Loss
from jumar.findings.api.python import PythonReader
from jumar.findings.api.rust import RustReader
from jumar.findings.api.symbols import Access, Reader, Symbol, folder_of
from jumar.findings.patch import Patch
from jumar.findings.source import LANGUAGES, Source
from jumar.workspace.trees import TreeEntry

READERS: dict[str, type[Reader]] = {
    "python": PythonReader,
    "javascript": JavaScriptReader,
    "go": GoReader,
    "rust": RustReader,
}
MAX_FILES = 500  # that are parsed for one patch, beside those that it changes

_NOT_SHIPPED = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|spec|e2e|testdata|fixtures?|docs?|examples?|demos?|bench(marks?|es)?"
    r"|playground|node_modules|vendor|migrations|\.[^/]+)/|(^|/)test_[^/]*$|[._](test|spec|bench)\.\w+$"
)


class Api:
    """The public API on both sides of a patch. `unread` are the files that were needed and did not parse."""

    def __init__(self, patch: Patch, before_parsing: Callable[[], None] = lambda: None) -> None:
        self.patch, self.before_parsing = patch, before_parsing
        self.unread: set[str] = set()
        self._contents: dict[TreeEntry, bytes] = {}
        self._sources: dict[tuple[str, TreeEntry], Source | None] = {}
        self._changed = {file.path: file for file in patch.files if not _NOT_SHIPPED.search(file.path)}

    def losses(self) -> Iterator[Loss]:
        """Yield each public name that is gone, and each way in which a signature accepts less."""
        for kind in self._readers():
            old, new = (self._reader(kind, tree).entry_points() for tree in (self.patch.old, self.patch.new))
            comparison = Comparison(kind.separator, self._changed.keys())
            added = {name: entry.symbol for name, entry in new.items() if name not in old}
            for name in sorted(old, key=len, reverse=True):  # a module before the package that re-exports it
                if self._is_touched(*old[name]):
                    now = new[name].symbol if name in new else None
                    yield from comparison.of_module(name, old[name].symbol, now, added)

    def public_definitions(self) -> set[tuple[str, int, int]]:
        """Return the path and the range of bytes of each public definition near the candidate's changes."""
        entries = (
            e for kind in self._readers() for e in self._reader(kind, self.patch.new).entry_points().values()
        )
        pending = [entry.symbol for entry in entries if self._is_touched(*entry)]
        seen: set[Symbol] = set()
        while pending:
            if (symbol := pending.pop().definition) not in seen:
                seen.add(symbol)
                pending += [each.symbol for each in symbol.members.values() if each.access >= Access.PUBLIC]
        return {(symbol.path, *symbol.node.byte_range) for symbol in seen if symbol.node}

    def _readers(self) -> list[type[Reader]]:
        languages = {LANGUAGES[s].name for path in self._changed if (s := _suffix(path)) in LANGUAGES}
        names = {posixpath.basename(path) for path in self._changed}
        return [kind for name, kind in READERS.items() if name in languages or kind.manifest in names]

    def _is_touched(self, module: Symbol, sources: tuple[str, ...]) -> bool:
        return module.access >= Access.PUBLIC and any(path.startswith(sources) for path in self._changed)

    def _reader(self, kind: type[Reader], tree: str) -> Reader:
        listed = self.patch.trees.files(tree).items()
        paths = {path for path, entry in listed if entry.is_file and not _NOT_SHIPPED.search(path)}
        return kind(paths, partial(self._read, tree), partial(self._parse, tree))

    def _read(self, tree: str, path: str) -> bytes:
        """Return a file's content. Those like it in its folder are fetched with it, to start git seldom."""
        files = self.patch.trees.files(tree)
        if files[path] not in self._contents:
            folder, suffix = folder_of(path), _suffix(path)
            alike = [
                entry for each, entry in files.items() if each.endswith(suffix) and folder_of(each) == folder
            ]
            self._contents |= zip(alike, self.patch.trees.blobs(alike), strict=True)
        return self._contents[files[path]]

    def _parse(self, tree: str, path: str) -> Source | None:
        key = (path, self.patch.trees.files(tree)[path])
        if file := self._changed.get(path):
            source = file.old if tree == self.patch.old else file.new
        elif key in self._sources or len(self._sources) >= MAX_FILES:
            source = self._sources.get(key)
        else:
            self.before_parsing()
            source = self._sources[key] = Source.of(path, self._read(tree, path))
        if source and not source.root.has_error:
            return source
        self.unread.add(path)
        return None


def is_public(patch: Patch, path: str, qualified_name: str) -> bool:
    """Return whether a user can call that function of a changed file, as the candidate has it."""
    functions = (
        each for file in patch.files if file.path == path and file.new for each in file.new.functions
    )
    named = (each for each in functions if each.name == qualified_name and not each.nested)
    return any((path, *each.node.byte_range) in _public_definitions(patch) for each in named)


@lru_cache(maxsize=1)
def _public_definitions(patch: Patch) -> set[tuple[str, int, int]]:
    return Api(patch).public_definitions()


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1]
