"""The outline of a JavaScript or TypeScript test file."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from jumar.admission.suite.differences import label
from jumar.admission.suite.languages.data import EXEMPTIONS
from jumar.admission.suite.languages.growth import FUNCTIONS, open_tables, open_test
from jumar.admission.suite.languages.outline import Effect, OutlineItem, bound_by, imported, used_by
from jumar.admission.suite.languages.syntax import NOTHING, SHORTHAND, SyntaxNode, any_row, names, parse

GRAMMARS = {"ts": "tree_sitter_typescript:language_typescript", "tsx": "tree_sitter_typescript:language_tsx"}
DECLARATIONS = ("lexical_declaration", "variable_declaration")
ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression")
MODIFIERS = r"(\.(each|for|skip|only|todo|concurrent|serial|sequential|fails|failing|skipIf|runIf))*"
GROUP = re.compile(rf"(test\.)?[fx]?(describe|suite|context){MODIFIERS}")
TEST = re.compile(rf"((t|tap|Deno|QUnit)\.)?[fx]?(it|test|specify){MODIFIERS}")
ASSERTION = re.compile(r"(t\.)?(assert|expect)\b|t\.(is|true|false|ok|equal|deepEqual|throws)$")
PATCHES = re.compile(
    r"(^|\.)(mock|doMock|spyOn|stub\w*|method|exit|defineProperty|useFakeTimers|eval|pop|shift|splice)$"
)
EXPORTS = re.compile(r"(module\.)?exports\b")
FOCUS = re.compile(r"(f(it|describe)|(test|it|describe|suite|context)(\.\w+)*\.only)\b")
RUNNERS = ("@jest/globals", "vitest", "mocha", "node:test", "bun:test")


@dataclass(frozen=True)
class JavaScriptReader:
    suffix: str
    isolated: bool = True  # False where other files share its process: a helper, or any file under Mocha

    def outline(self, content: bytes) -> list[OutlineItem]:
        return self._block(self._parse(content), outermost=True)

    def inline(self, content: bytes) -> list[OutlineItem]:
        """Return the tests under `if (import.meta.vitest)`."""
        blocks = (guard.child("consequence") for guard in _guards(self._parse(content)))
        return [item for block in blocks for item in self._block(block)]

    def merge(self, onto: bytes, source: bytes) -> bytes:
        for guard in reversed(_guards(self._parse(onto))):
            onto = onto[: guard.span[0]] + onto[guard.span[1] :]
        return b"\n".join([onto, *(source[slice(*guard.span)] for guard in _guards(self._parse(source)))])

    def vite_settings(self, content: bytes) -> list[OutlineItem]:
        """Return the `test` part of Vite's config."""
        pairs = self._parse(content).find("pair", SHORTHAND)
        found = (pair for pair in pairs if (pair.text or pair.child("key").spelling) == "test")
        return [OutlineItem("the test settings", pair, effect=Effect.RUN) for pair in found]

    def _parse(self, content: bytes) -> SyntaxNode:
        root = parse(content, GRAMMARS.get(self.suffix.lstrip("cm"), "tree_sitter_javascript:language"))
        open_tables(root)
        for call in root.find("call_expression"):
            if TEST.fullmatch(_callee(call)):
                open_test(_callback(call))
        return root

    def _block(self, block: SyntaxNode, *, outermost: bool = False) -> list[OutlineItem]:
        return [item for statement in block.children for item in self._items(statement, outermost)]

    def _items(self, statement: SyntaxNode, outermost: bool) -> Iterator[OutlineItem]:
        if statement.kind == "import_statement":
            yield from _imports(statement)
        elif statement.kind in DECLARATIONS:
            declarators = list(statement.find("variable_declarator"))
            is_flat = all(node in statement.children for node in declarators)  # each can be an item
            for declarator in declarators if is_flat else [statement]:
                yield from _required(declarator) or [self._statement(declarator, outermost)]
        elif GROUP.fullmatch(_callee(call := _call(statement))) and _callback(call) is not NOTHING:
            yield self._group(call)
        elif TEST.fullmatch(_callee(call)):
            yield OutlineItem(_title(call), statement, uses=_free(statement), effect=_focus(statement))
        elif statement.kind != "empty_statement":
            _open_cases(call)
            yield self._statement(statement, outermost)

    def _group(self, call: SyntaxNode) -> OutlineItem:
        body = _callback(call)
        members = self._block(body)
        arguments = [node for node in call.child("arguments").children if body not in node.children]
        header = SyntaxNode("group", "", [call.child("function"), *arguments])
        uses = (used_by(members) - bound_by(members)) | names([header])
        return OutlineItem(_title(call), header, uses=uses, effect=_focus(call), members=members)

    def _statement(self, statement: SyntaxNode, outermost: bool) -> OutlineItem:
        binds = names(_declared(statement, FUNCTIONS))
        name = ", ".join(sorted(binds)) if statement.kind != "for_in_statement" else ""
        for node in statement.find(*ASSIGNMENTS, around=FUNCTIONS):
            if node.child("left").spelling == "module.exports":
                name = "module.exports"
                _open_exports(node.child("right"))
        effect = max(_focus(statement), self._effect(statement, outermost))
        if _is_loop(statement):
            binds, name = set(), next(map(_title, _calls(statement, TEST)), "")
        if not name and _is_titled(call := _call(statement)):
            name = label(f"{_callee(call)} {call.child('arguments').children[0].spelling}")
        name = name or label(" ".join(statement.words()))
        return OutlineItem(name, statement, binds, _free(statement), effect)

    def _effect(self, statement: SyntaxNode, outermost: bool) -> Effect:
        wide = Effect.RUN if outermost and not self.isolated else Effect.NEIGHBOURS
        call = _call(statement)
        has_cases = call.child("function").text and any(
            each.accepts for each in call.child("arguments").children
        )
        generates = has_cases or (_is_loop(statement) and any(_calls(statement, TEST)))
        for node in statement.walk(FUNCTIONS):
            if node.kind in ASSIGNMENTS and not EXPORTS.match(node.child("left").spelling):
                return wide
            if node.kind == "call_expression":
                if PATCHES.search(_callee(node)) or node.child("function").kind in FUNCTIONS:
                    return wide
            elif node.kind in ("return_statement", "throw_statement"):
                return Effect.NEIGHBOURS
        harmless = generates or call is NOTHING or ASSERTION.match(_callee(call))
        return Effect.NONE if harmless or _callee(call).startswith("console.") else wide


