"""Reads what JavaScript and TypeScript export, as ES modules or in CommonJS."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from tree_sitter import Node

from jumar.findings.api.signatures import IMPLICIT_REST, Signature
from jumar.findings.api.symbols import Access, EntryPoint, Reader, Symbol, children, folder_of, of_type, part
from jumar.findings.source import text_of, walk

_SUFFIX = re.compile(r"(\.d)?\.[cm]?[jt]sx?$")
_TOOLING = re.compile(r"(^|/)(scripts?|tools|bin)/|(\.(config|conf|stories|min|d)|rc)\.\w+$")
_BUILT = re.compile(r"^((dist|distribution|lib|build|out|esm?|cjs|commonjs|umd|types)\b[^/]*/)+")
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
_REQUIRE = re.compile(r"""require\(\s*['"]([^'"]+)['"]\s*\)((?:\.\w+)*)""")


class JavaScriptReader(Reader):
    manifest = "package.json"

    def entry_points(self) -> dict[str, EntryPoint]:
        found, declaring = {}, []
        for manifest in self.manifests:
            folder = folder_of(manifest)
            entries = dict(self._declared(manifest))
            declaring += [folder] * any(entries.values())
            for subpath, module in entries.items():
                entry = EntryPoint(module or Symbol(manifest, opaque=True), (folder,))
                found[f"package {posixpath.normpath(folder + subpath)}"] = entry
        for stem, module in self._modules.items():
            hidden = module.path.startswith(tuple(declaring)) or _TOOLING.search(module.path)
            link = Symbol(
                module.path, access=Access.REACHABLE if hidden else Access.PUBLIC, target=module.find
            )
            found[stem.removesuffix("/index")] = EntryPoint(link, (module.path,))
        return found

    def module(self, stem: str) -> Symbol | None:
        """Return the module at a path, whose suffix may be left out or be that of the compiled file."""
        stem = posixpath.normpath(_SUFFIX.sub("", stem))
        return self._modules.get(stem) or self._modules.get(posixpath.normpath(f"{stem}/index"))

    @cached_property
    def _modules(self) -> dict[str, Symbol]:
        paths = sorted(filter(_SUFFIX.search, self.paths), key=lambda path: (".d." not in path, path))
        return {_SUFFIX.sub("", path): Symbol(path, target=partial(self._read, path)) for path in paths}

    def _read(self, path: str) -> Symbol | None:
        source = self.parse(path)
        return _Module(self, path).read(source.root) if source else None

    def _declared(self, manifest: str) -> Iterator[tuple[str, Symbol | None]]:
        """Yield each subpath that a package exports, with its source if that can be found."""
        try:
            package = dict(json.loads(self.read(manifest)))
        except (ValueError, TypeError):
            return
        exports = package.get("exports") or [package.get(key) for key in ("source", "module", "main")]
        if not (isinstance(exports, dict) and all(key.startswith(".") for key in exports)):
            exports = {".": exports}
        folder = folder_of(manifest)
        for subpath, value in exports.items():
            files = [posixpath.normpath(each) for each in _strings(value)] or ["index"] * (subpath == ".")
            files.sort(key=lambda file: ".d." in file)  # the code says more than its types
            stems = [folder + each for file in files for each in _sources(file)]
            if "*" not in subpath:
                yield subpath, next(filter(None, map(self.module, stems)), None)
            for stem in stems if "*" in subpath else ():
                pattern = re.compile(re.escape(_SUFFIX.sub("", stem)).replace(r"\*", "(.+)"))
                for found in filter(None, map(pattern.fullmatch, self._modules)):
                    yield subpath.replace("*", "".join(found.groups()[:1])), self._modules[found[0]]


class _Module:
    """One file, or one namespace."""

    def __init__(self, reader: JavaScriptReader, path: str) -> None:
        self.reader, self.path = reader, path
        self.exports, self.locals = Symbol(path), Symbol(path)

    def read(self, body: Node) -> Symbol:
        for node in children(body):
            if node.type == "import_statement":
                self._import(node)
            elif node.type == "export_statement":
                self._export(node)
            else:
                self._declare(node)
        for node in of_type(walk(body), "assignment_expression", "arguments"):
            first = text_of(next(iter(children(node)), None))
            if _is_unconditional(node, body):
                self._assign(node)
            elif found := re.fullmatch(r"(?:module\.)?exports(?:\.(\w+)|\[.*)?", first):
                self.exports.dynamic.add(found[1])  # exported under a condition, or by a call
                self.exports.opaque |= not found[1]
        return self.exports

    def _import(self, node: Node) -> None:
        for each in walk(node):
            origin = partial(self._imported, each, part(node, "source"))
            if each.type == "import_specifier":
                self.locals.define(part(each, "alias") or part(each, "name"), origin(part(each, "name")))
            elif each.type == "namespace_import":
                self.locals.define(text_of(each.children[-1]), origin())
            elif each.type == "import_clause" and each.children[0].type == "identifier":
                self.locals.define(text_of(each.children[0]), origin("default"))

    def _export(self, node: Node) -> None:
        origin, words = part(node, "source"), {child.type for child in node.children}
        declared = self._declare(node.child_by_field_name("declaration"))
        if "=" in words:
            self._replace_exports(children(node)[0])
        elif "default" in words:
            value = node.child_by_field_name("value")
            self.exports.own["default"] = self.locals.own[declared[0]] if declared else self._value(value)
        elif "*" in words:
            whole = self._imported(node, origin)
            self.exports.bases.append(Symbol(self.path, node, target=partial(_without_default, whole)))
        else:
            self.exports.own |= {name: self._local(node, name, _access(node)) for name in declared}
        for each in of_type(children(node), "namespace_export"):
            self.exports.define(text_of(each.children[-1]), self._imported(each, origin))
        for each in (
            each for clause in of_type(children(node), "export_clause") for each in children(clause)
        ):
            name = part(each, "name")
            link = self._imported(each, origin, name) if origin else self._local(each, name)
            self.exports.define(part(each, "alias") or name, link)

    def _declare(self, node: Node | None) -> list[str]:
        """Add the local names that a statement declares, and return them."""
        if not node:
            return []
        if node.type in ("lexical_declaration", "variable_declaration", "ambient_declaration"):
            return [name for each in children(node) for name in self._declare(each)]
        if not (pattern := node.child_by_field_name("name")):
            return []
        value = node.child_by_field_name("value") if node.type == "variable_declarator" else node
        symbol, name = self._value(value), text_of(pattern)
        if "pattern" in pattern.type:
            bound = of_type(walk(pattern), "identifier", "shorthand_property_identifier_pattern")
            for each in bound:
                self.locals.own[text_of(each)] = Symbol(
                    self.path, each, target=partial(symbol.find, text_of(each))
                )
            return [*map(text_of, bound)]
        if name in self.locals.own and re.match("interface|type_alias|internal_module", node.type):
            return [name]  # the value of that name says more
        _overload(self.locals, name, symbol)
        return [name]

    def _assign(self, node: Node) -> None:
        target, value = part(node, "left").removeprefix("module."), node.child_by_field_name("right")
        first, *rest = (step for step in target.split(".") if step != "prototype")
        owner = self.exports if first == "exports" else self.locals.own.get(first)
        if part(node, "left") == "module.exports" and value:
            self._replace_exports(value)
        elif owner and len(rest) == 1:
            owner.own[rest[0]] = member = self._value(value)
            if rest[0].startswith("_") or not (owner is self.exports or member.signatures or member.target):
                member.access = Access.REACHABLE
        elif owner and target.endswith(".prototype"):
            owner.bases.append(self._value(value))

    def _replace_exports(self, node: Node) -> None:
        value = self._value(node, data=Access.PUBLIC)
        local = self.locals.own.get(text_of(node), value)
        self.exports.dynamic.add("default")
        if local.signatures or (local.node and "class" in local.node.type):
            self.exports.own["default"] = value
        else:
            self.exports.bases.append(value)

    def _value(self, node: Node | None, data: Access = Access.REACHABLE) -> Symbol:
        """Return what an expression or a declaration stands for. `data` is the access of an object's data."""
        while node and node.type in (*_WRAPPERS, "assignment_expression"):
            node = node.child_by_field_name("right") or children(node)[0]
        if not node:
            return Symbol(self.path, opaque=True)
        if node.type in (
            "identifier",
            "shorthand_property_identifier",
            "member_expression",
            "call_expression",
        ):
            if required := _REQUIRE.fullmatch(text_of(node)):
                return self._imported(node, required[1], *required[2].split(".")[1:])
            return self._local(node, text_of(node))
        if node.type in ("class", "class_declaration", "abstract_class_declaration"):
            return self._class(node)
        if node.type == "internal_module":
            return _Module(self.reader, self.path).read(children(node)[-1])
        if node.type == "object":
            return self._object(node, data)
        if node.type == "enum_declaration":
            members = {part(each, "name") or text_of(each): each for each in children(node, "body")}
            return Symbol(self.path, node, own={name: Symbol(self.path, n) for name, n in members.items()})
        if part(node, "parameters") or part(node, "parameter"):
            is_accessor = of_type(node.children, "get", "set")
            return Symbol(self.path, node, signatures=[] if is_accessor else [_signature(node)])
        return Symbol(self.path, node, opaque=True)

    def _object(self, node: Node, data: Access) -> Symbol:
        symbol = Symbol(self.path, node)
        for each in children(node):
            if each.type == "spread_element":
                symbol.bases.append(self._value(children(each)[0]))
                continue
            member = self._value(each.child_by_field_name("value") or each)
            is_code = member.signatures or each.type == "shorthand_property_identifier"
            member.access = Access.PUBLIC if is_code else data
            symbol.define((part(each, "key") or part(each, "name") or text_of(each)).strip("\"'"), member)
        return symbol

    def _class(self, node: Node) -> Symbol:
        symbol = Symbol(self.path, node, dynamic=set(re.findall(r"\bthis\.(\w+)\s*=", text_of(node))))
        for heritage in of_type(children(node), "class_heritage"):
            bases = (each for each in children(heritage) if each.type != "implements_clause")
            symbol.bases += [self._value(each.child_by_field_name("value") or each) for each in bases]
        for each in children(node, "body"):
            name = part(each, "name") or part(each, "property")
            is_field = each.type.endswith("field_definition")
            member = self._value(each.child_by_field_name("value") if is_field else each)
            member.access = _access(each, name)
            if is_field and not member.signatures:
                member.access = min(member.access, Access.REACHABLE)
            _overload(symbol, name, member)
        return symbol

    def _local(self, node: Node, name: str, access: Access = Access.PUBLIC) -> Symbol:
        return Symbol(self.path, node, access, target=partial(self.locals.find, *name.split(".")))

    def _imported(self, node: Node, origin: str, *names: str) -> Symbol:
        origin = origin.strip("\"'")
        module = self.reader.module(folder_of(self.path) + origin) if origin.startswith(".") else None
        return Symbol(self.path, node, target=partial((module or Symbol(opaque=True)).find, *names))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _sources(file: str) -> list[str]:
    """Return the files that an entry point may be built from, or may be, the likeliest first."""
    inner = _BUILT.sub("", file)
    return [file] if inner == file else [f"src/{inner}", f"source/{inner}", file, f"lib/{inner}", inner]


