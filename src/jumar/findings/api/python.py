"""Reads what can be imported from Python's modules."""

import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property, partial

from tree_sitter import Node

from jumar.findings.api.signatures import Parameter, Signature
from jumar.findings.api.symbols import Access, EntryPoint, Reader, Symbol, children, folder_of, of_type, part
from jumar.findings.source import text_of, walk

_SCRIPT = re.compile(r"(.*/)?(setup|conftest|noxfile|manage)\.py|(scripts?|tools|bin|ci)/.*")
_COMPOUND = re.compile(r"(if|try|with)_statement|\w+_clause|block")
_NOT_AT_IMPORT = re.compile(r"TYPE_CHECKING|__main__")
_KEEPS_SIGNATURE = re.compile(
    r"@[\w.]*\b((static|class|abstract)method|(lru_)?cache|(async)?contextmanager|override|final)\b"
)
_STANDARD = ("builtins", "abc", "collections", "collections.abc", "enum", "typing")  # of common base classes


class PythonReader(Reader):
    def entry_points(self) -> dict[str, EntryPoint]:
        found = {}
        for name, module in self._modules.items():
            folder = folder_of(module.path)
            sources = (folder,) if _is_package(module.path) else (module.path, f"{folder}_")
            found[name] = EntryPoint(module, sources)
        return found

    @cached_property
    def _modules(self) -> dict[str, Symbol]:
        found = {}
        for path in sorted(path for path in self.paths if path.endswith(".py")):
            name = self._name(path)
            public = all(step.isidentifier() and step[0] != "_" for step in name.split("."))
            access = Access.PUBLIC if public and not _SCRIPT.fullmatch(path) else Access.REACHABLE
            found[name] = Symbol(path, access=access, target=partial(self._module, path))
        return found

    def _name(self, path: str) -> str:
        """Return a module's name, which starts at its outermost package, or else below any `src`."""
        steps = path.removesuffix(".py").split("/")
        packages = (n for n in range(len(steps)) if "/".join([*steps[: n + 1], "__init__.py"]) in self.paths)
        first = steps.index("src") + 1 if "src" in steps[:-1] else next(packages, 0)
        return ".".join(steps[first:]).removesuffix(".__init__")

    def _module(self, path: str) -> Symbol | None:
        if not (source := self.parse(path)):
            return None
        module = Symbol(path, source.root, listed=_listed(source.root))
        self._fill(module, source.root, module)
        if "__getattr__" in module.own:
            module.dynamic = {text_of(each) for each in of_type(walk(source.root), "string_content")}
        module.opaque = bool(re.search(rb"globals\(\)(\[|\.update)|sys\.modules\[__name__", source.content))
        prefix = f"{self._name(path)}."
        module.dynamic |= {name.removeprefix(prefix) for name in self._modules if name.startswith(prefix)}
        return module

    def _fill(self, scope: Symbol, body: Node | None, module: Symbol) -> None:
        for statement, runs in _statements(body):
            for name, symbol in self._bound(statement, scope, module):
                special = scope is not module and name.endswith("__") and statement.type != "assignment"
                if not runs or (name.startswith("_") and not special):
                    symbol.access = Access.REACHABLE
                if name == "*":
                    scope.bases.append(symbol)
                else:
                    scope.define(name, symbol)

    def _bound(self, node: Node, scope: Symbol, module: Symbol) -> Iterator[tuple[str, Symbol]]:
        """Yield the names that a statement binds."""
        decorators = [text_of(each) for each in of_type(node.children, "decorator")]
        node = node.child_by_field_name("definition") or node
        name, path = part(node, "name"), module.path
        if node.type == "function_definition" and not any(each.endswith("overload") for each in decorators):
            called_by_python = name.endswith("__") and name not in ("__init__", "__call__")
            known = all(map(_KEEPS_SIGNATURE.match, decorators)) and not called_by_python
            bound = scope is not module and "@staticmethod" not in decorators
            yield name, Symbol(path, node, signatures=[_signature(node, bound=bound)] if known else [])
        elif node.type == "class_definition":
            yield name, self._class(node, module, decorated=bool(decorators))
        elif node.type == "type_alias_statement":
            yield part(node, "left").partition("[")[0], Symbol(path, node, opaque=True)
        elif node.type == "assignment":
            yield from _assigned(node, scope)
        elif node.type in ("import_statement", "import_from_statement"):
            yield from self._imported(node, path)

    def _class(self, node: Node, module: Symbol, *, decorated: bool) -> Symbol:
        symbol = Symbol(module.path, node, dynamic=set(re.findall(r"\bself\.(\w+)\s*[:=,]", text_of(node))))
        for base in children(node, "superclasses"):
            if base.type != "keyword_argument":
                name = text_of(base).partition("[")[0]
                symbol.bases.append(Symbol(module.path, base, target=partial(_base, module, name)))
        self._fill(symbol, node.child_by_field_name("body"), module)
        symbol.opaque = "__getattr__" in symbol.own
        if decorated:  # as a data class is, which is given a constructor
            symbol.own.setdefault("__init__", Symbol(module.path, node))
        return symbol

    def _imported(self, node: Node, path: str) -> Iterator[tuple[str, Symbol]]:
        origin = part(node, "module_name")
        if dots := len(origin) - len(origin.lstrip(".")):
            package = (self._name(path) + "." * _is_package(path)).split(".")[:-dots]
            origin = ".".join(filter(None, [*package, origin[dots:]]))
        is_own = bool(dots) or origin in self._modules
        if of_type(node.children, "wildcard_import"):
            yield "*", Symbol(path, node, target=partial(self._modules.get, origin))
        for each in node.children_by_field_name("name"):
            name, alias = part(each, "name") or text_of(each), part(each, "alias")
            exported = alias == name or (is_own and _is_package(path))
            access = Access.PUBLIC if exported else Access.REACHABLE
            yield alias or name, Symbol(path, each, access, target=partial(self._find, origin, name))

    def _find(self, origin: str, name: str) -> Symbol | None:
        submodule = self._modules.get(f"{origin}.{name}".lstrip("."))
        member = self._modules[origin].find(name) if origin in self._modules else None
        return submodule if submodule and not (member and member.definition.signatures) else member


