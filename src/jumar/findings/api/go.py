"""Reads what Go's packages export."""

import re
from collections import defaultdict
from functools import partial

from tree_sitter import Node

from jumar.findings.api.signatures import Signature
from jumar.findings.api.symbols import Access, EntryPoint, Reader, Symbol, children, folder_of, of_type, part
from jumar.findings.source import text_of, walk

_NOT_IMPORTED = re.compile(r"(^|/)(internal|[_.][^/]*)/")


class GoReader(Reader):
    def entry_points(self) -> dict[str, EntryPoint]:
        folders = defaultdict(list)
        for path in sorted(self.paths):
            if path.endswith(".go") and not (path.endswith("_test.go") or _NOT_IMPORTED.search(path)):
                folders[folder_of(path)].append(path)
        return {
            f"./{folder}": EntryPoint(Symbol(paths[0], target=partial(self._package, paths)), tuple(paths))
            for folder, paths in folders.items()
        }

    def _package(self, paths: list[str]) -> Symbol:
        sources = [source for path in paths if (source := self.parse(path))]
        package = Symbol(paths[0], opaque=len(sources) < len(paths))
        declarations = [
            (source.path, node)
            for source in sources
            if not re.search(rb"(?m)^package main\b", source.content)
            for node in children(source.root)
        ]
        for path, node in sorted(declarations, key=lambda each: each[1].type == "method_declaration"):
            if node.type == "method_declaration":
                receiver = of_type(walk(children(node, "receiver")[0]), "type_identifier")
                owner = package.own.get(text_of(receiver[0])) if receiver else None
                _declare(owner or Symbol(), path, node, package)
            else:
                _declare(package, path, node, package)
        return package


def _declare(scope: Symbol, path: str, node: Node, package: Symbol) -> None:
    """Add the names that a declaration, or a group of them, gives to the scope."""
    names = [text_of(each) for each in node.children_by_field_name("name") if each.is_named]
    if re.fullmatch(r"(const|var|type)_declaration|\w+_list|(struct|interface)_type", node.type):
        for each in children(node):
            _declare(scope, path, each, package)
    elif node.type in ("field_declaration", "type_elem") and not names:
        embedded = (part(node, "type") or text_of(node)).partition("[")[0]
        scope.bases.append(Symbol(path, node, target=partial(package.find, embedded)))
    for name in names:
        symbol = Symbol(path, node, Access.PUBLIC if name[:1].isupper() else Access.PRIVATE)
        kind = node.child_by_field_name("type")
        if node.child_by_field_name("parameters"):
            symbol.signatures = [_signature(node)]
        elif node.type == "type_alias":
            symbol.target = partial(package.find, text_of(kind))
        elif node.type == "type_spec" and kind:
            symbol.opaque = package.opaque or kind.type.endswith(("identifier", "qualified_type"))
            if kind.type in ("struct_type", "interface_type"):
                _declare(symbol, path, kind, package)
        scope.define(name, symbol)


def _signature(function: Node) -> Signature:
    signature = Signature()
    for node in children(function, "parameters"):
        names = [text_of(each) for each in node.children_by_field_name("name")]
        if node.type == "variadic_parameter_declaration":
            signature.more_by_position = f"{''.join(names)}..."
        else:
            for name in names or [""]:
                signature.add(name, required=True)
    return signature