def _without_default(link: Symbol) -> Symbol:
    module = link.definition
    return replace(module, own={name: each for name, each in module.own.items() if name != "default"})


def _overload(scope: Symbol, name: str, symbol: Symbol) -> None:
    """Add a definition, which can also be called in the ways of those before it."""
    if symbol.signatures and name in scope.own:
        symbol.signatures = scope.own[name].signatures + symbol.signatures
    scope.own[name] = symbol


def _is_unconditional(node: Node | None, body: Node) -> bool:
    """Return whether an assignment is a statement of the body, or a link in such a chain of them."""
    if node and "[" in part(node, "left"):
        return False
    while node and re.match(
        "assignment_expression|variable_decl|lexical_decl|expression_statement", node.type
    ):
        node = node.parent
    return node == body


def _access(node: Node, name: str = "") -> Access:
    modifiers = [text_of(each) for each in of_type(node.children, "accessibility_modifier")]
    if name.startswith("#") or "private" in modifiers:
        return Access.PRIVATE
    comment = text_of(node.prev_sibling) if node.prev_sibling and node.prev_sibling.is_extra else ""
    hidden = (
        name.startswith(("_", "[")) or "protected" in modifiers or re.search("@(internal|private)", comment)
    )
    return Access.REACHABLE if hidden else Access.PUBLIC


def _signature(function: Node) -> Signature:
    reads_all = "arguments" in map(text_of, of_type(walk(function), "identifier"))
    signature = Signature(more_by_position=IMPLICIT_REST if reads_all else "")
    for node in children(function, "parameters") or function.children_by_field_name("parameter"):
        name = part(node, "pattern") or part(node, "left") or text_of(node)
        optional = node.type in ("optional_parameter", "assignment_pattern") or bool(part(node, "value"))
        if name.startswith("..."):
            signature.more_by_position = name
        elif name != "this":  # only a type says that a parameter is required
            signature.add(name, required=False if optional else bool(part(node, "type")) or None)
    return signature