def _guards(root: SyntaxNode) -> list[SyntaxNode]:
    return [node for node in root.children if node.child("condition").spelling == "import.meta.vitest"]


def _imports(statement: SyntaxNode) -> Iterator[OutlineItem]:
    source, clause = statement.child("source").spelling, statement.child("import_clause")
    if clause is NOTHING:
        yield imported("", statement.spelling.removeprefix("import"), Effect.NEIGHBOURS)
    kinds = ("identifier", "import_specifier", "namespace_import")
    for node in clause.find(*kinds, around=kinds):
        is_global = source in RUNNERS and len(node.words()) == 1  # it may be there with no import
        if not is_global:
            yield imported(node.words()[-1], f"{source} {node.kind} {node.spelling}")


def _required(declarator: SyntaxNode) -> list[OutlineItem]:
    """Return the imports in a declarator: `const {a, b} = require("x")` has two."""
    value, pattern = declarator.child("value"), declarator.child("name")
    if not re.match(r"require|awaitimport|import\.meta\.vitest", value.spelling):
        return []
    parts = pattern.children if pattern.kind == "object_pattern" else [pattern]
    return [imported(part.words()[-1], f"{value.spelling} {part.kind} {part.spelling}") for part in parts]


def _call(node: SyntaxNode) -> SyntaxNode:
    while node.kind in ("expression_statement", "await_expression") and node.children:
        node = node.children[-1]
    return node if node.kind == "call_expression" else NOTHING


def _callee(node: SyntaxNode) -> str:
    """Return the name that is called: `test.each` for `test.each([1])("title", ...)`."""
    if node.kind == "call_expression":
        return _callee(node.child("function"))
    if node.kind == "member_expression":
        return f"{_callee(node.child('object'))}.{node.child('property').text}"
    return node.text


def _calls(node: SyntaxNode, pattern: re.Pattern[str]) -> Iterator[SyntaxNode]:
    return (call for call in node.find("call_expression") if pattern.match(_callee(call)))


def _callback(call: SyntaxNode) -> SyntaxNode:
    functions = [node for node in call.child("arguments").children if node.kind in FUNCTIONS]
    return functions[-1].child("statement_block") if functions else NOTHING


def _title(call: SyntaxNode) -> str:
    arguments = call.child("arguments").children
    return label(arguments[0].spelling if arguments else "")


def _is_titled(call: SyntaxNode) -> bool:
    given = call.child("arguments").children
    return bool(given) and given[0].kind == "string" and not PATCHES.search(_callee(call))


def _is_loop(statement: SyntaxNode) -> bool:
    return statement.kind == "for_in_statement" or _callee(_call(statement)).endswith(".forEach")


def _focus(node: SyntaxNode) -> Effect:
    """Return RUN if the node has `.only`, which under some runners silences other files' tests too."""
    optioned = any(pair.spelling == "only:true" for pair in node.find("pair"))
    return Effect.RUN if optioned or any(_calls(node, FOCUS)) else Effect.NONE


def _declared(node: SyntaxNode, around: Container[str] = ()) -> Iterator[SyntaxNode]:
    for inner in node.walk(around):
        if inner.kind.endswith(("_declarator", "_declaration")):
            yield inner.child("name")
        elif inner.kind == "for_in_statement":
            yield inner.child("left")
        elif inner.kind == "formal_parameters":
            yield from (part.child("pattern") if part.children else part for part in inner.children)


def _free(node: SyntaxNode) -> set[str]:
    return names([node]) - names(_declared(node))


def _open_exports(value: SyntaxNode) -> None:
    keys = [pair.text or pair.child("key").spelling for pair in value.children]
    if value.kind == "object" and "" not in keys and len(set(keys)) == len(keys):
        value.accepts = any_row


def _open_cases(call: SyntaxNode) -> None:
    """Let rows be added to the tables of a helper that makes tests, as in `runTests("title", f, [...])`."""
    given = list(call.child("arguments").children) if _is_titled(call) else []
    for table in given:
        # The keys of options have no quotes, and tables may lie under them.
        if table.kind == "array" or any(pair.child("key").kind == "string" for pair in table.children):
            table.accepts = any_row
        elif table.kind == "object":
            given += (p.child("value") for p in table.children if not EXEMPTIONS.search(p.child("key").text))
