"""Reads what can be reached from the root of a Rust library."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from tree_sitter import Node

from jumar.findings.api.signatures import Signature
from jumar.findings.api.symbols import Access, EntryPoint, Reader, Symbol, children, folder_of, of_type, part
from jumar.findings.source import text_of


class RustReader(Reader):
    separator, manifest = "::", "Cargo.toml"

    def entry_points(self) -> dict[str, EntryPoint]:
        found = {}
        for manifest in self.manifests:
            try:
                settings = tomllib.loads(self.read(manifest).decode(errors="replace"))
                name, root = settings["package"]["name"], settings.get("lib", {}).get("path", "src/lib.rs")
                path = posixpath.normpath(folder_of(manifest) + root)
            except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
                continue  # a workspace, or nothing that Cargo would build
            if path in self.paths:
                crate = Symbol(path, target=_Crate(self, path).read)
                found[str(name)] = EntryPoint(crate, (folder_of(path), manifest))
        return found


@dataclass
class _Module:
    symbol: Symbol
    parent: "_Module | None"
    folder: str  # where the files of its modules are


class _Crate:
    """One crate is read whole, since any of its files may give methods to any of its types."""

    def __init__(self, reader: Reader, path: str) -> None:
        self.reader, self.root = reader, _Module(Symbol(path), None, folder_of(path))
        self.impls: list[tuple[_Module, Node]] = []
        self.files: set[str] = set()
        self.in_macros: set[str] = set()  # any of these words may be a name that a macro defines
        self.complete = True

    def read(self) -> Symbol:
        self._load(self.root)
        for module, node in self.impls:
            self._implement(module, node)
        return self.root.symbol if self.complete else Symbol(opaque=True)

    def _load(self, module: _Module) -> None:
        path = module.symbol.path
        if path in self.files or path not in self.reader.paths:
            module.symbol.opaque = True
        elif source := self.reader.parse(path):
            self.files.add(path)
            self._fill(module.symbol, source.root, module)
        else:
            self.complete = False

    def _fill(self, scope: Symbol, body: Node | None, module: _Module, implied: Access | None = None) -> None:
        """Add the items of a body. `implied` is their access where they are never marked `pub`."""
        path, scope.dynamic = module.symbol.path, self.in_macros
        for node, attributes in _items(body):
            access = _access(node, attributes, implied)
            if node.type == "impl_item":
                self.impls.append((module, node))
            elif node.type == "foreign_mod_item":
                self._fill(scope, node.child_by_field_name("body"), module)
            elif node.type == "use_declaration":
                for name, steps in _used(node.child_by_field_name("argument"), []):
                    link = Symbol(path, node, access, target=partial(self._find, module, steps))
                    scope.bases.append(link) if name == "*" else scope.define(name, link)
            elif node.type in ("macro_definition", "macro_invocation", "expression_statement"):
                self.in_macros.update(re.findall(r"\w+", text_of(node)))
                scope.opaque |= text_of(node).startswith("include!")
                if "macro_export" in attributes and "hidden" not in attributes:
                    self.root.symbol.define(f"{part(node, 'name')}!", Symbol(path, node))
            elif name := part(node, "alias") or part(node, "name"):
                scope.define(name, self._item(Symbol(path, node, access), node, module, attributes))

    def _item(self, symbol: Symbol, node: Node, module: _Module, attributes: str) -> Symbol:
        name, body = part(node, "name"), node.child_by_field_name("body")
        if node.type == "mod_item":
            inner = _Module(symbol, module, f"{module.folder}{name}/")
            if body:
                self._fill(symbol, body, inner)
                return symbol
            files = [f"{module.folder}{name}.rs", f"{inner.folder}mod.rs"]
            if given := re.search(r'\bpath\s*=\s*"(.+?)"', attributes):
                files = [posixpath.normpath(folder_of(symbol.path) + given[1])]
                inner.folder = folder_of(files[0])
            inner.symbol = Symbol(next((file for file in files if file in self.reader.paths), ""))
            self._load(inner)
            symbol.target = lambda: inner.symbol
        elif node.type.startswith("function"):
            symbol.signatures = [_signature(node)]
        elif node.type == "type_item":
            symbol.target = partial(self._find, module, _steps(part(node, "type")))
        elif node.type in ("struct_item", "enum_item", "trait_item"):
            self._fill(symbol, body, module, None if node.type == "struct_item" else Access.PUBLIC)
            symbol.own = {
                (
                    f".{name}" if node.type == "struct_item" else name
                ): each  # a method may share a field's name
                for name, each in symbol.own.items()
            }
        return symbol

    def _implement(self, module: _Module, node: Node) -> None:
        if not (found := self._find(module, _steps(part(node, "type")))):
            return
        owner, trait = found.definition, _steps(part(node, "trait"))
        implied = Access.REACHABLE if any(trait) else None
        self._fill(owner, node.child_by_field_name("body"), module, implied)
        owner.opaque |= trait[-1] == "Deref"
        if (known := self._find(module, trait)) and not known.definition.opaque:
            owner.bases.append(Symbol(access=Access.REACHABLE, target=known.find))

    def _find(self, module: _Module, steps: list[str]) -> Symbol | None:
        first, *rest = steps or ["self"]
        if start := {"crate": self.root, "self": module, "super": module.parent}.get(first):
            return self._find(start, rest) if rest else start.symbol
        return module.symbol.find(*steps) or self.root.symbol.find(*steps)  # the latter before edition 2018


def _items(body: Node | None) -> Iterator[tuple[Node, str]]:
    """Yield each item that is not only for tests, with its attributes."""
    attributes = ""
    for node in children(body):
        if node.type == "attribute_item":
            attributes += text_of(node)
            continue
        if "cfg(test)" not in attributes:
            yield node, attributes
        attributes = ""


def _access(node: Node, attributes: str, implied: Access | None) -> Access:
    if not (implied or "pub" in map(text_of, of_type(node.children, "visibility_modifier"))):
        return Access.PRIVATE
    return Access.REACHABLE if "doc(hidden)" in attributes else implied or Access.PUBLIC


def _steps(path: str) -> list[str]:
    return path.partition("<")[0].split("::")


def _used(node: Node | None, prefix: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each name that a `use` binds, with the path that it stands for."""
    if node and node.type == "use_list":
        for each in children(node):
            yield from _used(each, prefix)
    elif node and node.type == "scoped_use_list":
        yield from _used(node.child_by_field_name("list"), prefix + _steps(part(node, "path")))
    elif node:
        alias = part(node, "alias")
        steps = prefix + _steps(part(node, "path") if alias else text_of(node))
        if steps[-1] in ("self", "*") and len(steps) > 1:
            alias = alias or steps[-1].replace("self", "")
            steps.pop()
        if alias != "_":
            yield alias or steps[-1], steps


def _signature(function: Node) -> Signature:
    signature = Signature()
    for node in of_type(children(function, "parameters"), "parameter", "self_parameter"):
        signature.add(part(node, "pattern") or "self", required=True)
    return signature
