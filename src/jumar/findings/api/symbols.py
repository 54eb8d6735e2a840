"""What a project offers its users, in one form for every language."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from jumar.findings.api.signatures import Signature
from jumar.findings.source import Source, lines_of, text_of


class Access(IntEnum):
    PRIVATE = 0  # a user cannot reach it
    REACHABLE = 1  # a user can, but is not meant to
    PUBLIC = 2
    LISTED = 3  # in Python's `__all__`


class Member(NamedTuple):
    symbol: "Symbol"
    access: Access


@dataclass(eq=False)
class Symbol:
    """A module, a definition, or a link to one of them, such as an import or an alias."""

    path: str = ""
    node: Node | None = None
    access: Access = Access.PUBLIC
    signatures: list[Signature] = field(default_factory=list)  # the ways to call it, if they are known
    own: dict[str, "Symbol"] = field(default_factory=dict)
    bases: list["Symbol"] = field(default_factory=list)  # it has their members too, up to their own access
    listed: Set[str] | None = None  # if given, these members alone are public
    dynamic: set[str] = field(default_factory=set)  # names that it may get as the code runs or is compiled
    opaque: bool = False  # it may have any other name
    target: Callable[[], "Symbol | None"] | None = None

    @property
    def line(self) -> int:
        return lines_of(self.node).start if self.node else 1

    @cached_property
    def definition(self) -> "Symbol":
        """What it links to in the end. That is opaque if it is outside the project, or links are circular."""
        if not self.target:
            return self
        unknown = self.__dict__["definition"] = Symbol(self.path, self.node, opaque=True)  # ends a circle
        try:
            return found.definition if (found := self.target()) else unknown
        except RecursionError:  # a chain of some hundreds of links
            return unknown

    @cached_property
    def members(self) -> dict[str, Member]:
        """Its definition's members, with those that it inherits."""
        found: dict[str, Member] = {}
        for owner, limit in self._ancestry():
            for name, symbol in owner.own.items():
                access = min(limit, owner._access(name, symbol.access))
                found.setdefault(name, Member(symbol, self.definition._access(name, access)))
        return found

    def find(self, *names: str) -> "Symbol | None":
        """Return the member at the end of a chain of names, whatever its access."""
        if not names:
            return self
        owned = (owner.own[names[0]] for owner, _ in self._ancestry() if names[0] in owner.own)
        return member.find(*names[1:]) if (member := next(owned, None)) else None

    def may_have(self, name: str) -> bool:
        """Return whether it may have a member of that name which its syntax does not show."""
        return any(owner.opaque or name in owner.dynamic for owner, _ in self._ancestry())

    def define(self, name: str, symbol: "Symbol") -> None:
        """Add a member. Of several with one name, as under different conditions, the most public stays."""
        earlier = self.own.setdefault(name, symbol)
        if symbol.access > earlier.access:
            self.own[name] = symbol
        elif symbol is not earlier and earlier.signatures:
            earlier.signatures = symbol.signatures and earlier.signatures + symbol.signatures

    def _access(self, name: str, unlisted: Access) -> Access:
        if self.listed is None:
            return unlisted
        return Access.LISTED if name in self.listed else Access.REACHABLE

    def _ancestry(self) -> Iterator[tuple["Symbol", Access]]:
        pending, seen = [(self, Access.LISTED)], set()
        while pending:
            link, limit = pending.pop()
            if (owner := link.definition) not in seen:
                seen.add(owner)
                yield owner, limit
                bases = sorted(owner.bases, key=lambda base: base.access, reverse=True)
                for base in reversed(bases):
                    pending.append((base, limit if base.access >= Access.PUBLIC else min(limit, base.access)))


class EntryPoint(NamedTuple):
    """A module that can be imported by name."""

    symbol: Symbol
    sources: tuple[str, ...]  # a change to a path with such a prefix may change what it offers


class Reader(ABC):
    """Reads one language's symbols from one tree, each file only when it is needed."""

    separator = "."
    manifest = ""  # the name of the file that says where the entry points are

    def __init__(
        self, paths: Set[str], read: Callable[[str], bytes], parse: Callable[[str], Source | None]
    ) -> None:
        """`parse` returns None for a file that is missing or does not parse."""
        self.paths, self.read, self.parse = paths, read, parse

    @abstractmethod
    def entry_points(self) -> dict[str, EntryPoint]:
        """Return every entry point, by the name that a user imports."""

    @cached_property
    def manifests(self) -> list[str]:
        return sorted(path for path in self.paths if posixpath.basename(path) == self.manifest)


def folder_of(path: str) -> str:
    """Return the folder with its final slash, or nothing for the root."""
    return path[: path.rfind("/") + 1]


def part(node: Node, name: str) -> str:
    """Return the text of one of a node's fields, or nothing."""
    return text_of(node.child_by_field_name(name))


def children(node: Node | None, *fields: str) -> list[Node]:
    """Return the named children, but for comments, of the node at the end of a chain of fields."""
    for name in fields:
        node = node and node.child_by_field_name(name)
    return [child for child in node.named_children if not child.is_extra] if node else []


def of_type(nodes: Iterable[Node], *types: str) -> list[Node]:
    return [node for node in nodes if node.type in types]
