"""Files of which only parts belong to the suite. Those parts are compared and restored one by one.

`read` returns the parts by name, without their formatting. `merge` returns `onto` with the parts of `source`.
"""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pathspec import GitIgnoreSpec

from jumar.admission.suite.differences import MAX_BYTES, Unreadable, bytes_of, text_of
from jumar.admission.suite.makefile import Makefile

Table = dict[str, Any]
Key = tuple[str, ...]
_parser = partial(configparser.RawConfigParser, default_section="\n", strict=False)

# To turn a conversion off changes a file's bytes as much as to turn it on. A bare `text` does neither.
ALTERS = re.compile(
    r"\s([-!]?(filter|ident|working-tree-encoding|eol|crlf|export-(ignore|subst))|[-!]text|-diff|binary)(?![^\s=])"
    r"|^\[attr\]"
)


@dataclass(frozen=True)
class Format:
    load: Callable[[str], Any]
    dump: Callable[[Table], str]

    def table(self, content: bytes) -> Table:
        if len(content) > MAX_BYTES:
            raise Unreadable
        try:
            table = self.load(text_of(content)) if content.strip() else {}
        except (ValueError, configparser.Error) as error:
            raise Unreadable from error
        if not isinstance(table, dict):
            raise Unreadable
        return table


@dataclass(frozen=True)
class TableParts:
    """A file of nested tables. A pattern has one regular expression for each level of keys."""

    format: Format
    patterns: tuple[Key, ...]

    def read(self, content: bytes) -> Table:
        return {".".join(key): value for key, value in self._parts(self.format.table(content)).items()}

    def merge(self, onto: bytes, source: bytes) -> bytes:
        table, wanted = self.format.table(onto), self.format.table(source)
        parts = self._parts(wanted)
        for key in self._parts(table):
            if key not in parts:
                _remove(table, key)
        for key, value in parts.items():
            inner = table
            for name in key[:-1]:
                inner = inner.setdefault(name, {})
                if not isinstance(inner, dict):
                    raise Unreadable
            inner[key[-1]] = value
        return source if table == wanted else bytes_of(self.format.dump(table))

    def _parts(self, table: Table) -> dict[Key, object]:
        return dict(part for pattern in self.patterns for part in _matches(table, pattern, ()))


@dataclass(frozen=True)
class MakefileParts:
    """The rules and variables of a Makefile that the `wanted` ones depend on."""

    wanted: frozenset[str]

    def read(self, content: bytes) -> Table:
        if len(content) > MAX_BYTES // 8:
            raise Unreadable
        makefile = Makefile(text_of(content))
        index = makefile.by_name
        names = sorted(makefile.reached(self.wanted) & index.keys())
        return {name: [_plain(line) for chunk in index[name] for line in chunk.lines] for name in names}

    def merge(self, onto: bytes, source: bytes) -> bytes:
        names = {*self.read(onto), *self.read(source)}
        theirs = [chunk for chunk in Makefile(text_of(source)).chunks if names.intersection(chunk.names)]
        result = []
        for chunk in Makefile(text_of(onto)).chunks:
            if not (shared := names.intersection(chunk.names)):
                result.append(chunk)
            for match in [other for other in theirs if shared.intersection(other.names)]:
                result.append(match)
                theirs.remove(match)
        return bytes_of("\n".join(chunk.text for chunk in [*result, *theirs]) + "\n")


@dataclass(frozen=True)
class AttributeParts:
    """The lines of a `.gitattributes` that change, or hide, the content of the suite's files."""

    files: Sequence[str]  # from the folder that it is in

    def read(self, content: bytes) -> Table:
        lines = [" ".join(line.split()) for line in text_of(content).split("\n") if self._alters(line)]
        return {"attributes of test files": lines} if lines else {}

    def merge(self, onto: bytes, source: bytes) -> bytes:
        others = [line for line in text_of(onto).split("\n") if not self._alters(line)]
        return bytes_of("\n".join([*others, *filter(self._alters, text_of(source).split("\n")), ""]))

    def _alters(self, line: str) -> bool:
        line = line.strip()
        if line.startswith("#") or not ALTERS.search(line):
            return False
        try:
            pattern = GitIgnoreSpec.from_lines([line.split()[0]])
        except (ValueError, re.error):
            return True
        return line.startswith(("[attr]", '"')) or any(map(pattern.match_file, self.files))


def _plain(line: str) -> str:
    return line.strip() if line.startswith("\t") else " ".join(line.partition(" #")[0].split())


def _matches(table: object, pattern: Key, key: Key) -> Iterator[tuple[Key, object]]:
    if not pattern:
        yield key, table
    elif isinstance(table, dict):
        for name, value in table.items():
            if re.fullmatch(pattern[0], name):
                yield from _matches(value, pattern[1:], (*key, name))


def _remove(table: Table, key: Key) -> None:
    if len(key) > 1 and key[0] in table:
        _remove(table[key[0]], key[1:])
    if len(key) == 1 or not table.get(key[0]):
        table.pop(key[0], None)


def _load_ini(text: str) -> Table:
    parser = _parser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(table: Table) -> str:
    parser, text = _parser(), io.StringIO()
    parser.read_dict(table)
    parser.write(text)
    return text.getvalue()


def _dump_toml(table: Table) -> str:
    import tomlkit

    return tomlkit.dumps(table)


Parts = TableParts | MakefileParts | AttributeParts
TOML = Format(tomllib.loads, _dump_toml)
INI = Format(_load_ini, _dump_ini)
JSON = Format(json.loads, lambda table: json.dumps(table, indent=2) + "\n")