def _is_package(path: str) -> bool:
    return path.endswith("__init__.py")


def _statements(body: Node | None, *, runs: bool = True) -> Iterator[tuple[Node, bool]]:
    """Yield a scope's statements, each with whether it runs when the module is imported."""
    for node in children(body):
        if _COMPOUND.fullmatch(node.type):
            yield from _statements(node, runs=runs and not _NOT_AT_IMPORT.search(part(node, "condition")))
        else:
            yield (node.named_children[0] if node.type == "expression_statement" else node), runs


def _listed(root: Node) -> set[str] | None:
    """Return the names in `__all__`, or None if there is none or it is computed."""
    setting = [node for node, _ in _statements(root) if text_of(node).startswith("__all__")]
    values = [node.child_by_field_name("right") or node.named_children[-1] for node in setting]
    inner = [each for value in values for each in walk(value)]
    if not setting or of_type(inner, "identifier"):
        return None
    return {text_of(each) for each in of_type(inner, "string_content")}


def _assigned(node: Node, scope: Symbol) -> Iterator[tuple[str, Symbol]]:
    """Yield the variables, of which constants and aliases are public."""
    left, right = node.named_children[0], node.child_by_field_name("right")
    if right and right.type == "assignment":
        yield from _assigned(right, scope)
    is_alias = bool(right and right.type in ("identifier", "attribute") and left.type == "identifier")
    original = partial(scope.find, *text_of(right).split(".")) if is_alias else None
    is_definition = (found := scope.own.get(text_of(right))) and found.access >= Access.PUBLIC
    for name in map(text_of, of_type([left, *children(left) * ("pattern" in left.type)], "identifier")):
        is_constant = name.isupper() and not re.match(r"[\w.]*(TypeVar|ParamSpec|getLogger)", text_of(right))
        access = Access.PUBLIC if is_constant or is_definition else Access.REACHABLE
        yield name, Symbol(scope.path, node, access, opaque=True, target=original)


def _base(module: Symbol, name: str) -> Symbol | None:
    """Return a base class of the project, or else one of the standard library."""
    found = module.find(*name.split("."))
    if found and found.definition.node and found.definition.node.type == "class_definition":
        return found
    classes = (getattr(pkgutil.resolve_name(each), name.rpartition(".")[2], None) for each in _STANDARD)
    standard = next(filter(None, classes), None)
    return standard and Symbol(dynamic=set(dir(getattr(standard, "__origin__", standard))))


def _signature(function: Node, *, bound: bool) -> Signature:
    signature, by_position = Signature(), True
    for place, node in enumerate(children(function, "parameters")):
        name = re.split(r"[:=]", text_of(node))[0].strip()
        if name == "/":
            signature.parameters = [each._replace(by_name=False) for each in signature.parameters]
        elif name.startswith("**"):
            signature.more_by_name = name
        elif name.startswith("*"):
            signature.more_by_position, by_position = name if name != "*" else "", False
        elif place or not bound:
            required, private = not part(node, "value"), name.startswith("_")
            if required or not private:
                signature.parameters.append(Parameter(name, required, by_position, not private))
    return signature
